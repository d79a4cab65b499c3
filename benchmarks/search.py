"""The search that chose each arm's settings in params.yaml. It never reads a test row.

Run `dvc repro pretrain@rbm3`, then `python benchmarks/search.py`. Every arm gets the same grid.
"""

import itertools
import statistics
from pathlib import Path

from dbn.compute.devices import Compute
from dbn.learners.arm import Arm
from dbn.models.belief import Belief
from dbn.project.graph import output_of
from dbn.project.params import read_params
from dbn.store.datasets import load_dataset
from dbn.tasks.base import problem_of

RATES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032)
DROPOUTS = (0.0, 0.2)
SEEDS = (100, 101)


def main() -> None:
    params = read_params(Path("params.yaml"))
    problem = problem_of(load_dataset(output_of("prepare")), params.trials)
    stack = Belief.load(output_of(f"pretrain@{params.top}")).stack
    fold = problem.folds(params.trials.labels[-1])[0]
    compute = Compute.resolve(params.device, params.precision)

    print("| Arm | Dropout |", " | ".join(map(str, RATES)), "|")
    print("|---" * (2 + len(RATES)) + "|")
    for (arm, start), dropout in itertools.product(params.starts.items(), DROPOUTS):
        cells = []
        for rate in RATES:
            trial = params.finetune.model_copy(update={"learning_rate": rate, "dropout": dropout})
            learner = Arm(start, stack, stack.blueprint(), trial, compute)
            scores = [learner.fit(problem.fit(fold, seed)).validation for seed in SEEDS]
            cells.append(f"{statistics.fmean(scores):.4f}")
        print(f"| `{arm}` | {dropout} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
