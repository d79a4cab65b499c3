# Preset `mnist-100`: 100 labels, and self-training on the other rows of MNIST.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split
repeats: 10                    # of the whole comparison, each with its own stack

data:
  source: data/mnist.yaml      # another card in data/, or your own table, arrays or images
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend
  stratify_labels: true
  labels: 100                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 10
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
top: rbm2                      # the network ends here

finetune:                      # for every arm
  epochs: 16
  batch_size: 200
  self_training: true
  adversarial: 1.0
  keep: last
  seeds: 1

arms:                          # any number; each may override any key of `finetune`
  pretrained: {start: pretrained, learning_rate: 0.005, dropout: 0.4}
  random: {start: random, learning_rate: 0.012, dropout: 0.1}
  random_relu: {start: random_relu, learning_rate: 0.005, dropout: 0.1}

generate:                      # or false. Use 10,000 steps or more for a likelihood to publish
  ais_steps: 500
