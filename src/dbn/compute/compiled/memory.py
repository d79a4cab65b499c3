"""Vectors to and from matrices. One of int16 stands for bfloat16, which numpy lacks."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dbn.compute.compiled import instruction
from dbn.compute.compiled.vectors import (
    FLOAT,
    LONG,
    NARROW,
    SQUARE,
    VECTOR,
    WIDE,
    WORD,
    Definition,
    Lanes,
    call,
    filled,
    flags_of_first,
    shuffled,
)

_BYTES, _HIGH_HALF = 4, 0xFFFF0000
_TINY = 1e-20  # in place of zero, whose word would be a subnormal number or none


def _address(context: Any, builder: Any, signature: Any, values: Any, of: Any) -> Any:
    """Of the cell that the first three arguments name: a matrix, a row and a column."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    at = [context.cast(builder, values[n], signature.args[n], types.intp) for n in (1, 2)]
    cell = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, at)
    return builder.bitcast(cell, of.as_pointer())


def _paired(lanes: Lanes) -> tuple[Any, list[int]]:
    """The words that hold these lanes as bfloat16, and which lanes are in their low halves and
    then in their high ones.

    A shift gives the low one. The whole word stands for the high one, which is rounded so as to
    make up for the low bits.
    """
    order = sorted(range(lanes.llvm.count), key=lambda lane: lane & SQUARE)
    return ir.VectorType(WORD, len(order) // 2), order


def _loader(lanes: Lanes) -> Callable[..., Any]:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if signature.args[0].dtype == types.float32:
            cell = _address(context, builder, signature, values, lanes.llvm)
            return builder.load(cell, align=_BYTES)
        words, order = _paired(lanes)
        pairs = builder.load(_address(context, builder, signature, values, words), align=_BYTES)
        low = builder.shl(pairs, filled(words, 16))
        places = [order.index(lane) for lane in range(len(order))]
        return builder.bitcast(shuffled(builder, low, pairs, places), lanes.llvm)

    return instruction(lambda _, matrix, row, column: (lanes(matrix, row, column), code))


load, load_narrow = _loader(VECTOR), _loader(Lanes(NARROW))


@instruction
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Definition:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[3]
        if matrix.dtype != types.float32:
            (words, order), whole = _paired(lanes), ir.VectorType(WORD, lanes.llvm.count)
            tiny = filled(lanes.llvm, _TINY), stored
            away = call(builder, f"llvm.copysign.v{whole.count}f32", lanes.llvm, *tiny)
            bits = builder.bitcast(builder.fadd(stored, away), whole)
            bits = builder.add(bits, filled(whole, 0x8000))  # to round to the nearest
            low = shuffled(builder, bits, bits, order[: words.count])
            high = shuffled(builder, bits, bits, order[words.count :])
            low = builder.lshr(low, filled(words, 16))
            high = builder.and_(builder.sub(high, low), filled(words, _HIGH_HALF))
            stored = builder.or_(low, high)
        builder.store(stored, _address(context, builder, signature, values, stored.type), _BYTES)

    return types.none(matrix, row, column, lanes), code


def _room(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """How many cells of its row lie at or after the named one."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.sub(builder.extract_value(matrix.shape, 1), values[2])


@instruction
def load_within(_: Any, matrix: Any, row: Any, column: Any) -> Definition:
    """With zeros for the lanes beyond the end of the row."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = _room(context, builder, signature, values)
        cell = _address(context, builder, signature, values, VECTOR.llvm)
        result = cgutils.alloca_once(builder, VECTOR.llvm)
        with builder.if_else(builder.icmp_signed(">=", room, LONG(WIDE))) as (whole, part):
            with whole:
                builder.store(builder.load(cell, align=_BYTES), result)
            with part:
                masked = cell, WORD(_BYTES), flags_of_first(builder, room), filled(VECTOR.llvm, 0.0)
                name = f"llvm.masked.load.v{WIDE}f32.p0"
                builder.store(call(builder, name, VECTOR.llvm, *masked), result)
        return builder.load(result)

    return VECTOR(matrix, types.intp, types.intp), code


@instruction
def store_within(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Definition:
    """Without the lanes beyond the end of the row."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        room = _room(context, builder, signature, values)
        cell = _address(context, builder, signature, values, VECTOR.llvm)
        with builder.if_else(builder.icmp_signed(">=", room, LONG(WIDE))) as (whole, part):
            with whole:
                builder.store(values[3], cell, _BYTES)
            with part:  # a masked store is far slower on AMD's processors
                spilled = cgutils.alloca_once_value(builder, values[3])
                cgutils.raw_memcpy(builder, cell, spilled, room, _BYTES)

    return types.none(matrix, types.intp, types.intp, VECTOR), code


@instruction
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Definition:
    """Ask for a vector's cache lines ahead of time. The place need not exist."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _address(context, builder, signature, values, FLOAT)
        for lane in range(0, WIDE + 1, NARROW):
            line = builder.gep(start, [LONG(lane)])
            call(builder, "llvm.prefetch.p0", ir.VoidType(), line, *map(WORD, (0, 3, 1)))

    return types.none(matrix, row, column), code


@instruction
def transpose(_: Any, matrix: Any, row: Any, column: Any, source: Any) -> Definition:
    """Copy a `SQUARE` from `source`, a (matrix, row, column), with rows as columns."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def lines(kinds: Any, where: Any) -> list[Any]:
            places = ((where[0], builder.add(where[1], LONG(n)), where[2]) for n in range(SQUARE))
            return [_address(context, builder, kinds, at, Lanes(SQUARE).llvm) for at in places]

        starts = lines(types.none(*source), cgutils.unpack_tuple(builder, values[3]))
        rows = [builder.load(start, align=_BYTES) for start in starts]
        for span in (1, 2, 4):  # swap the blocks off the diagonal, at each scale
            upper = [SQUARE + n - span if n & span else n for n in range(SQUARE)]
            for n in (n for n in range(SQUARE) if not n & span):
                pair = rows[n], rows[n + span]
                rows[n] = shuffled(builder, *pair, upper)
                rows[n + span] = shuffled(builder, *pair, [place + span for place in upper])
        for line, target in zip(rows, lines(signature, values), strict=True):
            builder.store(line, target, _BYTES)

    return types.none(matrix, row, column, source), code
