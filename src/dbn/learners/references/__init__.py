"""Simpler models to hold the nets against. Each picks its settings on validation rows."""
