# Preset `mnist-100`: 100 labels, and self-training on the other rows of MNIST.
repeats: 10
data: {source: data/mnist.yaml, labels: 100, stratify_labels: true}
rbm: {epochs: 10}
layers:
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
top: rbm2
finetune: {epochs: 16, seeds: 1, batch_size: 200, self_training: true, adversarial: 1.0, keep: last}
arms:
  pretrained: {learning_rate: 0.005, dropout: 0.4}
  random: {learning_rate: 0.012, dropout: 0.1}
  random_relu: {learning_rate: 0.005, dropout: 0.1}
