# Preset `mnist`: two rectified layers on all of MNIST, fine-tuned on adversarial rows.
# One seed a stack: change `seed` for another stack.
data: {source: data/mnist.yaml, validation: 0.02}
rbm: {epochs: 10}
layers:
  rbm1: {hidden: 1000, input: data, units: rectified}
  rbm2: {hidden: 500, input: rbm1, units: rectified}
top: rbm2
finetune: {epochs: 70, seeds: 1, batch_size: 200, adversarial: 1.6, input_dropout: 0.1, weight_decay: 0.05, keep: last}
arms:
  pretrained: {learning_rate: 0.002}
  random: {learning_rate: 0.001}
  random_relu: {learning_rate: 0.002}
