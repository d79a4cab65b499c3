"""The restricted Boltzmann machine: E(v, h) = energy(v) + energy(h) - b·v - c·h - h·Wv."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.types import Device

from dbn.compute.noise import Noise
from dbn.compute.rows import in_pieces
from dbn.rbm.couplings import Coupling
from dbn.rbm.couplings.dense import DENSE
from dbn.rbm.units.base import Layout, Units
from dbn.rbm.units.layout import make_units

_INITIAL_WEIGHT_SCALE = 0.01


class Sides(NamedTuple):
    """An RBM without its weights."""

    visible: Layout
    hidden: Layout
    coupling: Coupling = DENSE

    @property
    def passes_up(self) -> tuple[Layout, tuple[int, ...] | None]:
        """The next layer's visible units, and the shape of their maps if they have one."""
        geometry = self.coupling.geometry
        return make_units(self.hidden).output_layout(), geometry.pooled if geometry else None

    def zeros(self, device: Device = "cpu") -> "RBM":
        return RBM.zeros(self.visible, self.hidden, device, self.coupling)


@dataclass(frozen=True)
class RBM:
    """Visible states are (rows, visible), and hidden states (rows, hidden).

    `base_bias` is the visible bias of independent units with the data's means. It is no part of
    the distribution: annealing and tempering start from it.
    """

    coupling: Coupling
    visible: Units
    hidden: Units
    weight: Tensor
    visible_bias: Tensor
    hidden_bias: Tensor
    base_bias: Tensor

    @classmethod
    def zeros(
        cls, visible: Layout, hidden: Layout, device: Device = "cpu", coupling: Coupling = DENSE
    ) -> Self:
        below, above = make_units(visible).to(device), make_units(hidden).to(device)
        weight = coupling.zeros(below.size, above.size).to(device)
        biases = (weight.new_zeros(side.size) for side in (below, above, below))
        return cls(coupling, below, above, weight, *biases)

    @classmethod
    def initial(cls, sides: Sides, data_mean: Tensor, noise: Noise) -> Self:
        """Small random weights, and visible biases that already explain the data's means."""
        rbm = cls.zeros(sides.visible, sides.hidden, noise.device, coupling := sides.coupling)
        scale, data_mean = _INITIAL_WEIGHT_SCALE, coupling.tied(data_mean, hidden=False)
        if rbm.hidden.bounded:
            # Zero weights are a saddle, which a small RBM is slow to leave.
            scale = min(0.3, max(scale, 5 / rbm.weight.numel() ** 0.5))
        rbm.weight.add_(noise.normal(rbm.weight.shape), alpha=scale)
        rbm.base_bias.copy_(rbm.visible.field_for(data_mean))
        rbm.visible_bias.copy_(rbm.base_bias)
        rbm.hidden_bias.sub_(coupling.tied(coupling.up(data_mean, rbm.weight), hidden=True))
        return rbm

    @property
    def sides(self) -> Sides:
        return Sides(self.visible.layout(), self.hidden.layout(), self.coupling)

    @property
    def exact(self) -> bool:
        """Whether this is a normalisable distribution that the samplers draw from.

        With unbounded units on both sides, large weights make the integral diverge.
        """
        one_side_bounded = self.visible.bounded or self.hidden.bounded
        return self.visible.exact and self.hidden.exact and one_side_bounded

    def tensors(self) -> dict[str, Tensor]:
        names = "weight", "visible_bias", "hidden_bias", "base_bias"
        learned = enumerate(self.visible.state_dict(keep_vars=True).items())
        own = {f"{name.rpartition('.')[2]}{n}": tensor for n, (name, tensor) in learned}
        return {name: getattr(self, name) for name in names} | own

    def copy(self, device: Device = "cpu") -> Self:
        twin = self.zeros(self.visible.layout(), self.hidden.layout(), device, self.coupling)
        for name, tensor in self.tensors().items():
            twin.tensors()[name].copy_(tensor)
        return twin

    def with_products_in(self, dtype: torch.dtype) -> Self:
        """The same biases and units, with the weights rounded to `dtype`."""
        return replace(self, weight=self.weight.to(dtype))

    def double(self) -> Self:
        tensors = self.weight, self.visible_bias, self.hidden_bias, self.base_bias
        return type(self)(self.coupling, self.visible, self.hidden, *map(Tensor.double, tensors))

    def transposed(self) -> Self:
        """The same distribution with the two sides swapped."""
        coupling, weight = self.coupling.transposed(self.weight)
        biases = self.hidden_bias, self.visible_bias, self.hidden_bias
        return type(self)(coupling, self.hidden, self.visible, weight, *biases)

    def hidden_field(self, visible: Tensor) -> Tensor:
        return _plus(self.coupling.up(visible, self.weight), self.hidden_bias)

    def visible_field(self, hidden: Tensor) -> Tensor:
        return _plus(self.coupling.down(hidden, self.weight), self.visible_bias)

    def hidden_mean(self, visible: Tensor) -> Tensor:
        return self.hidden.mean(self.hidden_field(visible))

    def output(self, visible: Tensor) -> Tensor:
        """What the layer above sees: the hidden means, pooled if the units pool."""
        return in_pieces(
            lambda v: self.hidden.output(self.hidden_field(v)), visible, self.hidden.size
        )

    def visible_mean(self, hidden: Tensor) -> Tensor:
        return self.visible.mean(self.visible_field(hidden))

    def sample_hidden(self, visible: Tensor, noise: Noise) -> Tensor:
        return self.hidden.sample(self.hidden_field(visible), noise)

    def sample_visible(self, hidden: Tensor, noise: Noise) -> Tensor:
        return self.visible.sample(self.visible_field(hidden), noise)

    def gibbs(self, visible: Tensor, noise: Noise, steps: int = 1) -> Tensor:
        for _ in range(steps):
            visible = self.sample_visible(self.sample_hidden(visible, noise), noise)
        return visible

    def tempered_step(self, field: Tensor, beta: Tensor, noise: Noise) -> Tensor:
        """One Gibbs step at inverse temperature β, from states with this hidden field.

        At β the weights and the hidden bias are multiplied by β, and the visible bias is that
        far from `base_bias`: 0 is independent units, 1 is the model.
        """
        hidden = self.hidden.sample(beta * field, noise)
        return self.visible.sample(self.base_bias.lerp(self.visible_field(hidden), beta), noise)

    def tempered_score(self, visible: Tensor, field: Tensor, beta: Tensor) -> Tensor:
        """The terms of the unnormalised log p(v) that depend on β."""
        shift = visible @ (self.visible_bias - self.base_bias)
        return beta.flatten() * shift + self.hidden.log_normaliser(beta * field)

    def reconstruct(self, visible: Tensor) -> Tensor:
        return self.visible_mean(self.hidden_mean(visible))

    def energy(self, visible: Tensor, hidden: Tensor) -> Tensor:
        joint = (hidden * self.hidden_field(visible)).sum(-1)
        return self._visible_energy(visible) + self.hidden.energy(hidden) - joint

    def free_energy(self, visible: Tensor, field: Tensor | None = None) -> Tensor:
        """F(v), where p(v) = exp(-F(v)) / Z. Give the hidden field if it is at hand."""
        field = self.hidden_field(visible) if field is None else field
        return self._visible_energy(visible) - self.hidden.log_normaliser(field)

    def _visible_energy(self, visible: Tensor) -> Tensor:
        return self.visible.energy(visible) - visible @ self.visible_bias


def _plus(product: Tensor, bias: Tensor) -> Tensor:
    return product.to(bias.dtype).add_(bias)
