# Preset `images`: your own photographs, of any sizes, with a subfolder for each class.
# Turn `flip` off if a mirror image is of another class, as with letters.
data: {source: data/images, colour: true, image_size: 48, units: gaussian}
rbm: {epochs: 3}
layers:
  conv1: {filters: 24, kernel: 5, input: data}
  conv2: {filters: 48, kernel: 3, input: conv1}
  conv3: {filters: 96, kernel: 3, input: conv2}
top: conv3
finetune: {epochs: 20, seeds: 2, batch_size: 50, shift: 3, flip: true, weight_decay: 0.05}
arms:
  pretrained: {learning_rate: 0.003, dropout: 0.2}
  random: {learning_rate: 0.003, dropout: 0.2}
  random_relu: {learning_rate: 0.003, dropout: 0.2}
generate: false
