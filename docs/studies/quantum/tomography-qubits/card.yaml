# The three files come with QuCumber's examples.
hamiltonian: projector
size: 2
state: qubits_psi.txt
measurements: qubits_train.txt
bases: qubits_train_bases.txt
