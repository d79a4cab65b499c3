# Preset `hinton2006`: the generative 500-500-2000 DBN of Hinton, Osindero and Teh (2006).
data: {source: data/mnist.yaml}
rbm: {epochs: 20, weight_decay: 0.00002}
layers:
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
  rbm3: {hidden: 2000, input: rbm2, epochs: 4, final_k: 5}
top: rbm3
finetune: {epochs: 12, seeds: 3, batch_size: 200}
arms:
  pretrained: {learning_rate: 0.004}
generate:
  gibbs_steps: 1000
  # The paper has no discriminative term: set its rate to 0 for up-down tuning alone.
  up_down: {joint_epochs: 15, epochs: 14, learning_rate: 0.01, k: 4, discriminative_rate: 0.006, input_dropout: 0.2, adversarial: 1.0}
