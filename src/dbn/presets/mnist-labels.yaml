# Preset `mnist-labels`: error against the number of labels, from one stack, without self-training.
data: {source: data/mnist.yaml, labels: [100, 300, 1000, 3000, 10000], stratify_labels: true}
rbm: {epochs: 10}
layers:
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
top: rbm2
finetune: {epochs: 30, seeds: 3, adversarial: 1.5, keep: last}
arms:
  pretrained: {learning_rate: 0.01}
  random: {learning_rate: 0.012}
  random_relu: {learning_rate: 0.005}
