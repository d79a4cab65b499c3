"""The arrays and the tasks of a fused update."""

from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from dbn.compute.compiled import Array, team
from dbn.compute.compiled.tiles import Listed, Lists, buffer, scratch
from dbn.compute.compiled.vectors import WIDE

READ, UP, SAMPLE_HIDDEN, DOWN, SAMPLE_VISIBLE, COLUMNS, STEP, STEP_VISIBLE = range(8)
_ROWS_A_TASK = 12


class Model(NamedTuple):
    """Live views. Weights are (visible, hidden), and vectors are matrices of one row.

    Each of `groups` is the start and the end of visible units of which one is on.
    """

    weight: Array
    weight_step: Array
    visible_bias: Array
    visible_step: Array
    hidden_bias: Array
    hidden_step: Array
    data_mean: Array
    activity: Array
    gain: Array
    chains: Array
    groups: Array


class Batches(NamedTuple):
    """For each update: its rows, its rate, and for each Gibbs step two keys to random numbers."""

    rows: Array
    rates: Array
    keys: Array


class Rule(NamedTuple):
    momentum: float
    decay: float
    centre: float
    sparsity_target: float
    sparsity_cost: float
    activity_update: float


class Step(NamedTuple):
    """One update. `rows` counts the data's and, below them, the model's."""

    rate: float
    data_rows: int
    rows: int
    rule: Rule


class Work(NamedTuple):
    """Scratch. For a chain that is `near` the data row it started from, `visible` holds its
    difference from that row, which has fewer non-zeros."""

    visible: Listed
    near: Array
    columns: Lists  # of `visible`
    fields: Array
    hidden: Listed
    visible_overlaps: Array  # each row's (v - μ)·μ
    hidden_overlaps: Array  # (tiles, rows) of (h - λ)·λ
    tiles: Array  # this and the next: one for each thread
    blocks: Array

    @classmethod
    def empty(cls, visible: int, hidden: int, rows: int, threads: int, rounds: bool) -> Self:
        return cls(
            Listed.empty(rows, visible),
            np.zeros(rows, np.bool_),
            Lists.empty(visible, rows),
            buffer(rows, hidden),
            Listed.empty(rows, hidden),
            np.zeros(rows, np.float32),
            np.zeros((-(-hidden // WIDE), rows), np.float32),
            *scratch(threads, max(visible, hidden, rows), rounds),
        )


@lru_cache(8)
def tasks(visible: int, hidden: int, data_rows: int, chains: int, k: int) -> tuple[Array, Array]:
    """The tasks in phases, and for each the number of tasks in the phases before its own.

    A task is its kind, its Gibbs step, the start of its tile, and its first row and its last.
    """
    rows = data_rows + (chains or data_rows)

    def by_rows(kind: int, first: int, last: int, step: int = 0) -> list[Any]:
        tops = range(first, last, _ROWS_A_TASK)
        return [(kind, step, 0, top, min(top + _ROWS_A_TASK, last)) for top in tops]

    def by_tiles(kind: int, width: int, first: int = 0, last: int = rows) -> list[Any]:
        return [(kind, 0, start, first, last) for start in range(0, width, WIDE)]

    phases = [by_rows(READ, 0, data_rows)]
    if not chains:
        phases.append(by_tiles(UP, hidden, 0, data_rows))
    for step in range(k):
        phases += [
            by_rows(SAMPLE_HIDDEN, data_rows, rows, step),
            by_tiles(DOWN, visible, data_rows),
            by_rows(SAMPLE_VISIBLE, data_rows, rows, step),
            by_tiles(UP, hidden, 0 if chains and step == k - 1 else data_rows),
        ]
    phases[-1] += by_tiles(COLUMNS, visible)
    phases += [by_tiles(STEP, hidden), by_tiles(STEP_VISIBLE, visible)]
    return team.in_phases(phases)
