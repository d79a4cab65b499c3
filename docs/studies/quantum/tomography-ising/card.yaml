# The measurements come with QuCumber's examples.
hamiltonian: ising
lattice: chain
size: 10
field: 1.0
measurements: tfim1d_data.txt
