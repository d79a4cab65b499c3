preset: ising
