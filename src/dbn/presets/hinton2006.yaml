# Preset `hinton2006`: the generative 500-500-2000 DBN of Hinton, Osindero and Teh (2006).
data: {source: data/mnist.yaml}
rbm: {epochs: 10}
layers:
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
  rbm3: {hidden: 2000, input: rbm2, algorithm: pcd}
top: rbm3
finetune: {epochs: 10, seeds: 3}
generate:
  gibbs_steps: 1000
  up_down: {joint_epochs: 10, epochs: 10}
