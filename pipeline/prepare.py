"""Read the source, split it, fit the encoder on the training rows and encode every row."""

from dbn.pipeline import run

run("prepare")
