"""Unit types. Each is an exponential family in its *field*, the bias plus the weighted input:

    p(x | field) = exp(field·x - energy(x) - log_normaliser(field))

Tensors are (rows, size); `energy` and `log_normaliser` give one number a row.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dbn.compute.noise import Noise
from dbn.settings import UnitKind

Layout = Sequence[tuple[UnitKind, int]]

_RAREST = 1e-3


class Units(ABC):
    kind: ClassVar[UnitKind]
    exact = True  # the sampler matches the energy, so likelihoods are defined
    bounded = True  # states are 0 or 1

    def __init__(self, size: int) -> None:
        self.size = size

    @abstractmethod
    def mean(self, field: Tensor) -> Tensor: ...

    @abstractmethod
    def log_normaliser(self, field: Tensor) -> Tensor: ...

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return self.realise(self.mean(field), noise)

    def energy(self, states: Tensor) -> Tensor:
        return states.new_zeros(len(states))

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        """Legal states for data rows: probabilities are sampled, measurements are kept."""
        return values

    def field_for(self, mean: Tensor) -> Tensor:
        """The field under which the units have this mean."""
        return mean.clone()

    def gain(self, field: Tensor) -> Tensor:
        """The factor by which the units' own parameters scale each entry of the field."""
        return torch.ones_like(field)

    def learn(self, excess: Tensor, rate: float) -> None:  # noqa: B027
        """Move the units' own parameters, given each unit's ⟨x²⟩data - ⟨x²⟩model."""

    def parameters(self) -> list[Tensor]:
        return []

    def layout(self) -> Layout:
        return [(self.kind, self.size)]

    def log_probability(self, states: Tensor, field: Tensor) -> Tensor:
        return (field * states).sum(-1) - self.energy(states) - self.log_normaliser(field)


class Bernoulli(Units):
    kind = "bernoulli"

    def mean(self, field: Tensor) -> Tensor:
        return field.sigmoid()

    def log_normaliser(self, field: Tensor) -> Tensor:
        # Softplus, by operations that a CPU runs several times faster than torch's own.
        return (field.maximum(field.new_zeros(())) - field.abs().sigmoid().log()).sum(-1)

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        return noise.coins(values)

    def field_for(self, mean: Tensor) -> Tensor:
        return mean.logit(eps=_RAREST)


class Softmax(Units):
    """Exactly one of the units is on."""

    kind = "softmax"

    def mean(self, field: Tensor) -> Tensor:
        return field.softmax(-1)

    def log_normaliser(self, field: Tensor) -> Tensor:
        return field.logsumexp(-1)

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        chosen = (values.cumsum(-1) <= noise.uniform((len(values), 1))).sum(-1)
        return one_hot(chosen.clamp_(max=self.size - 1), self.size).to(values.dtype)

    def field_for(self, mean: Tensor) -> Tensor:
        return mean.clamp(min=_RAREST / self.size).log()


class Gaussian(Units):
    """The variance is 1 unless it is learned, and then stays within `VARIANCE_RANGE`."""

    kind = "gaussian"
    bounded = False
    VARIANCE_RANGE = (0.01, 2.0)

    def __init__(self, size: int, device: torch.device | None = None) -> None:
        super().__init__(size)
        self.variance = torch.ones(size, device=device)

    def mean(self, field: Tensor) -> Tensor:
        return self.variance.to(field.dtype) * field

    def log_normaliser(self, field: Tensor) -> Tensor:
        return (self.variance * field.square() + (2 * math.pi * self.variance).log()).sum(-1) / 2

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return self.mean(field).addcmul_(noise.normal(field.shape), self.variance.sqrt())

    def energy(self, states: Tensor) -> Tensor:
        return (states.square() / self.variance).sum(-1) / 2

    def field_for(self, mean: Tensor) -> Tensor:
        return mean / self.variance

    def gain(self, field: Tensor) -> Tensor:
        return self.variance.expand_as(field)

    def learn(self, excess: Tensor, rate: float) -> None:
        by_log_variance = excess / (2 * self.variance)
        step = rate * by_log_variance.clamp(-1, 1)
        self.variance.mul_(step.exp()).clamp_(*self.VARIANCE_RANGE)

    def parameters(self) -> list[Tensor]:
        return [self.variance]


class Rectified(Units):
    """Noisy rectified units (Nair and Hinton, 2010).

    Their sampler is an approximation that matches no energy, so they have no likelihood. The
    mean, energy and normaliser are those of the most probable state, max(0, field).
    """

    kind = "rectified"
    exact = False
    bounded = False

    def mean(self, field: Tensor) -> Tensor:
        return field.relu()

    def log_normaliser(self, field: Tensor) -> Tensor:
        return field.relu().square().sum(-1) / 2

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return field.addcmul(noise.normal(field.shape), field.sigmoid().sqrt_()).relu_()

    def energy(self, states: Tensor) -> Tensor:
        return states.square().sum(-1) / 2


class Blocks(Units):
    """Several kinds of unit side by side, as for a table of numbers, flags and categories."""

    def __init__(self, blocks: Sequence[Units]) -> None:
        super().__init__(sum(block.size for block in blocks))
        self.blocks = blocks
        self.exact = all(block.exact for block in blocks)
        self.bounded = all(block.bounded for block in blocks)

    def mean(self, field: Tensor) -> Tensor:
        return torch.cat(self._each(field, lambda block, part: block.mean(part)), -1)

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return torch.cat(self._each(field, lambda block, part: block.sample(part, noise)), -1)

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        return torch.cat(self._each(values, lambda block, part: block.realise(part, noise)), -1)

    def field_for(self, mean: Tensor) -> Tensor:
        return torch.cat(self._each(mean, lambda block, part: block.field_for(part)), -1)

    def gain(self, field: Tensor) -> Tensor:
        return torch.cat(self._each(field, lambda block, part: block.gain(part)), -1)

    def log_normaliser(self, field: Tensor) -> Tensor:
        return torch.stack(self._each(field, lambda block, part: block.log_normaliser(part))).sum(0)

    def energy(self, states: Tensor) -> Tensor:
        return torch.stack(self._each(states, lambda block, part: block.energy(part))).sum(0)

    def learn(self, excess: Tensor, rate: float) -> None:
        for block, part in zip(self.blocks, self._split(excess), strict=True):
            block.learn(part, rate)

    def parameters(self) -> list[Tensor]:
        return [tensor for block in self.blocks for tensor in block.parameters()]

    def layout(self) -> Layout:
        return [entry for block in self.blocks for entry in block.layout()]

    def _split(self, values: Tensor) -> tuple[Tensor, ...]:
        return tuple(values.split([block.size for block in self.blocks], -1))

    def _each(self, values: Tensor, apply: Callable[[Units, Tensor], Tensor]) -> list[Tensor]:
        return [apply(*pair) for pair in zip(self.blocks, self._split(values), strict=True)]


def make_units(layout: Layout, device: torch.device | None = None) -> Units:
    makers: dict[UnitKind, Callable[[int], Units]] = {
        "bernoulli": Bernoulli,
        "softmax": Softmax,
        "gaussian": lambda size: Gaussian(size, device),
        "rectified": Rectified,
    }
    blocks = [makers[kind](size) for kind, size in layout]
    return blocks[0] if len(blocks) == 1 else Blocks(blocks)
