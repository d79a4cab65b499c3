hamiltonian: ising
lattice: chain
size: 32
periodic: true
field: 1.0
exact_energy: -40.76003249  # free fermions: -2 / sin(π / 64)
