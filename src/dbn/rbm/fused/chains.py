"""The Gibbs steps of `dbn.rbm.negative`, a row or a tile at a time."""

import numpy as np

from dbn.compute.compiled import Array, compiled, lanes, tiles
from dbn.compute.compiled.lanes import fma
from dbn.compute.compiled.memory import load, load_within, store
from dbn.compute.compiled.vectors import WIDE
from dbn.rbm.fused.layout import Model, Step, Work


@compiled
def read(model: Model, work: Work, batch: Array, row: int) -> None:
    for start in range(0, batch.shape[1], WIDE):
        store(work.visible.cells, row, start, load_within(batch, row, start))
    _note(model, work, row, -1)


@compiled
def up(model: Model, step: Step, work: Work, task: Array, tile: Array, block: Array) -> None:
    start, first, last = task[2], task[3], task[4]
    tiles.take_columns(model.weight, start, tile)
    tiles.multiply(work.visible, (first, last, len(model.weight)), tile, block, work.fields, start)
    for row in range(first, last):
        if work.near[row]:
            rest = load(work.fields, row - step.data_rows, start)
        else:
            rest = load_within(model.hidden_bias, 0, start)
        store(work.fields, row, start, load(work.fields, row, start) + rest)


@compiled
def down(model: Model, work: Work, task: Array, tile: Array, block: Array) -> None:
    start, first, last, depth = task[2], task[3], task[4], model.weight.shape[1]
    tiles.take_rows(model.weight, start, tile, block)
    tiles.multiply(work.hidden, (first, last, depth), tile, block, work.visible.cells, start)
    bias = load_within(model.visible_bias, 0, start)
    for row in range(first, last):
        store(work.visible.cells, row, start, load(work.visible.cells, row, start) + bias)


@compiled
def sample_hidden(model: Model, step: Step, work: Work, row: int, is_first: bool, key: int) -> None:
    fields = model.chains if is_first and len(model.chains) else work.fields
    width = model.weight.shape[1]
    _flip(fields, row - step.data_rows * is_first, work.hidden.cells, row, width, key)
    tiles.list_row(work.hidden, row, width)


@compiled
def sample_visible(model: Model, step: Step, work: Work, row: int, key: int, block: Array) -> None:
    units, chosen = work.visible.cells[row], work.visible.lists.places[row]
    for group in range(len(model.groups)):
        start, end = model.groups[group, 0], model.groups[group, 1]
        store(block, 0, 0, lanes.uniform(key, row * len(units) + start))
        chosen[group] = start + _choose(units[start:end], block[0, 0])
    _flip(work.visible.cells, row, work.visible.cells, row, len(model.weight), key)
    for group in range(len(model.groups)):
        for unit in range(model.groups[group, 0], model.groups[group, 1]):
            units[unit] = unit == chosen[group]
    _note(model, work, row, -1 if len(model.chains) else row - step.data_rows)


@compiled
def _flip(fields: Array, at: int, states: Array, row: int, width: int, key: int) -> None:
    for start in range(0, width, WIDE):
        chances = lanes.sigmoid(load_within(fields, at, start))
        coins = lanes.below(lanes.uniform(key, row * states.shape[1] + start), chances)
        store(states, row, start, lanes.first(coins, width - start))


@compiled
def _choose(field: Array, uniform: float) -> int:
    """A draw from the softmax of `field`, which is used up."""
    peak, running, chosen = field[0], np.float32(0), 0
    for value in field:
        peak = max(peak, value)
    for unit in range(len(field)):
        running += np.exp(field[unit] - peak)
        field[unit] = running
    while chosen < len(field) - 1 and field[chosen] <= uniform * running:
        chosen += 1
    return chosen


@compiled
def _note(model: Model, work: Work, row: int, origin: int) -> None:
    """List a new visible row, and take its overlap. `origin` is the row it started from, or -1."""
    cells, width, overlap, saved = work.visible.cells, len(model.weight), lanes.zeros(), 0
    for start in range(0, width, WIDE):
        states, mean = load(cells, row, start), load_within(model.data_mean, 0, start)
        overlap = fma((states - mean) * load_within(model.gain, 0, start), mean, overlap)
        if origin >= 0:
            saved += lanes.count_bits(lanes.nonzero(states))
            saved -= lanes.count_bits(lanes.nonzero(states - load(cells, origin, start)))
    work.visible_overlaps[row], work.near[row] = lanes.total(overlap), saved > 0
    for start in range(0, width if saved > 0 else 0, WIDE):
        store(cells, row, start, load(cells, row, start) - load(cells, origin, start))
    tiles.list_row(work.visible, row, width)
