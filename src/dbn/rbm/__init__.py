"""One restricted Boltzmann machine: its units, its learning rule and its likelihood."""
