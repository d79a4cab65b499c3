# The critical Ising ring: H = -Σ σᶻσᶻ - field · Σ σˣ. docs/quantum.md has every key.
hamiltonian: ising
lattice: chain
size: 16
periodic: true
field: 1.0
