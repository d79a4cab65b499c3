# Preset `mnist-conv`: two convolutional layers and a dense one on all of MNIST.
# For probabilistic max-pooling, set rbm.units to bernoulli.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split
repeats: 1                     # of the whole comparison, each with its own stack

data:
  source: data/mnist.yaml      # another card in data/, or your own table, arrays or images
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend
  validation: 0.05
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 1
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  units: rectified
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  conv1: {filters: 32, kernel: 5, padding: false, input: data}
  conv2: {filters: 64, kernel: 5, padding: false, input: conv1}
  dense: {hidden: 256, input: conv2}
top: dense                     # the network ends here

finetune:                      # for every arm
  epochs: 16
  shift: 2
  input_dropout: 0.0
  weight_decay: 0.05
  keep: last
  seeds: 1

arms:                          # any number; each may override any key of `finetune`
  pretrained: {start: pretrained, learning_rate: 0.003, dropout: 0.15}
  random: {start: random, learning_rate: 0.003, dropout: 0.15}
  random_relu: {start: random_relu, learning_rate: 0.003, dropout: 0.15}

generate: false                # or false. Use 10,000 steps or more for a likelihood to publish
