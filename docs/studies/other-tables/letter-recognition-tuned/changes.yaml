preset: table
finetune: {seeds: 5}
generate: false
# As `dbn tune` prints them in the letter-recognition study's folder
layers:
  rbm1: {hidden: 512, input: data}
arms:
  pretrained: {learning_rate: 0.044, dropout: 0.02}
  random: {learning_rate: 0.017, dropout: 0.25}
  random_relu: {learning_rate: 0.005, dropout: 0.16}
