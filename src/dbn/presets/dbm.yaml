# Preset `dbm`: a deep Boltzmann machine on MNIST, beside a belief network of the same size.
data: {source: data/mnist.yaml, validation: 0.05}
rbm: {epochs: 12, learning_rate: 0.01, algorithm: pcd, weight_decay: 0.00002, resample: true, sparsity_target: 0.15, sparsity_cost: 0.01}
layers:
  rbm1: {hidden: 500, input: data}
  rbm2: {hidden: 500, input: rbm1}
top: rbm2
dbm: {epochs: 260, learning_rate: 0.02, top_rate: 0.03, k: 5}
finetune: {epochs: 50, seeds: 1, batch_size: 200, adversarial: 1.5, input_dropout: 0.1, keep: last}
arms:
  pretrained: {learning_rate: 0.004}
  dbm: {start: dbm, epochs: 90, learning_rate: 0.006, adversarial: 1.6, weight_decay: 0.03, dropout: 0.0}
generate: {gibbs_steps: 2000, ais_steps: 15000}
