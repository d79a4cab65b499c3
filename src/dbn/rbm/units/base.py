"""What a unit type is."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dbn.compute.noise import Noise
from dbn.errors import DBNError

Layout = Sequence[tuple[str, int]]

RAREST = 1e-3  # no unit starts out rarer than this


class Units(nn.Module, ABC):
    """`size` units, as an exponential family in their *field*, the bias plus the weighted input:

        p(x | field) = exp(field·x - energy(x) - log_normaliser(field))

    Tensors are (rows, size); `energy` and `log_normaliser` give one number a row. Fixed parameters
    are keywords of the constructor. Learned ones are buffers, which are stored with the model.
    """

    kind: str  # as params.yaml names the type
    exact = True  # the sampler matches the energy, so likelihoods are defined
    bounded = True
    binary = False  # the units are independent bits
    counts = False  # a row counts any number of draws, as of words
    rectifies = False  # random weights into them take He's scale, not Glorot's
    linear = False  # a net of ReLUs keeps them
    onnx: str | None = None  # the operator that gives the mean
    pooled_as: str | None = None  # the type that pools maps of these

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    @abstractmethod
    def mean(self, field: Tensor) -> Tensor: ...

    @abstractmethod
    def log_normaliser(self, field: Tensor) -> Tensor: ...

    @abstractmethod
    def sample(self, field: Tensor, noise: Noise) -> Tensor: ...

    def energy(self, states: Tensor) -> Tensor:
        return states.new_zeros(len(states))

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        """Legal states for data rows: probabilities are sampled, measurements are kept."""
        return values

    def around(self, mean: Tensor, noise: Noise) -> Tensor:
        """States drawn with this mean."""
        return self.sample(self.field_for(mean), noise)

    def field_for(self, mean: Tensor) -> Tensor:
        """The field under which the units have this mean; it starts the visible biases."""
        return mean.clone()

    def gain(self, field: Tensor) -> Tensor:
        """The factor by which learned parameters scale each entry of the field."""
        return torch.ones_like(field)

    def statistic(self, states: Tensor) -> Tensor:
        """What `learn` needs to know of each visible state."""
        return states

    def learn(self, excess: Tensor, rate: float) -> None:
        """Move the buffers, given each unit's ⟨statistic⟩data - ⟨statistic⟩model."""

    def output(self, field: Tensor) -> Tensor:
        """What the layer above sees: the mean, unless the units pool."""
        return self.mean(field)

    def output_layout(self) -> Layout:
        return self.layout()

    def unpooled(self, output: Tensor, field: Tensor) -> Tensor:
        """States with this output, spread within each pooling window as the field has them."""
        return output

    def activation(self) -> nn.Module:
        """The output, as a layer of a feed-forward net."""
        return copy.deepcopy(self)

    def forward(self, field: Tensor) -> Tensor:
        return self.output(field)

    def export(self, graph: Any, field: str) -> str:
        """Add the output to an ONNX graph."""
        if not self.onnx:
            raise DBNError(f"The units {self.kind} have no ONNX form. Give their class an `onnx`.")
        return str(graph(self.onnx, field))

    def as_rectified(self) -> str:
        """The type that takes their place in a net of ReLUs."""
        return self.kind if self.linear else "rectified"

    def layout(self) -> Layout:
        return [(self.kind, self.size)]

    def log_probability(self, states: Tensor, field: Tensor) -> Tensor:
        return (field * states).sum(-1) - self.energy(states) - self.log_normaliser(field)

    @classmethod
    def merged(cls, neighbours: list["Units"]) -> list["Units"]:
        """Blocks of this type that stand side by side, as fewer blocks if that is faster."""
        return neighbours
