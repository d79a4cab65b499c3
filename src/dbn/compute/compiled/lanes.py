"""Vectors of float32, which LLVM keeps in the registers of whichever processor is at hand.

A compiler left to itself keeps a long running sum in memory, which is several times slower.
`load` and `store` take a matrix of int16 for one of bfloat16, which numpy lacks.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from dbn.compute.compiled import instruction

WIDE, NARROW, SQUARE = 64, 16, 8

_FLOAT, _BIT, _WORD, _LONG = ir.FloatType(), ir.IntType(1), ir.IntType(32), ir.IntType(64)
_BYTES, _HIGH_HALF = 4, 0xFFFF0000
_TINY = 1e-20  # in place of zero, whose word would be a subnormal number or none
_STEEPEST = 60.0  # a sigmoid is flat beyond, and its tail stays clear of slow subnormal numbers
_POWER_OF_TWO = [math.log(2) ** n / math.factorial(n) for n in range(7)]
_ODD_FACTORS = 0x9E3779B1, 0x85EBCA77

Definition = tuple[Any, Callable[..., Any]]


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.llvm = ir.VectorType(_FLOAT, count)
        super().__init__(f"Lanes{count}")


extending.register_model(Lanes)(
    lambda manager, lanes: extending.models.PrimitiveModel(manager, lanes, lanes.llvm)
)
_WIDE = Lanes(WIDE)


def _filled(like: Any, number: float) -> Any:
    return ir.Constant(like, [number] * like.count)


def _shuffled(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_WORD, len(places)), places)
    )


def _spread(builder: Any, number: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(number.type, count), ir.Undefined)
    return _shuffled(builder, builder.insert_element(empty, number, _WORD(0)), empty, [0] * count)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)


def _address(context: Any, builder: Any, signature: Any, values: Any, of: Any) -> Any:
    """Of the cell that the first three arguments name: a matrix, a row and a column."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    at = [context.cast(builder, values[n], signature.args[n], types.intp) for n in (1, 2)]
    cell = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, at)
    return builder.bitcast(cell, of.as_pointer())


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Definition:
    """An operand that is a plain number stands in every lane."""
    lanes = next(kind for kind in operands if isinstance(kind, Lanes))

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def widened(value: Any, kind: Any) -> Any:
            number = context.cast(builder, value, kind, types.float32)
            return _spread(builder, number, lanes.llvm.count)

        pairs = zip(values, operands, strict=True)
        return emit(builder, *(x if kind == lanes else widened(x, kind) for x, kind in pairs))

    return lanes(*operands), code


def _overload(emit: Callable[..., Any], *operators: Any) -> None:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, values)

    for each in operators:
        typed: Any = extending.type_callable(each)
        typed(lambda _: lambda a, b: _WIDE if _WIDE in (a, b) else None)
        for pair in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            extending.lower_builtin(each, *pair)(code)


_overload(ir.IRBuilder.fadd, operator.add, operator.iadd)
_overload(ir.IRBuilder.fsub, operator.sub, operator.isub)
_overload(ir.IRBuilder.fmul, operator.mul, operator.imul)
_overload(ir.IRBuilder.fdiv, operator.truediv)


@instruction
def fma(_: Any, a: Any, b: Any, c: Any) -> Definition:
    """a · b + c"""
    return _lanewise(_fma, a, b, c)


@instruction
def sqrt(_: Any, lanes: Any) -> Definition:
    return _lanewise(lambda builder, x: _call(builder, f"llvm.sqrt.v{WIDE}f32", x.type, x), lanes)


def _zeros(lanes: Lanes) -> Callable[..., Any]:
    return instruction(lambda _: (lanes(), lambda *_: _filled(lanes.llvm, 0.0)))


