"""Trained models with their encoders: what users save, load and give raw rows to."""
