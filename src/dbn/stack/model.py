"""A Deep Belief Network: an RBM on top of directed layers."""

import itertools
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.types import Device

from dbn.compute.noise import Noise
from dbn.compute.rows import in_pieces
from dbn.rbm.model import RBM, Sides
from dbn.stack.blueprint import architecture


@dataclass(frozen=True)
class Stack:
    """RBMs from the data upwards. An empty stack passes rows through."""

    layers: tuple[RBM, ...] = ()

    def __len__(self) -> int:
        return len(self.layers)

    def plus(self, rbm: RBM) -> Self:
        return type(self)((*self.layers, rbm))

    def lowest(self, depth: int) -> Self:
        return type(self)(self.layers[:depth])

    def exact_part(self) -> Self:
        """The lowest layers, as far as they form a proper distribution."""
        return type(self)(tuple(itertools.takewhile(lambda rbm: rbm.exact, self.unpooled())))

    def unpooled(self) -> list[RBM]:
        """The lowest layers, as far as each one's visible units are the hidden units below."""
        pairs = itertools.pairwise(self.layers)
        joined = itertools.takewhile(lambda x: x[0].hidden.size == x[1].visible.size, pairs)
        return [*self.layers[:1], *(upper for _, upper in joined)]

    def copy(self, device: Device = "cpu") -> Self:
        return type(self)(tuple(rbm.copy(device) for rbm in self.layers))

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{depth}.{name}": tensor
            for depth, rbm in enumerate(self.layers)
            for name, tensor in rbm.tensors().items()
        }

    def blueprint(self) -> list[Sides]:
        return [rbm.sides for rbm in self.layers]

    def architecture(self) -> str:
        return architecture(self.blueprint())

    def up(self, rows: Tensor) -> Tensor:
        """The top layer's output."""
        for rbm in self.layers:
            rows = rbm.output(rows)
        return rows

    def down(self, hidden: Tensor) -> Tensor:
        for rbm in reversed(self.layers):
            hidden = rbm.visible_mean(hidden)
        return hidden

    def reconstruct(self, rows: Tensor) -> Tensor:
        """Up and down again. Pooling windows remember which of their units were active."""
        if not self.layers:
            return rows
        first, rest = self.layers[0], type(self)(self.layers[1:])

        def rebuilt(visible: Tensor) -> Tensor:
            output = rest.reconstruct(first.hidden.output(field := first.hidden_field(visible)))
            return first.visible_mean(first.hidden.unpooled(output, field))

        return in_pieces(rebuilt, rows, first.hidden.size)

    def sample_down(self, top_hidden: Tensor, noise: Noise) -> Tensor:
        """An ancestral pass down from these states, ending in the means of the data units."""
        for rbm in reversed(self.layers[1:]):
            top_hidden = rbm.sample_visible(top_hidden, noise)
        return self.layers[0].visible_mean(top_hidden)

    def features_in_input_space(self, count: int = 64) -> Tensor:
        """The first top units or filters as linear mixes of the inputs; exact for one layer."""
        features = self.layers[-1].coupling.features(self.layers[-1].weight)[:count]
        for rbm in reversed(self.layers[:-1]):
            evenly = rbm.hidden.unpooled(features, torch.ones(len(features), rbm.hidden.size))
            features = rbm.coupling.down(evenly, rbm.weight)
        return features
