# Preset `recommend`: a table of user, item and rating, in which 4 or more is a like.
data:
  source: data/ratings.csv
  task: recommend
  user: 0
  item: 1
  target: 2
  liked: 4
  validation: 0.05
rbm: {epochs: 30}
layers:
  rbm1: {hidden: 200, input: data}
top: rbm1
finetune: {epochs: 50, seeds: 3, weight_decay: 1.0}
arms:
  pretrained: {learning_rate: [0.003, 0.006, 0.012]}
  random: {learning_rate: [0.003, 0.006, 0.012]}
  random_relu: {learning_rate: [0.003, 0.006, 0.012]}
