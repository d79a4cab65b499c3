# Preset `fashion-mnist`: two rectified layers on all of Fashion-MNIST.
data: {source: data/fashion-mnist.yaml, validation: 0.02}
rbm: {epochs: 10}
layers:
  rbm1: {hidden: 1000, input: data, units: rectified}
  rbm2: {hidden: 500, input: rbm1, units: rectified}
top: rbm2
finetune: {epochs: 20, seeds: 3, batch_size: 200, input_dropout: 0.1, keep: last}
arms:
  pretrained: {learning_rate: 0.001, dropout: 0.1}
  random: {learning_rate: 0.001, dropout: 0.1}
  random_relu: {learning_rate: 0.002, dropout: 0.1}
