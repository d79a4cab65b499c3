"""The feed-forward net."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Self

import torch
from torch import Tensor, nn
from torch.types import Device

from dbn.compute.noise import Noise
from dbn.compute.rows import in_pieces
from dbn.rbm.couplings import Coupling
from dbn.rbm.couplings.dense import DENSE
from dbn.rbm.model import RBM, Sides
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.stack.blueprint import Blueprint
from dbn.stack.model import Stack


class Layer(nn.Sequential):
    """A coupling's module, then the output of the units in `layout`; without one it is linear."""

    def __init__(self, coupled: nn.Module, layout: Layout | None, pretrained: bool = False) -> None:
        super().__init__(coupled, make_units(layout).activation() if layout else nn.Identity())
        self.layout, self.pretrained = layout, pretrained

    @classmethod
    def of(cls, rbm: RBM) -> Self:
        """The RBM's upward pass."""
        return cls(rbm.coupling.module(rbm.weight, rbm.hidden_bias), rbm.hidden.layout(), True)

    @classmethod
    def random(cls, sides: Sides, noise: Noise, linear: bool = False) -> Self:
        """He's weights for rectified units, Glorot's for the rest."""
        visible, hidden = make_units(sides.visible), make_units(sides.hidden)
        weight = sides.coupling.zeros(visible.size, hidden.size)
        fan = weight[0].numel() + weight[:, 0].numel() * (linear or not hidden.rectifies)
        weight += (2 * noise.uniform(weight.shape) - 1) * math.sqrt(6 / fan)
        module = sides.coupling.module(weight, weight.new_zeros(hidden.size))
        return cls(module, None if linear else sides.hidden)

    @property
    def coupling(self) -> Coupling:
        return getattr(self[0], "coupling", DENSE)

    @property
    def is_plain(self) -> bool:
        """A user's start may have changed anything about it."""
        usual = [[nn.Linear, kind] for kind in (nn.Sigmoid, nn.ReLU, nn.Identity)]
        return (
            list(map(type, self)) in usual
            and [name for name, _ in self.named_parameters()] == ["0.weight", "0.bias"]
            and len(self.get_parameter("0.weight")) == self.size
            and not any(part._forward_hooks or part._forward_pre_hooks for part in self.modules())
        )

    @property
    def size(self) -> int:
        """Of its field."""
        return sum(size for _, size in self.layout or ()) or len(self.get_parameter("0.bias"))


def random_layers(blueprint: Blueprint, noise: Noise) -> list[Layer]:
    return [Layer.random(sides, noise) for sides in blueprint]


def decoder(blueprint: Blueprint, stack: Stack | None, noise: Noise) -> list[Layer]:
    """From the top of a dense blueprint to the data's field: a stack unrolled, or random."""
    if stack is None:
        downward = reversed(list(enumerate(blueprint)))
        return [Layer.random(Sides(x.hidden, x.visible), noise, not n) for n, x in downward]
    layers = []
    for depth, rbm in reversed(list(enumerate(stack.layers))):
        # A learned variance scales the mean; the net's Gaussian units have none, so fold it in.
        gain, down = rbm.visible.gain(rbm.visible_bias), rbm.transposed()
        module = down.coupling.module(gain[:, None] * down.weight, gain * rbm.visible_bias)
        layers.append(Layer(module, blueprint[depth].visible if depth else None, pretrained=True))
    return layers


class Network(nn.Module):
    """`body` mirrors the stack; `head` is the task's output layer, or a whole decoder."""

    def __init__(self, body: Iterable[Layer], head: Iterable[Layer]) -> None:
        super().__init__()
        self.body, self.head = nn.Sequential(*body), nn.Sequential(*head)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in (*self.body, *self.head) if isinstance(layer, Layer)]

    @property
    def is_plain(self) -> bool:
        """Whether it is dense layers of sigmoids, ReLUs or linear units, with linear outputs."""
        return all(x.is_plain for x in self.layers) and type(self.layers[-1][1]) is nn.Identity

    def copy(self, device: Device = "cpu") -> Self:
        return copy.deepcopy(self).to(device).requires_grad_(False)

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{depth}.{name}": tensor
            for depth, layer in enumerate(self.layers)
            for name, tensor in layer[0].named_parameters()
        }

    def forward(self, rows: Tensor) -> Tensor:
        return self._through(lambda piece: self.head(self.body(piece)), rows)

    def features(self, rows: Tensor, depth: int) -> Tensor:
        return self._through(self.body[:depth], rows)

    def _through(self, layers: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        return in_pieces(layers, rows, max(layer.size for layer in self.layers))

    def code(self, rows: Tensor) -> Tensor:
        """The top of the body before its activation: an autoencoder's linear code."""
        return self.layers[len(self.body) - 1][0](self.features(rows, -1))

    def with_dropout(self, rows: Tensor, rate: float, noise: Noise) -> Tensor:
        """The output when hidden units drop out."""
        *hidden, last = self.layers
        for layer in hidden:
            rows = noise.drop_out(layer(rows), rate)
        return last(rows)


class Mean(nn.ModuleList):
    """The mean of several nets' outputs."""

    def tensors(self) -> dict[str, Tensor]:
        members = enumerate(member.tensors() for member in self if isinstance(member, Network))
        return {f"{n}.{name}": tensor for n, own in members for name, tensor in own.items()}

    def forward(self, rows: Tensor) -> Tensor:
        return torch.stack([member(rows) for member in self]).mean(0)
