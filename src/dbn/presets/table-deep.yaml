# Preset `table-deep`: two layers over plain numbers, for thousands of labels, or for none.
data: {source: data/table.csv, target: -1}
rbm: {epochs: 20}
layers:
  rbm1: {hidden: 256, input: data}
  rbm2: {hidden: 256, input: rbm1}
top: rbm2
finetune: {epochs: 30}
arms:
  pretrained: {learning_rate: 0.006, dropout: 0.1}
  random: {learning_rate: 0.006, dropout: 0.1}
  random_relu: {learning_rate: 0.006, dropout: 0.1}
