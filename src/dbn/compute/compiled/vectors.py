"""Vectors of float32, which LLVM keeps in the registers of whichever processor is at hand.

A compiler left to itself keeps a long running sum in memory, which is several times slower.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDE, NARROW, SQUARE = 64, 16, 8
FLOAT, BIT, WORD, LONG = ir.FloatType(), ir.IntType(1), ir.IntType(32), ir.IntType(64)

Definition = tuple[Any, Callable[..., Any]]


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.llvm = ir.VectorType(FLOAT, count)
        super().__init__(f"Lanes{count}")


extending.register_model(Lanes)(
    lambda manager, lanes: extending.models.PrimitiveModel(manager, lanes, lanes.llvm)
)
VECTOR = Lanes(WIDE)


def filled(like: Any, number: float) -> Any:
    return ir.Constant(like, [number] * like.count)


def shuffled(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(WORD, len(places)), places)
    )


def spread(builder: Any, number: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(number.type, count), ir.Undefined)
    return shuffled(builder, builder.insert_element(empty, number, WORD(0)), empty, [0] * count)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def flags_of_first(builder: Any, count: Any) -> Any:
    limit = spread(builder, builder.trunc(count, WORD), WIDE)
    return builder.icmp_signed("<", ir.Constant(limit.type, list(range(WIDE))), limit)
