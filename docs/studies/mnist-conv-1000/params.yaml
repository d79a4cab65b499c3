# Preset `mnist-conv-1000`: the layers of mnist-conv, with 1,000 labels and no self-training.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split
repeats: 1                     # of the whole comparison, each with its own stack

data:
  source: data/mnist.yaml      # another card in data/, or your own table, images or texts
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend | topics
  validation: 0.05
  stratify_labels: true
  labels: 1000                 # or how many labels a run may see, validation included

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
  epochs: 120
  batch_size: 32
  shift: 2
  input_dropout: 0.0
  weight_decay: 0.3
  label_smoothing: 0.2
  keep: last
  seeds: 3

arms:                          # any number; each may override any key of `finetune`
  pretrained: {start: pretrained, learning_rate: 0.003, dropout: 0.25}
  random: {start: random, learning_rate: 0.003, dropout: 0.25}
  random_relu: {start: random_relu, learning_rate: 0.003, dropout: 0.25}

generate: false                # or false. Use 10,000 steps or more for a likelihood to publish
