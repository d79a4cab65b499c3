"""Permutation importance: how much worse a model scores when one column is shuffled."""

from functools import partial

import numpy as np
from torch import Tensor

from dbn.data.encoding.encoder import TableEncoder
from dbn.finetune.objective import Objective
from dbn.learners.evaluation import Trial, tested
from dbn.learners.problem import Problem

_MOST_COLUMNS = 500
_ROWS_FOR_ALL_COLUMNS = 200_000


def importance(trial: Trial, problem: Problem[Objective]) -> dict[str, float]:
    """For each column of a table, in the metric's units, on test rows."""
    encoder, task = problem.dataset.info.encoder, problem.task
    if not (
        task.supervised
        and isinstance(encoder, TableEncoder)
        and len(encoder.names) <= _MOST_COLUMNS
    ):
        return {}
    cells = encoder.cell_of_unit
    units = {name: np.flatnonzero(cells == n).tolist() for n, name in enumerate(encoder.names)}
    limit = _ROWS_FOR_ALL_COLUMNS // (len(units) * len(trial.fits))

    def cost(shuffled: list[int]) -> float:
        return task.cost(
            task.value(tested(trial.fits, problem, limit, partial(_shuffle, shuffled)))
        )

    intact = cost([])
    return {name: cost(own) - intact for name, own in units.items()}


def _shuffle(units: list[int], rows: Tensor) -> Tensor:
    rows[:, units] = rows[:, units][np.random.default_rng(0).permutation(len(rows))]
    return rows
