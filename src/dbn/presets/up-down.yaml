# Preset `up-down`: the DBN of Hinton, Osindero and Teh (2006), tuned by their objective alone.
data: {source: data/mnist.yaml, validation: 0.05}
rbm: {epochs: 20, weight_decay: 0.00002}
layers:
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
  rbm3: {hidden: 2000, input: rbm2, epochs: 2, algorithm: cd, sparsity_cost: 0.03}
top: rbm3
finetune: {epochs: 5, seeds: 1, batch_size: 200}
arms:
  pretrained: {learning_rate: 0.004}
generate:
  gibbs_steps: 1000
  up_down: {joint_epochs: 10, epochs: 70, learning_rate: 0.03, generative_rate: 0.3, recognition_rate: 0.03, k: 5}
