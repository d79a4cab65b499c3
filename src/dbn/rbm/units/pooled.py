"""Maps of units that pass up one value for each square window of each map."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d

from dbn.compute.maps import as_maps, as_rows
from dbn.compute.noise import Noise
from dbn.rbm.units.base import Layout, Units
from dbn.rbm.units.rectified import Rectified

_CERTAIN = 30.0  # beyond this field a window is on to float32's precision, and exp stays finite


class _Windows(Units):
    """`size` units as (height, width, channels), in windows of `pool` x `pool`."""

    passes_up: str

    def __init__(self, size: int, width: int = 1, channels: int = 1, pool: int = 1) -> None:
        super().__init__(size)
        self.shape, self.pool = (size // (width * channels), width, channels), pool

    @abstractmethod
    def output(self, field: Tensor) -> Tensor: ...

    def output_layout(self) -> Layout:
        return [(self.passes_up, self.size // self.pool**2)]

    def unpooled(self, output: Tensor, field: Tensor) -> Tensor:
        means = self._windows(self.mean(field))
        factors = output / self.output(field).clamp(min=1e-20)
        return (means * factors.view_as(means[..., :1, :, :1, :])).flatten(-5)

    def as_rectified(self) -> str:
        return f"{Rectified.pooled_as}({self.kind.partition('(')[2] or ')'}"

    def activation(self) -> nn.Module:
        return Units.activation(self)

    def _windows(self, values: Tensor) -> Tensor:
        """(…, windows down, pool, windows across, pool, channels)."""
        (height, width, channels), pool = self.shape, self.pool
        return values.unflatten(-1, (height // pool, pool, width // pool, pool, channels))

    def _largest(self, field: Tensor) -> Tensor:
        return as_rows(max_pool2d(as_maps(field, self.shape), self.pool), field)

    def _sums(self, values: Tensor) -> Tensor:
        maps = avg_pool2d(as_maps(values, self.shape), self.pool, divisor_override=1)
        return as_rows(maps, values)

    def _pooling(self, graph: Any, operator: str, values: str) -> str:
        window = [self.pool] * 2
        maps = graph(
            operator, graph.as_maps(values, self.shape), kernel_shape=window, strides=window
        )
        return str(graph.as_rows(maps))


class Pooled(_Windows):
    """Probabilistic max-pooling (Lee et al., 2009): at most one unit of a window is on.

    With S = Σ exp(field) over a window, unit i is on with probability exp(field_i) / (1 + S). The
    layer above sees whether any is, which has the probability S / (1 + S).
    """

    passes_up = "bernoulli"

    def mean(self, field: Tensor) -> Tensor:
        _, weights, totals = self._shifted(field)
        return (weights / totals).flatten(-5)

    def log_normaliser(self, field: Tensor) -> Tensor:
        peaks, _, totals = self._shifted(field)
        return (peaks + totals.log()).flatten(-5).sum(-1)

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        """Each window draws a point, and each of its units takes up a stretch of the line."""
        states = self._windows(self.mean(field))
        point = noise.uniform(states[..., 0, :, 0, :].shape)
        for down, across in np.ndindex(self.pool, self.pool):
            chances = states[..., down, :, across, :]
            beyond = point - chances
            chances.copy_((point >= 0) & (beyond < 0))
            point = beyond
        return states.flatten(-5)

    def field_for(self, mean: Tensor) -> Tensor:
        none = 1 - self._windows(mean).sum((-4, -2), keepdim=True)
        return (self._windows(mean).clamp(min=1e-6) / none.clamp(min=1e-6)).log().flatten(-5)

    def output(self, field: Tensor) -> Tensor:
        sums = self._sums(field.clamp(-_CERTAIN, _CERTAIN).exp())
        return sums / (1 + sums)

    def export(self, graph: Any, field: str) -> str:
        weights = graph("Exp", graph("Clip", field, np.float32(-_CERTAIN), np.float32(_CERTAIN)))
        means = self._pooling(graph, "AveragePool", weights)
        return str(graph("Div", means, graph("Add", means, np.float32(self.pool**-2))))

    def _shifted(self, field: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each window's largest field or 0; exp(field - that); and 1 + S on the same scale."""
        windows = self._windows(field)
        peaks = self._largest(field.detach()).relu().view_as(windows[..., :1, :, :1, :])
        weights = (windows - peaks).exp()
        return peaks, weights, self._sums(weights.flatten(-5)).view_as(peaks) + torch.exp(-peaks)


class MaxPooled(_Windows, Rectified):
    """Rectified units, of which the layer above sees the largest in each window."""

    passes_up = "rectified"

    def output(self, field: Tensor) -> Tensor:
        return self._largest(field).relu()

    def export(self, graph: Any, field: str) -> str:
        return str(graph("Relu", self._pooling(graph, "MaxPool", field)))
