"""The work of each stage, for a ground state."""
