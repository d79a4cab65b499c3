# Preset `fashion-conv`: three convolutional layers on all of Fashion-MNIST.
data: {source: data/fashion-mnist.yaml, validation: 0.02}
rbm: {epochs: 1, units: rectified}
layers:
  conv1: {filters: 32, kernel: 3, input: data}
  conv2: {filters: 48, kernel: 3, pool: 1, input: conv1}
  conv3: {filters: 64, kernel: 3, input: conv2}
  dense: {hidden: 256, input: conv3}
top: dense
finetune: {epochs: 16, seeds: 1, batch_size: 128, flip: true, input_dropout: 0.0, weight_decay: 0.05, keep: last}
arms:
  pretrained: {learning_rate: 0.004, dropout: 0.15}
  random: {learning_rate: 0.004, dropout: 0.15}
  random_relu: {learning_rate: 0.004, dropout: 0.15}
generate: false
