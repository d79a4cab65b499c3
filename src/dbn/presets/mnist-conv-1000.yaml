# Preset `mnist-conv-1000`: the layers of mnist-conv, with 1,000 labels and no self-training.
data: {source: data/mnist.yaml, validation: 0.05, labels: 1000, stratify_labels: true}
rbm: {epochs: 1, units: rectified}
layers:
  conv1: {filters: 32, kernel: 5, padding: false, input: data}
  conv2: {filters: 64, kernel: 5, padding: false, input: conv1}
  dense: {hidden: 256, input: conv2}
top: dense
finetune: {epochs: 120, seeds: 3, batch_size: 32, shift: 2, input_dropout: 0.0, weight_decay: 0.3, label_smoothing: 0.2, keep: last}
arms:
  pretrained: {learning_rate: 0.003, dropout: 0.25}
  random: {learning_rate: 0.003, dropout: 0.25}
  random_relu: {learning_rate: 0.003, dropout: 0.25}
generate: false
