"""Note which result, if any, each arm starts from."""

from dbn.pipeline import run

run("start")
