"""Which part of the recipe keeps the top layer of a 500-500-2000 stack alive.

Run `dvc repro prepare`, then `python benchmarks/dead_units.py`.
"""

from typing import Any

from dbn.compute.devices import Compute
from dbn.compute.rows import Rows
from dbn.models.belief import Belief
from dbn.project.graph import output_of
from dbn.rbm.health import DEAD_BELOW_STD
from dbn.settings import LayerShape, RBMSettings
from dbn.store.datasets import load_dataset

SHAPES = {f"rbm{n}": LayerShape(hidden=size) for n, size in enumerate((500, 500, 2000), 1)}
CLASSIC = {"learning_rate": 0.1, "schedule": "constant", "centre": False, "sparsity_target": None}
RECIPES: dict[str, dict[str, Any]] = {
    "classic": CLASSIC,
    "classic, with a sparsity target": CLASSIC | {"sparsity_target": "auto"},
    "classic, centred": CLASSIC | {"centre": True},
    "the defaults": {},
}

if __name__ == "__main__":
    dataset = load_dataset(output_of("prepare"))
    rows, empty = Rows.of(dataset.rows[dataset.info.train]), Belief(dataset.info.encoder)
    for name, changes in RECIPES.items():
        stack = empty.pretrained(rows, SHAPES, RBMSettings(**changes), 0, Compute.resolve()).stack
        top = stack.up(rows.take(slice(None)))
        dead = top.std(0) < DEAD_BELOW_STD
        always_off = dead & (top.mean(0) < 0.5)
        print(f"{name}: {dead.sum()} dead, {always_off.sum()} of them off", flush=True)
