"""The processes that train one model together. One alone does no extra work."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    world_size: int = 1

    @classmethod
    def current(cls) -> Self:
        if dist.is_available() and dist.is_initialized():
            return cls(dist.get_rank(), dist.get_world_size())
        return cls()

    def each(self, count: int) -> int:
        """One rank's part of `count`, rounded up."""
        return -(-count // self.world_size)

    def average(self, *tensors: Tensor) -> None:
        """Replace each tensor by its mean over the ranks, in one exchange."""
        if self.world_size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(joined)
            parts = joined.div_(self.world_size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def mean(self, *numbers: float) -> list[float]:
        """Dividing a rank's sum by its mean count weighs uneven batches correctly."""
        if self.world_size == 1:
            return list(numbers)
        self.average(means := torch.tensor(numbers, dtype=torch.float64))
        return means.tolist()

    def gather(self, tensor: Tensor) -> Tensor:
        """Every rank's tensor, stacked."""
        everyones = (
            [torch.empty_like(tensor) for _ in range(self.world_size)]
            if self.world_size > 1
            else [tensor]
        )
        if self.world_size > 1:
            dist.all_gather(everyones, tensor.contiguous())
        return torch.stack(everyones)

    def from_first(self, content: bytes) -> bytes:
        if self.world_size == 1:
            return content
        dist.broadcast(length := torch.tensor(len(content)), 0)
        buffer = bytearray(content if self.rank == 0 else int(length))
        if buffer:
            dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
        return bytes(buffer)


ALONE = Ranks()
