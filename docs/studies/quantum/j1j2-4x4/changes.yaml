preset: heisenberg
layers:
  rbm1: {hidden: 128, input: data, symmetric: true}
finetune: {batch_size: 500, seeds: 1}
arms:
  pretrained: {learning_rate: 0.3}
