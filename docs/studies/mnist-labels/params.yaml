# Preset `mnist-labels`: error against the number of labels, from one stack, without self-training.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split

data:
  source: data/mnist.yaml      # another card in data/, or your own table, arrays or images
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend
  labels: [100, 300, 1000, 3000, 10000] # or how many labels a run may see, validation included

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
  epochs: 30
  adversarial: 1.5
  keep: last
  seeds: 3

arms:                          # an arm may override any key of `finetune`
  pretrained: {learning_rate: 0.01, dropout: 0.0}
  random: {learning_rate: 0.012, dropout: 0.0}
  random_relu: {learning_rate: 0.005, dropout: 0.0}

generate:                      # quick; use 10,000 steps or more for a likelihood to publish
  ais_steps: 500
