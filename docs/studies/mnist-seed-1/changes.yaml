preset: mnist
seed: 1
