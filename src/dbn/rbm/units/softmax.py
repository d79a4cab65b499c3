"""Units of which exactly one is on."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from dbn.compute.noise import Noise
from dbn.rbm.units.base import RAREST, Layout, Units


class Softmax(Units):
    onnx = "Softmax"

    def mean(self, field: Tensor) -> Tensor:
        return field.softmax(-1)

    def log_normaliser(self, field: Tensor) -> Tensor:
        return field.logsumexp(-1)

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return self.realise(self.mean(field), noise)

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        chosen = (values.cumsum(-1) <= noise.uniform((len(values), 1))).sum(-1)
        return one_hot(chosen.clamp_(max=self.size - 1), self.size).to(values.dtype)

    def around(self, mean: Tensor, noise: Noise) -> Tensor:
        return self.realise(mean, noise)

    def field_for(self, mean: Tensor) -> Tensor:
        return mean.clamp(min=RAREST / self.size).log()

    def activation(self) -> nn.Module:
        return nn.Softmax(-1)

    @classmethod
    def merged(cls, neighbours: list[Units]) -> list[Units]:
        return [_Softmaxes(neighbours)] if len(neighbours) > 1 else neighbours


class _Softmaxes(Softmax):
    """A table's categorical columns, at the cost of their total width and with no loop."""

    def __init__(self, blocks: list[Units]) -> None:
        sizes = torch.tensor([block.size for block in blocks])
        super().__init__(int(sizes.sum()))
        self.kind, self.entries = blocks[0].kind, [(block.kind, block.size) for block in blocks]
        self.block = nn.Buffer(torch.repeat_interleave(sizes), persistent=False)
        self.edges = nn.Buffer(pad(sizes.cumsum(0), (1, 0)), persistent=False)

    def mean(self, field: Tensor) -> Tensor:
        _, weights, sums = self._shifted(field)
        return weights / sums.gather(-1, self.block.expand_as(field))

    def log_normaliser(self, field: Tensor) -> Tensor:
        peaks, _, sums = self._shifted(field)
        return (peaks + sums.log()).sum(-1)

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        """One running sum serves all blocks: each draws a point in its own stretch of it."""
        running = pad(values, (1, 0)).cumsum(-1)
        ends = running[:, self.edges]
        points = ends[:, :-1].lerp(ends[:, 1:], noise.uniform(ends[:, 1:].shape).to(ends))
        chosen = torch.searchsorted(running, points, right=True).minimum(self.edges[1:]) - 1
        return torch.zeros_like(values).scatter_(1, chosen, 1.0)

    def field_for(self, mean: Tensor) -> Tensor:
        return mean.maximum(RAREST / self.edges.diff()[self.block]).log()

    def layout(self) -> Layout:
        return self.entries

    def _shifted(self, field: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each block's largest field, each unit's exp(field - largest), and each block's sum."""
        empty = field.new_zeros(*field.shape[:-1], len(self.entries))
        block = self.block.expand_as(field)
        peaks = empty.scatter_reduce(-1, block, field.detach(), "amax", include_self=False)
        weights = (field - peaks.gather(-1, block)).exp()
        return peaks, weights, empty.scatter_add(-1, block, weights)
