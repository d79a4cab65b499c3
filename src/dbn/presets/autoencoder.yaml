# Preset `autoencoder`: the 1000-500-250-30 net of Hinton and Salakhutdinov (2006).
# It runs on the bundled digits; data/mnist.yaml is the full set.
data: {task: reconstruct}
layers:
  rbm1: {hidden: 1000, input: data}
  rbm2: {hidden: 500, input: rbm1}
  rbm3: {hidden: 250, input: rbm2}
  code: {hidden: 30, input: rbm3, units: gaussian}
top: code
finetune: {epochs: 30, seeds: 3}
arms:
  pretrained: {learning_rate: 0.002}
  random: {learning_rate: 0.002}
  random_relu: {learning_rate: 0.002}
