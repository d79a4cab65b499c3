preset: heisenberg
