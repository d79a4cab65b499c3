# The square antiferromagnet: H = Σ σ·σ over neighbours. docs/quantum.md has every key.
hamiltonian: heisenberg
lattice: square
size: 4
periodic: true
