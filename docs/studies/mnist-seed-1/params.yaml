# Preset `mnist`: two rectified layers on all of MNIST, fine-tuned on adversarial rows.
# One seed a stack: change `seed` for another stack.
# Every key, with its default, is in docs/params.md.
seed: 1                        # weights, batches and noise; never the split

data:
  source: data/mnist.yaml      # another card in data/, or your own table, arrays or images
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend
  validation: 0.02
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 10
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 1000, input: data, units: rectified}
  rbm2: {hidden: 500, input: rbm1, units: rectified}
top: rbm2                      # the network ends here

finetune:                      # for every arm
  epochs: 70
  batch_size: 200
  adversarial: 1.6
  input_dropout: 0.1
  weight_decay: 0.05
  keep: last
  seeds: 1

arms:                          # an arm may override any key of `finetune`
  pretrained: {learning_rate: 0.002, dropout: 0.0}
  random: {learning_rate: 0.001, dropout: 0.0}
  random_relu: {learning_rate: 0.002, dropout: 0.0}

generate:                      # quick; use 10,000 steps or more for a likelihood to publish
  ais_steps: 500
