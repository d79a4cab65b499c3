# Preset `faces`: one Gaussian-rectified RBM for small photographs, with rows held out.
data: {source: data/faces.npz, units: gaussian, folds: 1}
rbm: {epochs: 100}
layers:
  rbm1: {hidden: 256, input: data, units: rectified}
top: rbm1
finetune: {epochs: 30}
arms:
  pretrained: {learning_rate: 0.001, dropout: 0.1}
  random: {learning_rate: 0.001, dropout: 0.1}
  random_relu: {learning_rate: 0.001, dropout: 0.1}
