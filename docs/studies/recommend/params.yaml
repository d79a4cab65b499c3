# Preset `recommend`: a table of user, item and rating, in which 4 or more is a like.
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split

data:
  source: data/ratings.csv     # another card in data/, or your own table, arrays or images
  target: 2                    # a table's label column, by name or position (-1 is the last)
  task: recommend              # classify | regress | reconstruct | recommend
  user: 0
  item: 1
  liked: 4
  validation: 0.05
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 30
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 200, input: data}
top: rbm1                      # the network ends here

finetune:                      # for every arm
  epochs: 50
  weight_decay: 1.0
  seeds: 3

arms:                          # an arm may override any key of `finetune`
  pretrained: {learning_rate: [0.003, 0.006, 0.012], dropout: 0.0}
  random: {learning_rate: [0.003, 0.006, 0.012], dropout: 0.0}
  random_relu: {learning_rate: [0.003, 0.006, 0.012], dropout: 0.0}

generate:                      # quick; use 10,000 steps or more for a likelihood to publish
  ais_steps: 500
