"""One layer's pass forward, and its pass back, which moves the weights as it finds their slopes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbn.compute.compiled import (
    Array,
    compiled,
    entry,
    inlined,
    lanes,
    memory,
    sources_digest,
    team,
    tiles,
    vectors,
)
from dbn.compute.compiled.lanes import fma
from dbn.compute.compiled.memory import load, load_within, store, store_within
from dbn.compute.compiled.tiles import BLOCK, Listed, Lists
from dbn.compute.compiled.vectors import WIDE

LINEAR, SIGMOID, RECTIFIER = range(3)
LIST_INPUTS, FORWARD, LIST_SLOPES, COLUMNS, BACK, STEP = range(6)
_AHEAD = 4
_LEAST_SQUARE = 1e-30  # subnormal numbers are slow


class Parameter(NamedTuple):
    values: Array
    means: Array
    squares: Array


class Level(NamedTuple):
    """A batch's values at one depth, and the slopes of the loss along the fields that gave them."""

    values: Listed
    slopes: Listed
    columns: Lists
    activation: int


class Layer(NamedTuple):
    """The weight is (inputs, outputs), and the bias has one row."""

    weight: Parameter
    bias: Parameter
    below: Level
    above: Level
    tiles: Array
    blocks: Array


class Pass(NamedTuple):
    """`key` and `dropout` are of the level being written.

    `step` and `floor` hold AdamW's corrections.
    """

    rows: int
    key: np.uint64
    dropout: float
    step: float
    kept: float
    floor: float
    beta1: float
    beta2: float


@inlined
def _kept(now: Pass, place: int) -> Array:
    """Dropout's factors."""
    return lanes.below(lanes.uniform(now.key, place), 1 - now.dropout) * (1 / (1 - now.dropout))


@compiled
def _forward(layer: Layer, now: Pass, start: int, tile: Array, block: Array) -> None:
    (inputs, outputs), cells = layer.weight.values.shape, layer.above.values.cells
    tiles.take_columns(layer.weight.values, start, tile)
    tiles.multiply(layer.below.values, (0, now.rows, inputs), tile, block, cells, start)
    for row in range(now.rows):
        x = load(cells, row, start) + load_within(layer.bias.values, 0, start)
        if layer.above.activation == SIGMOID:
            x = lanes.sigmoid(x)
        elif layer.above.activation == RECTIFIER:
            x *= lanes.below(0, x)
        if now.dropout:
            x *= _kept(now, row * cells.shape[1] + start)
        store(cells, row, start, lanes.first(x, outputs - start))


@compiled
def _back(layer: Layer, now: Pass, start: int, tile: Array, block: Array) -> None:
    slopes, (inputs, outputs) = layer.below.slopes.cells, layer.weight.values.shape
    tiles.take_rows(layer.weight.values, start, tile, block)
    tiles.multiply(layer.above.slopes, (0, now.rows, outputs), tile, block, slopes, start)
    for row in range(now.rows):
        x = load(layer.below.values.cells, row, start)
        if layer.below.activation == SIGMOID:
            derivative = x * (1 - x * (1 - now.dropout))
        elif layer.below.activation == RECTIFIER:
            derivative = lanes.below(0, x) * (1 / (1 - now.dropout))
        else:
            derivative = _kept(now, row * slopes.shape[1] + start)
        store(
            slopes, row, start, lanes.first(load(slopes, row, start) * derivative, inputs - start)
        )


@compiled
def _dense_rows(layer: Layer, now: Pass) -> int:
    return now.rows * tiles.is_dense(
        layer.below.values.lists, 0, now.rows, len(layer.weight.values)
    )


@compiled
def _step(layer: Layer, now: Pass, start: int, tile: Array, block: Array) -> None:
    weight, dense, sums = layer.weight, _dense_rows(layer, now), lanes.zeros()
    for row in range(now.rows):
        store(tile, row, 0, load(layer.above.slopes.cells, row, start))
        sums += load(layer.above.slopes.cells, row, start)
    _adamw(layer.bias, 0, start, sums, now)
    for unit in range(len(weight.values)):
        for matrix in weight:
            memory.prefetch(matrix, unit + _AHEAD, start)
        if dense and unit % BLOCK == 0:
            tiles.dense_block(layer.below.values.cells.T, unit, dense, tile, block)
        sums = load(block, unit % BLOCK, 0) if dense else lanes.zeros()
        _adamw(weight, unit, start, tiles.plus_sparse(sums, layer.below.columns, unit, tile), now)


@inlined
def _adamw(of: Parameter, row: int, start: int, slope: Array, now: Pass) -> None:
    mean = fma(load_within(of.means, row, start) - slope, now.beta1, slope)
    store_within(of.means, row, start, mean)
    square = fma(slope, slope, _LEAST_SQUARE)
    square = fma(load_within(of.squares, row, start) - square, now.beta2, square)
    store_within(of.squares, row, start, square)
    kept = load_within(of.values, row, start) * now.kept
    store_within(
        of.values, row, start, fma(mean / (lanes.sqrt(square) + now.floor), -now.step, kept)
    )


def _made_of(sources: str) -> Callable[..., None]:
    def run(board: Array, thread: int, tasks: Array, needs: Array, layer: Layer, now: Pass) -> None:
        sources  # noqa: B018
        tile, block = layer.tiles[thread], layer.blocks[thread]
        inputs, outputs = layer.weight.values.shape
        number = team.claim(board, thread, needs, 1)
        while number >= 0:
            kind, start = tasks[number, 0], tasks[number, 1]
            if kind in (LIST_INPUTS, LIST_SLOPES):
                listed = layer.below.values if kind == LIST_INPUTS else layer.above.slopes
                for row in range(start, min(start + WIDE, now.rows)):
                    tiles.list_row(listed, row, inputs if kind == LIST_INPUTS else outputs)
            elif kind == FORWARD:
                _forward(layer, now, start, tile, block)
            elif kind == COLUMNS:
                cells, columns = layer.below.values.cells, layer.below.columns
                tiles.list_columns(cells, _dense_rows(layer, now), now.rows, start, columns)
            elif kind == BACK:
                _back(layer, now, start, tile, block)
            else:
                _step(layer, now, start, tile, block)
            team.finish(board)
            number = team.claim(board, thread, needs, 1)

    return entry(run)


run = _made_of(sources_digest(vectors, lanes, memory, team, tiles))


def warm_up() -> None:
    """Compile the usual kernel, or read it from disk, by giving it a task without rows."""
    parameter = Parameter._make(np.zeros((3, 1, 1), np.float32))
    level = Level(Listed.empty(1, 1), Listed.empty(1, 1), Lists.empty(1, 1), LINEAR)
    layer = Layer(parameter, parameter, level, level, *tiles.scratch(1, 1, rounds=True))
    now = Pass._make([0, np.uint64(0), *[0.0] * (len(Pass._fields) - 2)])
    team.together(run, 1, *team.in_phases([[(LIST_INPUTS, 0)]]), layer, now)