def _paired(lanes: Lanes) -> tuple[Any, list[int]]:
    """The words that hold these lanes as bfloat16, and which lanes are in their low halves and
    then in their high ones.

    A shift gives the low one. The whole word stands for the high one, which is rounded so as to
    make up for the low bits.
    """
    order = sorted(range(lanes.llvm.count), key=lambda lane: lane & SQUARE)
    return ir.VectorType(_WORD, len(order) // 2), order


def _loader(lanes: Lanes) -> Callable[..., Any]:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if signature.args[0].dtype == types.float32:
            cell = _address(context, builder, signature, values, lanes.llvm)
            return builder.load(cell, align=_BYTES)
        words, order = _paired(lanes)
        pairs = builder.load(_address(context, builder, signature, values, words), align=_BYTES)
        low = builder.shl(pairs, _filled(words, 16))
        places = [order.index(lane) for lane in range(len(order))]
        return builder.bitcast(_shuffled(builder, low, pairs, places), lanes.llvm)

    return instruction(lambda _, matrix, row, column: (lanes(matrix, row, column), code))


zeros, narrow_zeros = _zeros(_WIDE), _zeros(Lanes(NARROW))
load, load_narrow = _loader(_WIDE), _loader(Lanes(NARROW))


@instruction
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Definition:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[3]
        if matrix.dtype != types.float32:
            (words, order), whole = _paired(lanes), ir.VectorType(_WORD, lanes.llvm.count)
            tiny = _filled(lanes.llvm, _TINY), stored
            away = _call(builder, f"llvm.copysign.v{whole.count}f32", lanes.llvm, *tiny)
            bits = builder.bitcast(builder.fadd(stored, away), whole)
            bits = builder.add(bits, _filled(whole, 0x8000))  # to round to the nearest
            low = _shuffled(builder, bits, bits, order[: words.count])
            high = _shuffled(builder, bits, bits, order[words.count :])
            low = builder.lshr(low, _filled(words, 16))
            high = builder.and_(builder.sub(high, low), _filled(words, _HIGH_HALF))
            stored = builder.or_(low, high)
        builder.store(stored, _address(context, builder, signature, values, stored.type), _BYTES)

    return types.none(matrix, row, column, lanes), code


def _room(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """How many cells of its row lie at or after the named one."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.sub(builder.extract_value(matrix.shape, 1), values[2])


def _first(builder: Any, count: Any) -> Any:
    limit = _spread(builder, builder.trunc(count, _WORD), WIDE)
    return builder.icmp_signed("<", ir.Constant(limit.type, list(range(WIDE))), limit)


@instruction
def load_within(_: Any, matrix: Any, row: Any, column: Any) -> Definition:
    """With zeros for the lanes beyond the end of the row."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = _room(context, builder, signature, values)
        cell = _address(context, builder, signature, values, _WIDE.llvm)
        result = cgutils.alloca_once(builder, _WIDE.llvm)
        with builder.if_else(builder.icmp_signed(">=", room, _LONG(WIDE))) as (whole, part):
            with whole:
                builder.store(builder.load(cell, align=_BYTES), result)
            with part:
                masked = cell, _WORD(_BYTES), _first(builder, room), _filled(_WIDE.llvm, 0.0)
                name = f"llvm.masked.load.v{WIDE}f32.p0"
                builder.store(_call(builder, name, _WIDE.llvm, *masked), result)
        return builder.load(result)

    return _WIDE(matrix, types.intp, types.intp), code


@instruction
def store_within(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Definition:
    """Without the lanes beyond the end of the row."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        room = _room(context, builder, signature, values)
        cell = _address(context, builder, signature, values, _WIDE.llvm)
        with builder.if_else(builder.icmp_signed(">=", room, _LONG(WIDE))) as (whole, part):
            with whole:
                builder.store(values[3], cell, _BYTES)
            with part:  # a masked store is far slower on AMD's processors
                spilled = cgutils.alloca_once_value(builder, values[3])
                cgutils.raw_memcpy(builder, cell, spilled, room, _BYTES)

    return types.none(matrix, types.intp, types.intp, _WIDE), code


@instruction
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Definition:
    """Ask for a vector's cache lines ahead of time. The place need not exist."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _address(context, builder, signature, values, _FLOAT)
        for lane in range(0, WIDE + 1, NARROW):
            line = builder.gep(start, [_LONG(lane)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, *map(_WORD, (0, 3, 1)))

    return types.none(matrix, row, column), code


@instruction
def transpose(_: Any, matrix: Any, row: Any, column: Any, source: Any) -> Definition:
    """Copy a `SQUARE` from `source`, a (matrix, row, column), with rows as columns."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def lines(kinds: Any, where: Any) -> list[Any]:
            places = ((where[0], builder.add(where[1], _LONG(n)), where[2]) for n in range(SQUARE))
            return [_address(context, builder, kinds, at, Lanes(SQUARE).llvm) for at in places]

        starts = lines(types.none(*source), cgutils.unpack_tuple(builder, values[3]))
        rows = [builder.load(start, align=_BYTES) for start in starts]
        for span in (1, 2, 4):  # swap the blocks off the diagonal, at each scale
            upper = [SQUARE + n - span if n & span else n for n in range(SQUARE)]
            for n in (n for n in range(SQUARE) if not n & span):
                pair = rows[n], rows[n + span]
                rows[n] = _shuffled(builder, *pair, upper)
                rows[n + span] = _shuffled(builder, *pair, [place + span for place in upper])
        for line, target in zip(rows, lines(signature, values), strict=True):
            builder.store(line, target, _BYTES)

    return types.none(matrix, row, column, source), code


@instruction
def total(_: Any, lanes: Any) -> Definition:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while half := sums.type.count // 2:
            halves = (_shuffled(builder, sums, sums, [*range(n, n + half)]) for n in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _WORD(0))

    return types.float32(lanes), code


@instruction
def nonzero(_: Any, lanes: Any) -> Definition:
    """A bit for each lane that is not zero, the first lane's lowest."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.fcmp_unordered("!=", values[0], _filled(_WIDE.llvm, 0.0))
        return builder.bitcast(flags, _LONG)

    return types.int64(_WIDE), code


@instruction
def lowest_bit(_: Any, bits: Any) -> Definition:
    return bits(bits), lambda context, builder, _, values: builder.cttz(values[0], _BIT(1))


@instruction
def count_bits(_: Any, bits: Any) -> Definition:
    return bits(bits), lambda context, builder, _, values: builder.ctpop(values[0])


@instruction
def sigmoid(_: Any, field: Any) -> Definition:
    """By exp(-x) = 2ⁿ · 2ᶠ, with n whole and a short series for |f| ≤ ½."""

    def emit(builder: Any, x: Any) -> Any:
        floats, words = x.type, ir.VectorType(_WORD, x.type.count)
        for beyond, bound in (
            ("<", _filled(floats, -_STEEPEST)),
            (">", _filled(floats, _STEEPEST)),
        ):
            x = builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x)
        x = builder.fmul(x, _filled(floats, -1 / math.log(2)))
        rounder = _filled(floats, 1.5 * 2**23 + 127)  # leaves 2ⁿ's exponent in the lowest bits
        rounded = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(rounded, rounder))
        series = _filled(floats, _POWER_OF_TWO[-1])
        for coefficient in reversed(_POWER_OF_TWO[:-1]):
            series = _fma(builder, series, fraction, _filled(floats, coefficient))
        exponent = builder.shl(builder.bitcast(rounded, words), _filled(words, 23))
        one = _filled(floats, 1.0)
        return builder.fdiv(one, _fma(builder, series, builder.bitcast(exponent, floats), one))

    return _lanewise(emit, field)


@instruction
def uniform(_: Any, key: Any, place: Any) -> Definition:
    """Numbers in [0, 1), each a hash of a 64-bit key and its own place in that key's stream.

    So they do not depend on which thread draws them, or when.
    """

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def words(number: Any) -> Any:
            return _spread(builder, builder.trunc(number, _WORD), WIDE)

        start = words(values[1])
        bits = builder.add(start, ir.Constant(start.type, list(range(WIDE))))
        for half in (values[0], builder.lshr(values[0], _LONG(32))):
            bits = builder.xor(bits, words(half))
            for factor in _ODD_FACTORS:
                bits = builder.xor(bits, builder.lshr(bits, _filled(bits.type, 15)))
                bits = builder.mul(bits, _filled(bits.type, factor))
        highest = builder.sitofp(builder.lshr(bits, _filled(bits.type, 8)), _WIDE.llvm)
        return builder.fmul(highest, _filled(_WIDE.llvm, 2.0**-24))

    return _WIDE(types.uint64, types.int64), code


@instruction
def below(_: Any, a: Any, b: Any) -> Definition:
    """Ones where a < b, else zeros."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        flags = builder.fcmp_ordered("<", a, b)
        return builder.select(flags, _filled(a.type, 1.0), _filled(a.type, 0.0))

    return _lanewise(emit, a, b)


@instruction
def first(_: Any, lanes: Any, count: Any) -> Definition:
    """With zeros in all but the first `count` lanes."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_first(builder, values[1]), values[0], _filled(_WIDE.llvm, 0.0))

    return _WIDE(_WIDE, types.int64), code
