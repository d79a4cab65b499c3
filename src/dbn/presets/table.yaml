# Preset `table`: one layer over numbers in steps, chosen on nine public tables with few labels.
data: {source: data/table.csv, target: -1, steps: auto}
rbm: {units: bernoulli, epochs: 20, sparsity_target: null, weight_decay: 0.0}
layers:
  rbm1: {hidden: 256, input: data}
top: rbm1
finetune:
  epochs: 20
  seeds: 4
  zero_head: true
  pretrained_rate: 0.25
  weight_decay: 0.1
  input_dropout: 0.0
  keep: last
arms:
  pretrained: {learning_rate: 0.007, dropout: 0.0}
  random: {learning_rate: 0.004, dropout: 0.3}
  random_relu: {learning_rate: 0.0014, dropout: 0.3}
