"""The feed-forward net, and the three ways to start it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import linear

from dbn.compute.devices import require_room
from dbn.compute.noise import Noise
from dbn.rbm.units import Layout, Units, make_units
from dbn.stack.model import Stack


@dataclass(frozen=True)
class Dense:
    """An affine map whose activation is the mean of `units`; None leaves it linear."""

    weight: Tensor
    bias: Tensor
    units: Units | None
    pretrained: bool = False

    @classmethod
    def random(cls, inputs: int, outputs: int, units: Units | None, noise: Noise) -> Self:
        """He's weights for rectified units, Glorot's for the rest."""
        require_room(inputs, outputs)
        rectified = units is not None and units.layout()[0][0] == "rectified"
        bound = math.sqrt(6 / (inputs if rectified else inputs + outputs))
        weight = (2 * noise.uniform((outputs, inputs)) - 1) * bound
        return cls(weight, weight.new_zeros(outputs), units)

    def copy(self, device: torch.device) -> Self:
        units = self.units and make_units(self.units.layout(), device)
        weight, bias = (
            tensor.detach().to(device, copy=True).contiguous()
            for tensor in (self.weight, self.bias)
        )
        return type(self)(weight, bias, units, self.pretrained)

    def field(self, rows: Tensor) -> Tensor:
        """In the precision of `rows`."""
        return linear(rows, self.weight.to(rows.dtype), self.bias.to(rows.dtype))

    def __call__(self, rows: Tensor) -> Tensor:
        return self.field(rows) if self.units is None else self.units.mean(self.field(rows))


@dataclass(frozen=True)
class Network:
    """`body` mirrors the stack; `head` is the task's output layer, or a whole decoder."""

    body: tuple[Dense, ...]
    head: tuple[Dense, ...]

    @property
    def layers(self) -> tuple[Dense, ...]:
        return self.body + self.head

    def copy(self, device: torch.device) -> Self:
        body, head = (
            tuple(layer.copy(device) for layer in part) for part in (self.body, self.head)
        )
        return type(self)(body, head)

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{depth}.{name}": getattr(layer, name)
            for depth, layer in enumerate(self.layers)
            for name in ("weight", "bias")
        }

    def parameter_count(self) -> int:
        return sum(tensor.numel() for tensor in self.tensors().values())

    def __call__(self, rows: Tensor) -> Tensor:
        return self.features(rows, len(self.layers))

    def features(self, rows: Tensor, depth: int) -> Tensor:
        for layer in self.layers[:depth]:
            rows = layer(rows)
        return rows

    def code(self, rows: Tensor) -> Tensor:
        """The top of the body before its activation: an autoencoder's linear code."""
        return self.body[-1].field(self.features(rows, len(self.body) - 1))

    def with_dropout(self, rows: Tensor, rate: float, noise: Noise) -> Tensor:
        """The output when hidden units drop out."""
        for layer in self.layers[:-1]:
            rows = noise.drop_out(layer(rows), rate)
        return self.layers[-1](rows)


def pretrained_body(stack: Stack) -> tuple[Dense, ...]:
    return tuple(
        Dense(rbm.weight, rbm.hidden_bias, rbm.hidden, pretrained=True) for rbm in stack.layers
    )


def pretrained_decoder(stack: Stack) -> tuple[Dense, ...]:
    """The stack unrolled downwards. The last layer gives the field of the data units."""
    decoder = []
    for depth, rbm in reversed(list(enumerate(stack.layers))):
        # A learned variance scales the mean; the net's Gaussian units have none, so fold it in.
        gain = rbm.visible.gain(rbm.visible_bias)
        weight, bias = gain[:, None] * rbm.weight.T, gain * rbm.visible_bias
        units = make_units(rbm.visible.layout()) if depth else None
        decoder.append(Dense(weight, bias, units, pretrained=True))
    return tuple(decoder)


def random_layers(inputs: int, layouts: Sequence[Layout], noise: Noise) -> tuple[Dense, ...]:
    layers = []
    for layout in layouts:
        units = make_units(layout)
        layers.append(Dense.random(inputs, units.size, units, noise))
        inputs = units.size
    return tuple(layers)
