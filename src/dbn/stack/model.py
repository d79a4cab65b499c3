"""A Deep Belief Network: an RBM on top of directed layers."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.rbm.model import RBM
from dbn.rbm.trainer import RBMTrainer
from dbn.rbm.units import Layout, make_units
from dbn.settings import LayerShape, RBMSettings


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

    def to(self, device: torch.device) -> Self:
        return type(self)(tuple(rbm.copy(device) for rbm in self.layers))

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{depth}.{name}": tensor
            for depth, rbm in enumerate(self.layers)
            for name, tensor in rbm.tensors().items()
        }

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


def hidden_layout(visible: Layout, shape: LayerShape) -> Layout:
    """`auto` gives binary units over binary data, and rectified units over measurements."""
    if shape.units != "auto":
        return [(shape.units, shape.hidden)]
    return [("bernoulli" if make_units(visible).bounded else "rectified", shape.hidden)]


def layouts(data: Layout, shapes: Sequence[LayerShape]) -> list[Layout]:
    """The layout of the data and of every layer above it."""
    chain = [data]
    for shape in shapes:
        chain.append(hidden_layout(chain[-1], shape))
    return chain


def train_greedily(
    rows: Rows,
    data: Layout,
    shapes: Sequence[LayerShape],
    settings: RBMSettings,
    seed: int,
    compute: Compute,
) -> Stack:
    """Each layer learns the hidden means of those below, which are computed batch by batch."""
    stack, chain = Stack(), layouts(data, shapes)
    for depth in range(len(shapes)):
        trainer = RBMTrainer.afresh(
            (chain[depth], chain[depth + 1]),
            rows.then(stack.up),
            settings,
            layer_seed(seed, depth),
            compute,
            name=f"Layer {depth + 1}",
        )
        trainer.monitored = False
        trainer.finish()
        stack = stack.plus(trainer.rbm.copy(torch.device("cpu")))
    return stack


def layer_seed(seed: int, depth: int) -> int:
    return int(Noise(seed, "layer", depth).host.integers(2**63))
