"""Train one RBM on the rows below it."""

from dbn.pipeline import run

run("pretrain")
