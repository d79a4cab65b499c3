hamiltonian: j1j2
lattice: square
size: 4
periodic: true
j2: 0.5
