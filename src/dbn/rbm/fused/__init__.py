"""The update of an RBM with binary hidden units as one compiled kernel, for CPUs."""
