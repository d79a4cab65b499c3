"""Products of rows with a *tile*: `WIDE` columns of a matrix, copied so that a cache holds them.

A sparse row adds up only the lines of the tile that it selects. Dense rows go `BLOCK` at a time.
Indices are made unsigned in the inner loops, which spares Numba's check for negative ones.
"""

from typing import NamedTuple, Self

import numpy as np
import torch

from dbn.compute.compiled import Array, compiled, inlined, lanes, memory
from dbn.compute.compiled.lanes import fma
from dbn.compute.compiled.memory import load, load_narrow, store
from dbn.compute.compiled.vectors import NARROW, SQUARE, WIDE

BLOCK = 6
DENSEST = 0.6  # beyond this share of non-zeros, the dense product is faster


def buffer(rows: int, columns: int) -> Array:
    """Aligned zeros, with room for whole blocks and tiles. Rows start in different cache sets."""
    return torch.zeros(
        rows + BLOCK, -(-columns // WIDE) * WIDE + NARROW, dtype=torch.float32
    ).numpy()


def scratch(threads: int, lines: int, rounds: bool) -> tuple[Array, Array]:
    """For each thread a tile, in bfloat16 if it `rounds`, and a block."""
    tiles = torch.zeros(threads, lines, WIDE, dtype=torch.int16 if rounds else torch.float32)
    return tiles.numpy(), torch.zeros(threads, SQUARE, WIDE, dtype=torch.float32).numpy()


class Lists(NamedTuple):
    """The first `counts[row]` of a row's `places` and `values` are its non-zeros."""

    counts: Array
    places: Array
    values: Array

    @classmethod
    def empty(cls, rows: int, longest: int) -> Self:
        counts, shape = np.zeros(rows + WIDE, np.int64), (rows + WIDE, longest + NARROW)
        return cls(counts, np.empty(shape, np.uint32), np.empty(shape, np.float32))


class Listed(NamedTuple):
    """Rows in both forms."""

    cells: Array
    lists: Lists

    @classmethod
    def empty(cls, rows: int, width: int) -> Self:
        return cls(buffer(rows, width), Lists.empty(rows, width))


@compiled
def list_row(rows: Listed, row: int, width: int) -> None:
    """Of a dense row, only the count is taken."""
    (matrix, lists), count = rows, 0
    for start in range(0, width, WIDE):
        count += lanes.count_bits(lanes.nonzero(load(matrix, row, start)))
    lists.counts[row], count = count, 0
    for start in range(0, 0 if is_dense(lists, row, row + 1, width) else width, WIDE):
        bits = lanes.nonzero(load(matrix, row, start))
        while bits:
            place = np.uint64(start + lanes.lowest_bit(bits))
            lists.places[np.uint64(row), np.uint64(count)] = place
            lists.values[np.uint64(row), np.uint64(count)] = matrix[np.uint64(row), place]
            bits &= bits - 1
            count += 1


@compiled
def list_columns(matrix: Array, first: int, last: int, start: int, lists: Lists) -> None:
    """List a tile's columns, over these rows."""
    for column in range(start, start + WIDE):
        lists.counts[column] = 0
    for row in range(first, last):
        bits = lanes.nonzero(load(matrix, row, start))
        while bits:
            at = np.uint64(start + lanes.lowest_bit(bits))
            count = lists.counts[at]
            lists.places[at, np.uint64(count)] = row
            lists.values[at, np.uint64(count)] = matrix[np.uint64(row), at]
            lists.counts[at] = count + 1
            bits &= bits - 1


@compiled
def is_dense(lists: Lists, first: int, last: int, width: int) -> bool:
    count = 0
    for row in range(first, last):
        count += lists.counts[row]
    return count > DENSEST * (last - first) * width


@compiled
def take_columns(matrix: Array, start: int, tile: Array) -> None:
    for line in range(len(matrix)):
        store(tile, line, 0, memory.load_within(matrix, line, start))


@compiled
def take_rows(matrix: Array, start: int, tile: Array, block: Array) -> None:
    """Take columns of the transposed matrix. The lanes beyond its edge are left finite."""
    width = min(WIDE, len(matrix) - start)
    for first in range(0, matrix.shape[1], SQUARE):
        lines = min(SQUARE, matrix.shape[1] - first)
        whole = width - width % SQUARE if lines == SQUARE else 0
        for lane in range(0, whole, SQUARE):
            memory.transpose(block, 0, lane, (matrix, start + lane, first))
        for lane in range(whole, width):
            for line in range(lines):
                block[line, lane] = matrix[start + lane, first + line]
        for line in range(lines):
            store(tile, first + line, 0, load(block, line, 0))


@inlined
def plus_sparse(sums: Array, lists: Lists, row: int, tile: Array) -> Array:
    line = np.uint64(row)
    for n in range(lists.counts[line]):
        selected = load(tile, lists.places[line, np.uint64(n)], 0)
        sums = fma(lists.values[line, np.uint64(n)], selected, sums)
    return sums


@compiled
def dense_block(rows: Array, first: int, depth: int, tile: Array, block: Array) -> None:
    """block = rows[first : first + BLOCK, :depth] @ tile[:depth]"""
    row, one = np.uint64(first), np.uint64(1)
    for lane in range(0, WIDE, NARROW):
        a = b = c = d = e = f = lanes.narrow_zeros()
        for n in range(depth):
            line, at = load_narrow(tile, n, lane), np.uint64(n)
            a = fma(rows[row, at], line, a)
            b = fma(rows[row + one, at], line, b)
            c = fma(rows[row + np.uint64(2), at], line, c)
            d = fma(rows[row + np.uint64(3), at], line, d)
            e = fma(rows[row + np.uint64(4), at], line, e)
            f = fma(rows[row + np.uint64(5), at], line, f)
        store(block, 0, lane, a)
        store(block, 1, lane, b)
        store(block, 2, lane, c)
        store(block, 3, lane, d)
        store(block, 4, lane, e)
        store(block, 5, lane, f)


@compiled
def multiply(
    rows: Listed, span: tuple[int, int, int], tile: Array, block: Array, out: Array, start: int
) -> None:
    """out[first:last, start : start + WIDE] = rows[first:last, :depth] @ tile[:depth]"""
    first, last, depth = span
    for top in range(first, last, BLOCK):
        end, any_dense = min(top + BLOCK, last), False
        for row in range(top, end):
            any_dense |= is_dense(rows.lists, row, row + 1, depth)
        if any_dense:
            dense_block(rows.cells, top, depth, tile, block)
            for row in range(top, end):
                store(out, row, start, load(block, row - top, 0))
        else:
            for row in range(top, end):
                store(out, row, start, plus_sparse(lanes.zeros(), rows.lists, row, tile))
