"""What each change to the `table` preset is worth over a folder of tables, on validation rows.

Usage: python benchmarks/table_recipes.py FOLDER > recipes.md
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from table_trials import Recipe, Table, averaging, hard_steps, hybrid, normal_quantiles, swapping

from dbn.settings import DENOISING, PRETRAINED
from dbn.studies.suite import tables_in

BUDGETS, DRAWS = (100, 500), 4
EVERY_START = (PRETRAINED, "random", "random_relu")
NOTE = f"""# Recipes for tables

The change in 1 - ROC AUC, or 1 - R², on validation rows, in percent of that of the preset's
pretrained arm; lower is better. Each is a geometric mean over the tables and {DRAWS} draws of
labels, with a 95% interval over the tables."""


def changing(section: str, **keys: Any) -> Recipe:
    return Recipe({section: keys})


def layers(*sizes: int, units: str = "bernoulli") -> Recipe:
    names = ["data", *(f"rbm{n + 1}" for n in range(len(sizes)))]
    shapes = {
        name: {"hidden": size, "input": below, "units": units}
        for below, name, size in zip(names, names[1:], sizes, strict=False)
    }
    return Recipe({"layers": shapes, "top": names[-1]})


GAUSSIAN = {"data": {"steps": 0}}
FOR_EVERY_START = {
    "the preset": Recipe(),
    "two layers": layers(256, 256),
    "a Gaussian unit for each number": Recipe(GAUSSIAN),
    "a Gaussian unit for its normal quantile": Recipe(GAUSSIAN, recode=normal_quantiles),
    "hard steps (thermometer)": Recipe(recode=hard_steps),
    "a random head": changing("finetune", zero_head=False),
    "a fifth of the cells swapped while fine-tuning": Recipe(idea=swapping(0.2)),
    "three seeds averaged": Recipe(idea=averaging(3)),
    "self-training, where there are classes": changing("finetune", self_training=True),
}
FOR_THE_STACK = {
    "rectified units": Recipe(
        layers(256, units="rectified").changes | {"arms": {PRETRAINED: {"learning_rate": 0.002}}}
    ),
    "persistent chains": changing("rbm", algorithm="pcd"),
    "sparse units": changing("rbm", sparsity_target=0.1),
    "the full rate on the pretrained layer": changing("finetune", pretrained_rate=1.0),
    "the pretrained layer frozen": changing("finetune", pretrained_rate=0.0),
    "hybrid objective": Recipe(idea=hybrid(0.03)),
}
RATES = {PRETRAINED: 0.007, DENOISING: 0.007, "random": 0.004, "random_relu": 0.0014}


def trials() -> list[tuple[str, str, Recipe]]:
    """Every arm gets the same grid of rates, and all that is not pretraining."""
    grid = [
        (f"rate {rate:g}, dropout {dropout}", arm, changing("arms", **{arm: keys}))
        for arm, middle in RATES.items()
        for rate in (middle / 2, middle, middle * 2)
        for dropout in (0.0, 0.3)
        for keys in [{"learning_rate": rate, "dropout": dropout}]
    ]
    shared = [(name, arm, x) for name, x in FOR_EVERY_START.items() for arm in EVERY_START]
    return [*((name, PRETRAINED, x) for name, x in FOR_THE_STACK.items()), *shared, *grid]


def main(folder: str) -> None:
    tables = list(map(Table, tables_in(Path(folder)).values()))

    def shortfalls(recipe: Recipe, arm: str) -> Any:
        return np.array([[x.shortfall(recipe, arm, n, DRAWS) for x in tables] for n in BUDGETS])

    print(f"{NOTE}\n\n| Recipe | Arm |", " | ".join(f"{n} labels" for n in BUDGETS), "|")
    print("|---|---|" + "---:|" * len(BUDGETS))
    preset = shortfalls(Recipe(), PRETRAINED)
    for name, arm, recipe in trials():
        gaps = map(in_percent, shortfalls(recipe, arm) - preset)
        print(f"| {name} | {arm} |", " | ".join(gaps), "|", flush=True)


def in_percent(log_ratios: Any) -> str:
    half = stats.t.ppf(0.975, len(log_ratios) - 1) * stats.sem(log_ratios)
    return "{:+.1f} [{:+.1f}, {:+.1f}]".format(
        *100 * np.expm1(log_ratios.mean() + np.array([0, -half, half]))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
