"""Parsing tables: their layout, their cells and their size."""
