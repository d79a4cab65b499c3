# Preset `density`: one 500-unit RBM trained for likelihood, on MNIST's pixels sampled to bits.
data: {source: data/mnist.yaml, validation: 0.05}
rbm: {epochs: 120, learning_rate: 0.02, algorithm: pcd, k: 5, weight_decay: 0.00002, resample: true}
layers:
  rbm1: {hidden: 500, input: data, sparsity_target: 0.15, sparsity_cost: 0.01}
top: rbm1
finetune: {epochs: 3, seeds: 1}
generate: {ais_steps: 20000, ais_chains: 64}
