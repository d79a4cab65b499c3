"""The search that chose each arm's settings in params.yaml. It never reads a test row.

Run `dvc repro pretrain@rbm3`, then `python benchmarks/search.py`. Every arm gets the same grid.
"""

import itertools
import statistics
from functools import partial
from pathlib import Path

from dbn.compute.devices import Compute
from dbn.finetune.arms import network_for
from dbn.finetune.trainer import Finetuner, resolve_dropout
from dbn.models.belief import Belief
from dbn.project.params import read_params
from dbn.project.plan import output_of
from dbn.settings import ARMS, LayerShape
from dbn.store.datasets import load_dataset
from dbn.study.scoring import Problem

RATES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032)
DROPOUTS = (0.0, 0.2)
SEEDS = (100, 101)


def main() -> None:
    params = read_params(Path("params.yaml"))
    problem = Problem(load_dataset(output_of("prepare")))
    stack = Belief.load(output_of(f"pretrain@{params.top}")).stack
    shapes = [LayerShape(hidden=rbm.hidden.size, units=rbm.hidden.kind) for rbm in stack.layers]
    fold, task = problem.dataset.folds(params.data.budgets[-1])[0], problem.task
    examples = problem.examples(fold.train), problem.examples(fold.validation)
    data = problem.dataset.info.encoder.layout
    compute = Compute.resolve(params.device, params.precision)

    print("| Arm | Dropout |", " | ".join(map(str, RATES)), "|")
    print("|---" * (2 + len(RATES)) + "|")
    for arm, dropout in itertools.product(ARMS, DROPOUTS):
        start, cells = partial(network_for, arm, stack, data, shapes, task), []
        for rate in RATES:
            trial = params.finetune.model_copy(update={"learning_rate": rate, "dropout": dropout})
            scores = []
            for seed in SEEDS:
                settings = resolve_dropout(trial, data, task)
                tuner = Finetuner(start(seed), task, examples, settings, seed, compute)
                tuner.finish()
                scores.append(tuner.best_score)
            cells.append(f"{statistics.fmean(scores):.4f}")
        print(f"| `{arm}` | {dropout} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
