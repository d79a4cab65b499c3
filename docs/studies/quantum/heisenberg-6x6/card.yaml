hamiltonian: heisenberg
lattice: square
size: 6
periodic: true
exact_energy: -97.75758960  # from VarBench
