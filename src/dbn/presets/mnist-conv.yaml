# Preset `mnist-conv`: two convolutional layers and a dense one on all of MNIST.
# For probabilistic max-pooling, set rbm.units to bernoulli.
data: {source: data/mnist.yaml, validation: 0.05}
rbm: {epochs: 1, units: rectified}
layers:
  conv1: {filters: 32, kernel: 5, padding: false, input: data}
  conv2: {filters: 64, kernel: 5, padding: false, input: conv1}
  dense: {hidden: 256, input: conv2}
top: dense
finetune: {epochs: 16, seeds: 1, shift: 2, input_dropout: 0.0, weight_decay: 0.05, keep: last}
arms:
  pretrained: {learning_rate: 0.003, dropout: 0.15}
  random: {learning_rate: 0.003, dropout: 0.15}
  random_relu: {learning_rate: 0.003, dropout: 0.15}
generate: false
