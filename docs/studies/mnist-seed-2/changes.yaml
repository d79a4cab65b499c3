preset: mnist
seed: 2
