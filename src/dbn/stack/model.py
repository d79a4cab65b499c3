"""A Deep Belief Network: an RBM on top of directed layers."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.types import Device

from dbn.compute.noise import Noise
from dbn.rbm.model import RBM
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.settings import LayerShape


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
        return type(self)(tuple(itertools.takewhile(lambda rbm: rbm.exact, self.layers)))

    def copy(self, device: Device = "cpu") -> Self:
        return type(self)(tuple(rbm.copy(device) for rbm in self.layers))

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{depth}.{name}": tensor
            for depth, rbm in enumerate(self.layers)
            for name, tensor in rbm.tensors().items()
        }

    def layouts(self) -> list[Layout]:
        """Of the data, and of every layer above it."""
        return [self.layers[0].visible.layout(), *(rbm.hidden.layout() for rbm in self.layers)]

    def architecture(self) -> str:
        sizes = [self.layers[0].visible.size, *(rbm.hidden.size for rbm in self.layers)]
        return "-".join(map(str, sizes))

    def up(self, rows: Tensor) -> Tensor:
        """The top layer's hidden means."""
        for rbm in self.layers:
            rows = rbm.hidden_mean(rows)
        return rows

    def down(self, hidden: Tensor) -> Tensor:
        for rbm in reversed(self.layers):
            hidden = rbm.visible_mean(hidden)
        return hidden

    def reconstruct(self, rows: Tensor) -> Tensor:
        return self.down(self.up(rows))

    def sample_down(self, top_hidden: Tensor, noise: Noise) -> Tensor:
        """An ancestral pass down from these states, ending in the means of the data units."""
        for rbm in reversed(self.layers[1:]):
            top_hidden = rbm.sample_visible(top_hidden, noise)
        return self.layers[0].visible_mean(top_hidden)

    def features_in_input_space(self) -> Tensor:
        """Each top unit as a linear mix of the inputs, (hidden, inputs); exact for one layer."""
        features = self.layers[-1].weight
        for rbm in reversed(self.layers[:-1]):
            features = features @ rbm.weight
        return features


def layouts(data: Layout, shapes: Iterable[LayerShape]) -> list[Layout]:
    """Of the data and of every layer above it.

    `auto` gives binary units over bounded ones, and rectified units over measurements.
    """
    chain = [data]
    for shape in shapes:
        automatic = "bernoulli" if make_units(chain[-1]).bounded else "rectified"
        chain.append([(automatic if shape.units == "auto" else shape.units, shape.hidden)])
    return chain
