"""The learning rule of `dbn.rbm.rule`, a tile at a time."""

from dbn.compute.compiled import Array, compiled, inlined, lanes, memory, tiles
from dbn.compute.compiled.lanes import fma
from dbn.compute.compiled.memory import load, load_within, store, store_within
from dbn.compute.compiled.tiles import BLOCK
from dbn.compute.compiled.vectors import WIDE
from dbn.rbm.fused.layout import Model, Step, Work

_AHEAD = 6  # units whose weights are fetched while the sums of this one are taken


@compiled
def dense_rows(model: Model, step: Step, work: Work) -> int:
    """How many of the first rows have a dense gradient. The others' columns are listed."""
    lists, width = work.visible.lists, len(model.weight)
    if not tiles.is_dense(lists, 0, step.data_rows, width):
        return 0
    return step.rows if tiles.is_dense(lists, step.data_rows, step.rows, width) else step.data_rows


@compiled
def move_hidden(
    model: Model, step: Step, work: Work, start: int, tile: Array, block: Array
) -> None:
    """Leave in `tile` what each visible row multiplies, and in `block` what -μ multiplies."""
    width, sums, means = model.weight.shape[1] - start, lanes.zeros(), work.fields
    for chain in range(len(model.chains)):
        store_within(model.chains, chain, start, load(work.fields, step.data_rows + chain, start))
    for row in range(step.rows):
        store(means, row, start, lanes.sigmoid(load(work.fields, row, start)))
    for row in range(step.data_rows):
        sums += load(means, row, start)
    activity = load_within(model.activity, 0, start)
    activity += (sums * (1 / step.data_rows) - activity) * step.rule.activity_update
    store_within(model.activity, 0, start, activity)

    origin = lanes.first(activity * step.rule.centre, width)
    pull = (step.rule.sparsity_target - activity) * step.rule.sparsity_cost
    for_bias = sums = lanes.zeros()
    for row in range(step.rows):
        pulled = fma(pull, row < step.data_rows, load(means, row, start))
        centred = lanes.first(pulled - origin, width)
        work.hidden_overlaps[start // WIDE, row] = lanes.total(centred * origin)
        weighted = centred * _share(step, row)
        store(tile, row, 0, weighted)
        if row < step.data_rows:
            store(means, row, start, weighted)
        elif work.near[row]:
            above = row - step.data_rows
            store(tile, above, 0, load(means, above, start) + weighted)
        for_bias = fma(weighted, 1 - step.rule.centre * work.visible_overlaps[row], for_bias)
        sums += weighted
    store(block, BLOCK, 0, sums * step.rule.centre)
    _move(model.hidden_bias, model.hidden_step, 0, start, for_bias, step.rule.momentum)


@compiled
def move_weights(
    model: Model, step: Step, work: Work, start: int, tile: Array, block: Array
) -> None:
    dense = dense_rows(model, step, work)
    for unit in range(len(model.weight)):
        memory.prefetch(model.weight, unit + _AHEAD, start)
        memory.prefetch(model.weight_step, unit + _AHEAD, start)
        if dense and unit % BLOCK == 0:
            tiles.dense_block(work.visible.cells.T, unit, dense, tile, block)
        sums = load(block, BLOCK, 0) * -model.data_mean[0, unit]
        if dense:
            sums += load(block, unit % BLOCK, 0)
        change = tiles.plus_sparse(sums, work.columns, unit, tile) * model.gain[0, unit]
        change = fma(load_within(model.weight, unit, start), -step.rate * step.rule.decay, change)
        _move(model.weight, model.weight_step, unit, start, change, step.rule.momentum)


@compiled
def move_visible(model: Model, step: Step, work: Work, start: int) -> None:
    origin, sums = load_within(model.data_mean, 0, start) * step.rule.centre, lanes.zeros()
    for row in range(step.rows):
        factor = 1.0
        for tile in range(len(work.hidden_overlaps)):
            factor -= work.hidden_overlaps[tile, row]
        states = load(work.visible.cells, row, start)
        if work.near[row]:
            states += load(work.visible.cells, row - step.data_rows, start)
            store(work.visible.cells, row, start, states)  # for the caller
        sums = fma(states - origin, factor * _share(step, row), sums)
    change = sums * load_within(model.gain, 0, start)
    _move(model.visible_bias, model.visible_step, 0, start, change, step.rule.momentum)


@inlined
def _share(step: Step, row: int) -> float:
    return step.rate / (step.data_rows if row < step.data_rows else step.data_rows - step.rows)


@inlined
def _move(values: Array, steps: Array, row: int, start: int, change: Array, kept: float) -> None:
    if kept:
        change = fma(load_within(steps, row, start), kept, change)
        store_within(steps, row, start, change)
    store_within(values, row, start, load_within(values, row, start) + change)
