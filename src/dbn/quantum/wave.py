"""The wave function ψ(s) = ±√p(s) · exp(iφ(s)). p is an RBM, and 2φ is the log of a second one."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from dbn.compute.noise import Noise
from dbn.rbm.couplings.dense import DENSE
from dbn.rbm.model import RBM
from dbn.rbm.units.bernoulli import Bernoulli

_INITIAL_SCALE = 0.7  # zero weights are a saddle, which tomography is slow to leave
CACHED = 40_000  # numbers that a processor's cache holds several arrays of


@dataclass(frozen=True)
class WaveFunction:
    """log p(s) = a·s + Σ log cosh(b + w·s) over hidden units, in spins s = ±1.

    Each filter (w, b) gives a hidden unit for each row of `translations`. `parameters` has a row
    for the amplitude and perhaps one for the phase, each with all w, then b, then a. Each down
    spin in `sign_rule` changes the sign.
    """

    parameters: Tensor
    translations: Tensor
    sign_rule: list[int]

    @classmethod
    def random(
        cls, hidden: int, phase: bool, translations: Tensor, sign_rule: list[int], noise: Noise
    ) -> Self:
        """`hidden` is rounded up to whole filters. No bias: it would favour up or down."""
        copies, spins = translations.shape
        filters, scale = math.ceil(hidden / copies), _INITIAL_SCALE / math.sqrt(max(spins, hidden))
        weights = scale * noise.normal((1 + phase, filters * spins)).double()
        return cls(pad(weights, (0, filters + spins)), translations, sign_rule)

    @property
    def spins(self) -> int:
        return self.translations.shape[1]

    @property
    def filters(self) -> int:
        return (self.parameters.shape[1] - self.spins) // (self.spins + 1)

    @property
    def hidden(self) -> int:
        return self.filters * len(self.translations)

    @property
    def has_phase(self) -> bool:
        return len(self.parameters) > 1

    @property
    def is_trained(self) -> bool:
        """Only training gives it biases."""
        return bool(self.parameters[:, self.filters * self.spins :].any())

    def rbms(self) -> list[RBM]:
        """The amplitude's and the phase's, over bits."""
        visible, hidden = Bernoulli(self.spins), Bernoulli(self.hidden)
        back, rbms = self.translations.argsort(1), []
        for part in self.parameters:
            w, b, a = part.split([self.filters * self.spins, self.filters, self.spins])
            w = w.view(self.filters, self.spins)[:, back].flatten(0, 1)
            # s = 1 - 2v, and log 2cosh(x) = softplus(2x) - x.
            hidden_bias = 2 * (b.repeat_interleave(len(back)) + w.sum(1))
            visible_bias = 2 * (w.sum(0) - a[back].mean(0))
            rbms.append(
                RBM(DENSE, visible, hidden, -4 * w, visible_bias, hidden_bias, visible_bias)
            )
        return rbms

    def log_psi(self, bits: Tensor) -> Tensor:
        """Complex, and not normalised."""
        pieces = bits.split(max(1, CACHED // self.hidden))
        amplitude, *phase = (-torch.cat(list(map(x.free_energy, pieces))) / 2 for x in self.rbms())
        return torch.complex(amplitude, sum(phase, math.pi * bits[:, self.sign_rule].sum(1)))

    def log_derivatives(self, bits: Tensor) -> Tensor:
        """Those of log|ψ| and of φ by their own parameters, as (1 or 2, rows, parameters)."""
        places = self.translations.flatten().expand(len(bits), -1)
        seen, parts = (0.5 - bits).gather(1, places).view(len(bits), -1, self.spins), []
        for rbm in self.rbms():
            slopes = (2 * rbm.hidden_mean(bits) - 1).view(len(bits), self.filters, -1)
            by_weight = (slopes @ seen).flatten(1)
            parts.append(torch.cat([by_weight, slopes.sum(2) / 2, seen.mean(1)], 1))
        return torch.stack(parts)


class Ratios:
    """p(s')/p(s) for an RBM, where s' is s with a few spins flipped, without exp or log.

    It is the product of 1 - h + h·exp(change of field) over the hidden units' means h. The visible
    bias counts as one more unit, which is always on.
    """

    def __init__(self, rbm: RBM) -> None:
        self.rbm = rbm
        change = torch.cat([rbm.weight, rbm.visible_bias[None]]).T
        self._table = torch.cat([change, -change, 0 * change[:1]]).exp()
        self._one = change.new_ones(())

    def means(self, bits: Tensor) -> Tensor:
        return pad(self.rbm.hidden_mean(bits), (0, 1), value=1.0)

    def factors(self, sites: Tensor, before: Tensor) -> Tensor:
        """exp(change of field) as `sites` flip from the bits `before`. A site of -1 is none."""
        spins = self.rbm.visible.size
        first, *others = torch.where(sites < 0, 2 * spins, sites + spins * before.long()).T
        factors = self._table.index_select(0, first)
        for other in others:
            factors *= self._table.index_select(0, other)
        return factors

    def by_unit(self, means: Tensor, factors: Tensor) -> Tensor:
        return torch.lerp(self._one, factors, means)

    def of(self, bits: Tensor, rows: Tensor, sites: Tensor) -> Tensor:
        """For each of these rows of `bits`, with its own row of `sites`."""
        means, size = self.means(bits), max(1, CACHED // self.rbm.hidden.size)
        pieces = (x.split(size) for x in (rows, sites, bits[rows[:, None], sites]))
        return torch.cat(
            [
                self.by_unit(means.index_select(0, own), self.factors(*flip)).prod(1)
                for own, *flip in zip(*pieces, strict=True)
            ]
        )
