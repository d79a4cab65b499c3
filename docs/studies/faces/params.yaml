# Preset `faces`: one Gaussian-rectified RBM for small photographs, with rows held out.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split
repeats: 1                     # of the whole comparison, each with its own stack

data:
  source: data/faces.npz       # another card in data/, or your own table, arrays or images
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend
  units: gaussian
  folds: 1
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 100
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 256, input: data, units: rectified}
top: rbm1                      # the network ends here

finetune:                      # for every arm
  epochs: 30
  seeds: 5

arms:                          # any number; each may override any key of `finetune`
  pretrained: {start: pretrained, learning_rate: 0.001, dropout: 0.1}
  random: {start: random, learning_rate: 0.001, dropout: 0.1}
  random_relu: {start: random_relu, learning_rate: 0.001, dropout: 0.1}

generate:                      # or false. Use 10,000 steps or more for a likelihood to publish
  ais_steps: 500
