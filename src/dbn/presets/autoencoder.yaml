# Preset `autoencoder`: the 1000-500-250-30 net of Hinton and Salakhutdinov (2006), on MNIST.
data: {source: data/mnist.yaml, task: reconstruct, validation: 0.02}
rbm: {epochs: 10}
layers:
  rbm1: {hidden: 1000, input: data}
  rbm2: {hidden: 500, input: rbm1}
  rbm3: {hidden: 250, input: rbm2}
  code: {hidden: 30, input: rbm3, units: gaussian}
top: code
finetune: {epochs: 36, seeds: 1, batch_size: 200, weight_decay: 0.03}
arms:
  pretrained: {learning_rate: 0.0025}
  random: {learning_rate: 0.005, weight_decay: 0.0}
  random_relu: {learning_rate: 0.002}
