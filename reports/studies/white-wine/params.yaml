# Preset `table`: a smaller net, quick on tables of up to some tens of thousands of rows.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split

data:
  source: data/table.csv       # another card in data/, or your own table, arrays or images
  target: -1                   # a table's label column, by name or position (-1 is the last)
  task: regress                   # classify | regress | reconstruct | recommend
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 20
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 256, input: data}
  rbm2: {hidden: 256, input: rbm1}
top: rbm2                      # the network ends here

finetune:                      # for every arm
  epochs: 30
  seeds: 5

arms:                          # an arm may override any key of `finetune`
  pretrained: {learning_rate: 0.006, dropout: 0.1}
  random: {learning_rate: 0.006, dropout: 0.1}
  random_relu: {learning_rate: 0.006, dropout: 0.1}

generate:                      # quick; use 10,000 steps or more for a likelihood to publish
  ais_steps: 500
