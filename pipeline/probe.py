"""Measure what the stack knows before any fine-tuning."""

from dbn.pipeline import run

run("probe")
