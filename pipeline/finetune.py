"""Fine-tune one arm with each of its seeds."""

from dbn.pipeline import run

run("finetune")
