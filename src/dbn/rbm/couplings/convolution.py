"""A few filters, each applied at every place of an image (Lee et al., 2009).

States are rows, like any other: maps of (height, width, channels), flattened.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, dtype, nn
from torch.nn.functional import conv2d, conv_transpose2d, pad
from torch.nn.grad import conv2d_weight

from dbn.compute.maps import as_maps, as_rows
from dbn.settings import Geometry


@dataclass(frozen=True)
class Convolution:
    """The weight is (filters, channels, kernel, kernel)."""

    geometry: Geometry

    def zeros(self, visible: int, hidden: int) -> Tensor:
        g = self.geometry
        return torch.zeros(g.filters, g.below[2], g.kernel, g.kernel)

    def up(self, visible: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        g = self.geometry
        maps = conv2d(as_maps(visible.to(weight.dtype), g.below), weight, bias, padding=g.margin)
        return as_rows(maps[:, :, : g.above[0], : g.above[1]], visible)

    def down(self, hidden: Tensor, weight: Tensor) -> Tensor:
        maps = self._uncropped(hidden.to(weight.dtype))
        return as_rows(conv_transpose2d(maps, weight, padding=self.geometry.margin), hidden)

    def add_gradient(self, total: Tensor, kept: float, h: Tensor, v: Tensor, at: dtype) -> None:
        g = self.geometry
        sides = as_maps(v.to(at), g.below), total.shape, self._uncropped(h.to(at))
        total.mul_(kept).add_(conv2d_weight(*sides, padding=g.margin))

    def transposed(self, weight: Tensor) -> tuple[Any, Tensor]:
        return _Transposed(self.geometry), weight

    def tied(self, values: Tensor, hidden: bool) -> Tensor:
        channels = self.geometry.filters if hidden else self.geometry.below[2]
        return values.view(-1, channels).mean(0).repeat(len(values) // channels)

    def features(self, weight: Tensor) -> Tensor:
        height, width, filters = self.geometry.above
        centre = weight.new_zeros(filters, height, width, filters)
        centre[:, height // 2, width // 2] = torch.eye(filters)
        return self.down(centre.flatten(1), weight)

    def module(self, weight: Tensor, bias: Tensor) -> nn.Module:
        return _Convolve(self, weight, bias[: self.geometry.filters])

    def export(self, graph: Any, rows: str, weight: Any, bias: Any) -> str:
        g = self.geometry
        maps = graph("Conv", graph.as_maps(rows, g.below), weight, bias, pads=[g.margin] * 4)
        return str(graph.as_rows(graph("Slice", maps, [0, 0], list(g.above[:2]), [2, 3])))

    def _uncropped(self, hidden: Tensor) -> Tensor:
        """With zeros at the places that fill no whole pooling window, and so have no units."""
        g = self.geometry
        maps, (lower, right) = as_maps(hidden, g.above), (side % g.pool for side in g.places)
        return pad(maps, (0, right, 0, lower)) if lower or right else maps


@dataclass(frozen=True)
class _Transposed:
    geometry: Geometry

    def up(self, visible: Tensor, weight: Tensor) -> Tensor:
        return Convolution(self.geometry).down(visible, weight)

    def down(self, hidden: Tensor, weight: Tensor) -> Tensor:
        return Convolution(self.geometry).up(hidden, weight)


class _Convolve(nn.Module):
    def __init__(self, coupling: Convolution, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.coupling = coupling
        self.weight, self.bias = nn.Parameter(weight.clone()), nn.Parameter(bias.clone())

    def forward(self, rows: Tensor) -> Tensor:
        return self.coupling.up(rows, self.weight, self.bias)
