# Preset `hinton2006`: the generative 500-500-2000 DBN of Hinton, Osindero and Teh (2006).
# Every key, with its default, is in docs/params.md.
seed: 0                        # weights, batches and noise; never the split

data:
  source: data/mnist.yaml      # another card in data/, or your own table, arrays or images
  target: null                 # a table's label column, by name or position (-1 is the last)
  task: auto                   # classify | regress | reconstruct | recommend
  labels: all                  # or how many labels a run may see, validation included

rbm:                           # for every layer
  epochs: 20
  learning_rate: auto          # from the unit types and the data
  algorithm: cd                # cd | pcd | tempering | auto (pcd where stable: better samples)
  weight_decay: 0.00002
  k: 1                         # Gibbs steps an update

layers:                        # a layer may override any key of `rbm`
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
  rbm3: {hidden: 2000, input: rbm2, epochs: 4, final_k: 5}
top: rbm3                      # the network ends here

finetune:                      # for every arm
  epochs: 12
  batch_size: 200
  seeds: 3

arms:                          # an arm may override any key of `finetune`
  pretrained: {learning_rate: 0.004, dropout: 0.0}
  random: {learning_rate: 0.016, dropout: 0.0}
  random_relu: {learning_rate: 0.002, dropout: 0.0}

generate:                      # quick; use 10,000 steps or more for a likelihood to publish
  gibbs_steps: 1000
  up_down: {joint_epochs: 15, epochs: 14, learning_rate: 0.01, k: 4, discriminative_rate: 0.006, input_dropout: 0.2, adversarial: 1.0}
  ais_steps: 500
