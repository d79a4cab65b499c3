"""From a layout, which lists unit types by name with their sizes, to one layer of units."""

import ast
import itertools
from collections.abc import Sequence
from functools import partialmethod
from typing import Any

import torch
from torch import Tensor, nn

from dbn import registry
from dbn.errors import DBNError
from dbn.rbm.units import UNITS
from dbn.rbm.units.base import Layout, Units


def make_units(layout: Layout) -> Units:
    blocks = []
    for _, entries in itertools.groupby(layout, lambda entry: entry[0]):
        neighbours = list(itertools.starmap(_block, entries))
        blocks += neighbours[0].merged(neighbours)
    return blocks[0] if len(blocks) == 1 else Blocks(blocks)


def _block(kind: str, size: int) -> Units:
    """A type's fixed parameters follow its name, as in `my_units:Binomial(trials=4)`."""
    name, _, given = kind.partition("(")
    make = registry.load(name, UNITS, Units)
    try:
        call: Any = ast.parse(f"_({given or ')'}", mode="eval").body
        keywords = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        units: Units = make(size, *map(ast.literal_eval, call.args), **keywords)
    except (SyntaxError, ValueError, TypeError, AttributeError) as error:
        raise DBNError(f"Cannot make the units {kind} ({error}). Check the brackets.") from error
    units.kind = kind
    return units


class Blocks(Units):
    """Several types side by side, as for a table of numbers, flags and categories."""

    def __init__(self, blocks: Sequence[Units]) -> None:
        self.sizes = [block.size for block in blocks]
        super().__init__(sum(self.sizes))
        self.blocks: Any = nn.ModuleList(blocks)
        self.exact = all(block.exact for block in blocks)
        self.bounded = all(block.bounded for block in blocks)

    def _side_by_side(self, method: str, values: Tensor, *shared: Any) -> Tensor:
        return torch.cat(self._each(method, values, *shared), -1)

    mean: Any = partialmethod(_side_by_side, "mean")
    sample: Any = partialmethod(_side_by_side, "sample")
    realise: Any = partialmethod(_side_by_side, "realise")
    around: Any = partialmethod(_side_by_side, "around")
    field_for: Any = partialmethod(_side_by_side, "field_for")
    gain: Any = partialmethod(_side_by_side, "gain")
    statistic: Any = partialmethod(_side_by_side, "statistic")

    def log_normaliser(self, field: Tensor) -> Tensor:
        return torch.stack(self._each("log_normaliser", field)).sum(0)

    def energy(self, states: Tensor) -> Tensor:
        return torch.stack(self._each("energy", states)).sum(0)

    def learn(self, excess: Tensor, rate: float) -> None:
        self._each("learn", excess, rate)

    def layout(self) -> Layout:
        return [entry for block in self.blocks for entry in block.layout()]

    def _each(self, method: str, values: Tensor, *shared: Any) -> list[Tensor]:
        parts = zip(self.blocks, values.split(self.sizes, -1), strict=True)
        return [getattr(block, method)(part, *shared) for block, part in parts]
