"""Score simpler models on the same rows and labels as the arms."""

from dbn.pipeline import run

run("reference")
