# Preset `text`: 50 topics of replicated softmax. Point data.source at your own documents.
data: {source: data/20newsgroups.yaml}
rbm: {epochs: 30, algorithm: pcd}
layers:
  rbm1: {hidden: 50, input: data}
top: rbm1
finetune: {epochs: 20, seeds: 3}
arms:
  pretrained: {learning_rate: [0.01, 0.03], dropout: 0.1}
  random: {learning_rate: [0.003, 0.01], dropout: 0.1}
  random_relu: {learning_rate: [0.001, 0.003], dropout: 0.1}
generate: {ais_steps: 1000}
