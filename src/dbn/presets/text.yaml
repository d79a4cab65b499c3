# Preset `text`: 50 topics of replicated softmax. Point data.source at your own documents.
data: {source: data/20newsgroups.yaml}
rbm: {epochs: 20, algorithm: pcd, weight_decay: 0.15}
layers:
  rbm1: {hidden: 50, input: data}
top: rbm1
finetune: {epochs: 30, seeds: 5, input_dropout: 0.5, keep: last}
arms:
  pretrained: {learning_rate: 0.03, pretrained_rate: 0.1, dropout: 0.1}
  random: {learning_rate: 0.01, zero_head: true, dropout: 0.1}
  random_relu: {learning_rate: 0.002, zero_head: true, dropout: 0.1}
generate: {ais_steps: 1000}
