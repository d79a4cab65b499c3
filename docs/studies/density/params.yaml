# Preset `density`: one 500-unit RBM trained for likelihood, on MNIST's pixels sampled to bits.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split

data:
  source: data/mnist.yaml      # another card in data/, or your own table, arrays or images
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend
  validation: 0.05
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 120
  learning_rate: 0.02          # from the unit types and the data
  algorithm: pcd               # cd | pcd | tempering | auto (pcd where stable: better samples)
  weight_decay: 0.00002
  resample: true
  k: 5                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 500, input: data, sparsity_target: 0.15, sparsity_cost: 0.01}
top: rbm1                      # the network ends here

finetune:                      # for every arm
  epochs: 3
  seeds: 1

arms:                          # an arm may override any key of `finetune`
  pretrained: {learning_rate: 0.008, dropout: 0.0}
  random: {learning_rate: 0.016, dropout: 0.0}
  random_relu: {learning_rate: 0.002, dropout: 0.0}

generate:                      # quick; use 10,000 steps or more for a likelihood to publish
  ais_chains: 64
  ais_steps: 20000
