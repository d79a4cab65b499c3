# Preset `text`: 50 topics of replicated softmax. Point data.source at your own documents.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split
repeats: 1                     # of the whole comparison, each with its own stack

data:
  source: data/20news-2000 # another card in data/, or your own table, images or texts
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend | topics
  labels: 200                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 20
  learning_rate: auto          # from the unit types and the data
  algorithm: pcd               # cd | pcd | tempering | auto (pcd where stable: better samples)
  weight_decay: 0.15
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 50, input: data}
top: rbm1                      # the network ends here

finetune:                      # for every arm
  epochs: 30
  input_dropout: 0.5
  keep: last
  seeds: 5

arms:                          # any number; each may override any key of `finetune`
  pretrained: {start: pretrained, learning_rate: 0.03, pretrained_rate: 0.1, dropout: 0.1}
  random: {start: random, learning_rate: 0.01, zero_head: true, dropout: 0.1}
  random_relu: {start: random_relu, learning_rate: 0.002, zero_head: true, dropout: 0.1}

generate:                      # or false. Use 10,000 steps or more for a likelihood to publish
  ais_steps: 1000
