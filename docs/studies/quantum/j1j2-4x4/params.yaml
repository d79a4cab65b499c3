seed: 0                        # weights, batches and noise, and simulated measurements

data:
  source: data/system          # a Hamiltonian's card, or a folder with one and its measurements
  task: ground_state

rbm:                           # tomography
  epochs: 50
  learning_rate: 0.005

layers:
  rbm1: {hidden: 128, input: data, symmetric: true}
top: rbm1

finetune:                      # an epoch is one step of stochastic reconfiguration
  epochs: 300
  batch_size: 500              # samples a step
  diagonal_shift: 0.01
  seeds: 1

arms:
  pretrained: {start: pretrained, learning_rate: 0.3}
  random: {start: random, learning_rate: 0.3}
