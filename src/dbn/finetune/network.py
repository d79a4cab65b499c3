"""The feed-forward net."""

import copy
import math
from collections.abc import Iterable
from typing import Self

import torch
from torch import Tensor, nn
from torch.types import Device

from dbn.compute.noise import Noise
from dbn.rbm.couplings.dense import DENSE
from dbn.rbm.model import RBM
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.stack.model import Stack


class Layer(nn.Sequential):
    """A coupling's module, then the mean of the units in `layout`; without one it is linear."""

    def __init__(self, coupled: nn.Module, layout: Layout | None, pretrained: bool = False) -> None:
        super().__init__(coupled, make_units(layout).activation() if layout else nn.Identity())
        self.layout, self.pretrained = layout, pretrained

    @classmethod
    def of(cls, rbm: RBM) -> Self:
        """The RBM's upward pass."""
        return cls(rbm.coupling.module(rbm.weight, rbm.hidden_bias), rbm.hidden.layout(), True)

    @classmethod
    def random(cls, inputs: int, outputs: int, layout: Layout | None, noise: Noise) -> Self:
        """He's weights for rectified units, Glorot's for the rest."""
        weight = DENSE.zeros(inputs, outputs)
        fan = inputs if layout and make_units(layout).rectifies else inputs + outputs
        weight += (2 * noise.uniform(weight.shape) - 1) * math.sqrt(6 / fan)
        return cls(DENSE.module(weight, weight.new_zeros(outputs)), layout)


def random_layers(layouts: list[Layout], noise: Noise) -> list[Layer]:
    """From the first of these layouts to the last."""
    sizes = [make_units(layout).size for layout in layouts]
    return [Layer.random(sizes[n - 1], sizes[n], layouts[n], noise) for n in range(1, len(sizes))]


def decoder(layouts: list[Layout], stack: Stack | None, noise: Noise) -> list[Layer]:
    """From the last of these layouts to the field of the first: a stack unrolled, or random."""
    if stack is None:
        data, first = (make_units(layout).size for layout in layouts[:2])
        return [*random_layers(layouts[:0:-1], noise), Layer.random(first, data, None, noise)]
    layers = []
    for depth, rbm in reversed(list(enumerate(stack.layers))):
        # A learned variance scales the mean; the net's Gaussian units have none, so fold it in.
        gain, down = rbm.visible.gain(rbm.visible_bias), rbm.transposed()
        module = down.coupling.module(gain[:, None] * down.weight, gain * rbm.visible_bias)
        layers.append(Layer(module, layouts[depth] if depth else None, pretrained=True))
    return layers


class Network(nn.Module):
    """`body` mirrors the stack; `head` is the task's output layer, or a whole decoder."""

    def __init__(self, body: Iterable[Layer], head: Iterable[Layer]) -> None:
        super().__init__()
        self.body, self.head = nn.Sequential(*body), nn.Sequential(*head)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in (*self.body, *self.head) if isinstance(layer, Layer)]

    def copy(self, device: Device = "cpu") -> Self:
        return copy.deepcopy(self).to(device).requires_grad_(False)

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{depth}.{name}": tensor
            for depth, layer in enumerate(self.layers)
            for name, tensor in layer[0].named_parameters()
        }

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.body(rows))

    def features(self, rows: Tensor, depth: int) -> Tensor:
        return self.body[:depth](rows)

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
