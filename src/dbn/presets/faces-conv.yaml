# Preset `faces-conv`: three convolutional layers for a few hundred small grey photographs.
data: {source: data/faces.npz, units: gaussian}
rbm: {epochs: 3}
layers:
  conv1: {filters: 16, kernel: 5, input: data}
  conv2: {filters: 32, kernel: 3, input: conv1}
  conv3: {filters: 64, kernel: 3, input: conv2}
top: conv3
finetune: {epochs: 40, seeds: 1, shift: 3, flip: true, keep: last}
arms:
  pretrained: {learning_rate: 0.004, dropout: 0.2}
  random: {learning_rate: 0.004, dropout: 0.2}
  random_relu: {learning_rate: 0.004, dropout: 0.2}
generate: false
