"""Ground states of spins: tomography as pretraining, variational Monte Carlo as fine-tuning.

A configuration is a row of bits, in which 0 is σᶻ = +1. Spin 0 is the most significant bit.
"""
