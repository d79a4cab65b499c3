"""Use the stack as a generative model."""

from dbn.pipeline import run

run("generate")
