# Preset `mnist-1000`: 1,000 labels, and self-training on the other rows of MNIST.
data: {source: data/mnist.yaml, labels: 1000, stratify_labels: true}
rbm: {epochs: 10}
layers:
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
top: rbm2
finetune: {epochs: 10, seeds: 3, batch_size: 200, self_training: true, adversarial: 1.5, keep: last}
arms:
  pretrained: {learning_rate: 0.01}
  random: {learning_rate: 0.012}
  random_relu: {learning_rate: 0.005}
