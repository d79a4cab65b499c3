"""One way to read rows, whether they are dense, memory-mapped, sparse or computed on demand."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.ranks import ALONE, Ranks

Index = NDArray[np.intp]

_CHUNK_ROWS = 4096
_CHUNK_CELLS = 4_000_000
_MOST_OF_A_GPU = 0.25


@dataclass(frozen=True)
class Rows:
    """A view of an array, a tensor or a CSR matrix. Only the rows asked for become dense."""

    table: Any
    index: Index
    transforms: tuple[Callable[[Tensor], Tensor], ...] = ()
    device: torch.device | None = None

    @classmethod
    def of(cls, table: Any) -> Self:
        return cls(table, np.arange(table.shape[0]))

    def __len__(self) -> int:
        return len(self.index)

    @property
    def width(self) -> int:
        return self.take(slice(1)).shape[1]

    def subset(self, positions: Index | slice) -> Self:
        return replace(self, index=self.index[positions])

    def spread(self, limit: int) -> Self:
        """At most `limit` rows, always the same ones, drawn from the whole table."""
        drawn = np.random.default_rng(0).choice(len(self), min(limit, len(self)), replace=False)
        return self.subset(np.sort(drawn))

    def then(self, transform: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, transforms=(*self.transforms, transform))

    def to(self, device: torch.device) -> Self:
        return replace(self, device=device)

    def kept_on(self, device: torch.device) -> Self:
        """For rows that are read many times. A GPU holds them if they fit with room to spare."""
        if device.type != "cuda":
            return self.to(device)
        free, _ = torch.cuda.mem_get_info(device)
        fits = 0 < 4 * len(self) * self.width <= _MOST_OF_A_GPU * free
        return self.to(device).held() if fits else self.to(device)

    def held(self) -> Self:
        """Read and transformed once, into one tensor."""
        table, done = self.take(slice(1)).new_empty(len(self), self.width), 0
        for chunk in self.chunks():
            table[done : (done := done + len(chunk))] = chunk
        return type(self)(table, np.arange(len(table)), device=self.device)

    def take(self, positions: Index | slice = slice(None)) -> Tensor:
        block = self.table[self.index[positions]]
        rows = torch.as_tensor(block.toarray() if hasattr(block, "toarray") else block)
        for transform in self.transforms:
            rows = transform(rows)
        return rows.to(self.device, torch.float32)

    def chunks(self, multiple_of: int = 1) -> Iterator[Tensor]:
        """All rows, in pieces small enough to hold."""
        size = min(_CHUNK_ROWS, _CHUNK_CELLS // self.width)
        size = max(1, size // multiple_of) * multiple_of
        for start in range(0, len(self), size):
            yield self.take(slice(start, start + size))

    def batches(self, order: Index, size: int, ranks: Ranks = ALONE) -> Iterator[Tensor]:
        """This rank's part of each batch. Every row comes once; only the last batch is short."""
        mine, each = self.subset(order[ranks.rank :: ranks.world_size]), size // ranks.world_size
        for chunk in mine.chunks(multiple_of=each) if mine else ():
            yield from chunk.split(each)
        if math.ceil(len(mine) / each) < math.ceil(len(order) / size):
            yield self.take(slice(1))[:0]  # the others would wait for this rank for ever

    def mean(self) -> Tensor:
        return torch.stack([chunk.sum(0) for chunk in self.chunks()]).sum(0) / len(self)


def rows_that_fit(width: int, cells: int = _CHUNK_CELLS) -> int:
    return max(1, cells // width)


def in_pieces(function: Callable[[Tensor], Tensor], rows: Tensor, widest: int) -> Tensor:
    """function(rows), for one that takes `widest` numbers a row on its way."""
    if rows.dim() != 2 or len(rows) <= (size := rows_that_fit(widest)):
        return function(rows)
    return torch.cat([function(piece) for piece in rows.split(size)])
