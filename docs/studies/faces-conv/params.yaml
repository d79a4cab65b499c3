# Preset `faces-conv`: three convolutional layers for a few hundred small grey photographs.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split
repeats: 1                     # of the whole comparison, each with its own stack

data:
  source: data/faces.npz       # another card in data/, or your own table, images or texts
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend | topics
  units: gaussian
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 3
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  conv1: {filters: 16, kernel: 5, input: data}
  conv2: {filters: 32, kernel: 3, input: conv1}
  conv3: {filters: 64, kernel: 3, input: conv2}
top: conv3                     # the network ends here

finetune:                      # for every arm
  epochs: 40
  shift: 3
  flip: true
  keep: last
  seeds: 1

arms:                          # any number; each may override any key of `finetune`
  pretrained: {start: pretrained, learning_rate: 0.004, dropout: 0.2}
  random: {start: random, learning_rate: 0.004, dropout: 0.2}
  random_relu: {start: random_relu, learning_rate: 0.004, dropout: 0.2}

generate: false                # or false. Use 10,000 steps or more for a likelihood to publish
