"""Arithmetic on vectors, lane by lane."""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

from dbn.compute.compiled import instruction
from dbn.compute.compiled.vectors import (
    BIT,
    LONG,
    NARROW,
    VECTOR,
    WIDE,
    WORD,
    Definition,
    Lanes,
    call,
    filled,
    flags_of_first,
    shuffled,
    spread,
)

_STEEPEST = 60.0  # a sigmoid is flat beyond, and its tail stays clear of slow subnormal numbers
_POWER_OF_TWO = [math.log(2) ** n / math.factorial(n) for n in range(7)]
_ODD_FACTORS = 0x9E3779B1, 0x85EBCA77


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Definition:
    """An operand that is a plain number stands in every lane."""
    lanes = next(kind for kind in operands if isinstance(kind, Lanes))

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def widened(value: Any, kind: Any) -> Any:
            number = context.cast(builder, value, kind, types.float32)
            return spread(builder, number, lanes.llvm.count)

        pairs = zip(values, operands, strict=True)
        return emit(builder, *(x if kind == lanes else widened(x, kind) for x, kind in pairs))

    return lanes(*operands), code


def _overload(emit: Callable[..., Any], *operators: Any) -> None:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, values)

    for each in operators:
        typed: Any = extending.type_callable(each)
        typed(lambda _: lambda a, b: VECTOR if VECTOR in (a, b) else None)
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
    return _lanewise(lambda builder, x: call(builder, f"llvm.sqrt.v{WIDE}f32", x.type, x), lanes)


def _zeros(lanes: Lanes) -> Callable[..., Any]:
    return instruction(lambda _: (lanes(), lambda *_: filled(lanes.llvm, 0.0)))


zeros, narrow_zeros = _zeros(VECTOR), _zeros(Lanes(NARROW))


@instruction
def total(_: Any, lanes: Any) -> Definition:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while half := sums.type.count // 2:
            halves = (shuffled(builder, sums, sums, [*range(n, n + half)]) for n in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, WORD(0))

    return types.float32(lanes), code


@instruction
def nonzero(_: Any, lanes: Any) -> Definition:
    """A bit for each lane that is not zero, the first lane's lowest."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.fcmp_unordered("!=", values[0], filled(VECTOR.llvm, 0.0))
        return builder.bitcast(flags, LONG)

    return types.int64(VECTOR), code


@instruction
def lowest_bit(_: Any, bits: Any) -> Definition:
    return bits(bits), lambda context, builder, _, values: builder.cttz(values[0], BIT(1))


@instruction
def count_bits(_: Any, bits: Any) -> Definition:
    return bits(bits), lambda context, builder, _, values: builder.ctpop(values[0])


@instruction
def sigmoid(_: Any, field: Any) -> Definition:
    """By exp(-x) = 2ⁿ · 2ᶠ, with n whole and a short series for |f| ≤ ½."""

    def emit(builder: Any, x: Any) -> Any:
        floats, words = x.type, ir.VectorType(WORD, x.type.count)
        for beyond, bound in (
            ("<", filled(floats, -_STEEPEST)),
            (">", filled(floats, _STEEPEST)),
        ):
            x = builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x)
        x = builder.fmul(x, filled(floats, -1 / math.log(2)))
        rounder = filled(floats, 1.5 * 2**23 + 127)  # leaves 2ⁿ's exponent in the lowest bits
        rounded = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(rounded, rounder))
        series = filled(floats, _POWER_OF_TWO[-1])
        for coefficient in reversed(_POWER_OF_TWO[:-1]):
            series = _fma(builder, series, fraction, filled(floats, coefficient))
        exponent = builder.shl(builder.bitcast(rounded, words), filled(words, 23))
        one = filled(floats, 1.0)
        return builder.fdiv(one, _fma(builder, series, builder.bitcast(exponent, floats), one))

    return _lanewise(emit, field)


@instruction
def uniform(_: Any, key: Any, place: Any) -> Definition:
    """Numbers in [0, 1), each a hash of a 64-bit key and its own place in that key's stream.

    So they do not depend on which thread draws them, or when.
    """

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def words(number: Any) -> Any:
            return spread(builder, builder.trunc(number, WORD), WIDE)

        start = words(values[1])
        bits = builder.add(start, ir.Constant(start.type, list(range(WIDE))))
        for half in (values[0], builder.lshr(values[0], LONG(32))):
            bits = builder.xor(bits, words(half))
            for factor in _ODD_FACTORS:
                bits = builder.xor(bits, builder.lshr(bits, filled(bits.type, 15)))
                bits = builder.mul(bits, filled(bits.type, factor))
        highest = builder.sitofp(builder.lshr(bits, filled(bits.type, 8)), VECTOR.llvm)
        return builder.fmul(highest, filled(VECTOR.llvm, 2.0**-24))

    return VECTOR(types.uint64, types.int64), code


@instruction
def below(_: Any, a: Any, b: Any) -> Definition:
    """Ones where a < b, else zeros."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        flags = builder.fcmp_ordered("<", a, b)
        return builder.select(flags, filled(a.type, 1.0), filled(a.type, 0.0))

    return _lanewise(emit, a, b)


@instruction
def first(_: Any, lanes: Any, count: Any) -> Definition:
    """With zeros in all but the first `count` lanes."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            flags_of_first(builder, values[1]), values[0], filled(VECTOR.llvm, 0.0)
        )

    return VECTOR(VECTOR, types.int64), code
