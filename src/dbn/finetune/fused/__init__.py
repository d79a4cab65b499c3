"""Backprop and AdamW for a net of dense layers as a compiled kernel, for CPUs."""
