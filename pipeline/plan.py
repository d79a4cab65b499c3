"""Check params.yaml, and write each stage's own settings to plan/."""

from dbn.pipeline import run

run("plan")
