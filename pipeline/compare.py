"""Compare the arms, and write the reports."""

from dbn.pipeline import run

run("compare")
