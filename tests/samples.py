"""Made-up data, and the short way from a source to a prepared data set."""

from pathlib import Path

import numpy as np
import pandas as pd

from dbn.compute.devices import CPU
from dbn.data.dataset import Dataset
from dbn.data.prepare import prepare
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_source
from dbn.finetune.trainer import resolve_dropout
from dbn.settings import FinetuneSettings
from dbn.study.arms import Arm
from dbn.study.scoring import Problem

REPOSITORY = Path(__file__).parent.parent


def customers(rows=120, seed=0, classes=("stays", "leaves")):
    """Numbers, a flag and a category, from which the class mostly follows."""
    random = np.random.default_rng(seed)
    kind = random.integers(len(classes), size=rows)
    return pd.DataFrame(
        {
            "age": 30 + 20 * kind + random.integers(-9, 10, rows),
            "spend": (900 - 200.0 * kind + 80 * random.normal(size=rows)).round(2),
            "plan": np.array(["basic", "plus", "pro"])[(kind + random.integers(2, size=rows)) % 3],
            "paperless": random.choice(["yes", "no"], rows),
            "outcome": np.array(classes)[kind],
        }
    )


def prepared(source, **settings):
    kind = {"classify": "classes", "regress": "amounts"}.get(settings.get("task"), "unknown")
    settings = Source(source=str(source), labels_are=kind, **settings)
    result = prepare(read_source(settings), settings)
    rows = np.concatenate(list(result.rows))
    return Dataset(result.info, rows, result.targets, result.groups)


def prepared_table(table, folder, **settings):
    table.to_csv(folder / "table.csv", index=False)
    return prepared(folder / "table.csv", **{"target": "outcome"} | settings)


def run_arm(start, dataset, budgets=("all",), **settings):
    problem = Problem(dataset)
    layout = dataset.info.encoder.layout
    settings = resolve_dropout(FinetuneSettings(**settings), layout, problem.task)
    arm = Arm("arm", start, problem, settings, CPU, lambda trainer, _: trainer.finish())
    return arm.run(list(budgets), 0)


def notes(dataset):
    return "\n".join(dataset.info.notes)


def idx_bytes(array):
    sizes = b"".join(size.to_bytes(4) for size in array.shape)
    return bytes([0, 0, 8, array.ndim]) + sizes + array.astype(np.uint8).tobytes()
