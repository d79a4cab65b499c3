preset: hinton2006
seed: 1
