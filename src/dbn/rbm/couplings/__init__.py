"""How two layers are joined, whatever their unit types."""

from typing import Protocol, Self

from torch import Tensor, dtype, nn


class Coupling(Protocol):
    """The term -h·up(v) of the energy: linear in the states, (rows, units), and in the weight."""

    def zeros(self, visible: int, hidden: int) -> Tensor:
        """A weight for layers of these sizes."""

    def up(self, visible: Tensor, weight: Tensor) -> Tensor: ...

    def down(self, hidden: Tensor, weight: Tensor) -> Tensor: ...

    def add_gradient(self, total: Tensor, kept: float, h: Tensor, v: Tensor, at: dtype) -> None:
        """total = kept · total + the weight's gradient of Σ h·up(v), with products `at` a dtype."""

    def transposed(self, weight: Tensor) -> tuple[Self, Tensor]:
        """The coupling and the weight under which up is down."""

    def module(self, weight: Tensor, bias: Tensor) -> nn.Module:
        """up(v) + bias, with copies of the two as its `weight` and `bias`."""
