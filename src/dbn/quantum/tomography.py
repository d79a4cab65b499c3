"""Tomography: fitting a wave function to measurements, by maximum likelihood."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.errors import DivergenceError
from dbn.quantum.sampler import Sampler
from dbn.quantum.settings import Fit
from dbn.quantum.vmc import DOUBLE, Monitor
from dbn.quantum.wave import WaveFunction
from dbn.training.optimiser import AdamW
from dbn.training.schedule import rate_factor
from dbn.training.trainer import EpochRecord, Trainer

BASES = "ZXY"
# <outcome|bit> for each basis. Outcome 0 is the eigenvalue +1.
ROTATIONS = torch.tensor(
    [[[2**0.5, 0], [0, 2**0.5]], [[1, 1], [1, -1]], [[1, -1j], [1, 1j]]], dtype=torch.complex128
) / math.sqrt(2)
_CHAINS = 200
_LEAST_PROBABILITY = 1e-9  # of an outcome, against the configurations in it: they may cancel


@dataclass(frozen=True)
class Measurements:
    """Two (rows, spins) tables of bytes: outcomes as bits, and bases as places in BASES."""

    outcomes: Tensor
    bases: Tensor

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.outcomes[rows], self.bases[rows])

    def possible_at(self, magnetisation: int) -> Tensor:
        """For each row, whether a state with this Σσᶻ can give it."""
        fixed = ((1 - 2 * self.outcomes.long()) * (self.bases == 0)).sum(1)
        return (fixed - magnetisation).abs() <= (self.bases > 0).sum(1)

    def log_likelihood(self, wave: WaveFunction, magnetisation: int | None) -> Tensor:
        """log |<outcome|ψ>|², not normalised. With k spins in X or Y it sums 2^k amplitudes."""
        counts = 2 ** (self.bases > 0).sum(1)
        row = torch.repeat_interleave(counts)
        number = torch.arange(len(row)) - (counts.cumsum(0) - counts)[row]
        bases, outcomes = self.bases[row].long(), self.outcomes[row].long()
        digit = ((bases > 0).cumsum(1) - 1).clamp(min=0)
        bits = torch.where(bases > 0, number[:, None] >> digit & 1, outcomes)
        overlaps = ROTATIONS[bases, outcomes, bits].prod(1)
        if magnetisation is not None:
            inside = (1 - 2 * bits).sum(1) == magnetisation
            row, bits, overlaps = row[inside], bits[inside], overlaps[inside]

        log_psi = wave.log_psi(bits.double())
        sizes, zeros = log_psi.real.detach(), log_psi.new_zeros(len(self))
        largest = zeros.real.scatter_reduce(0, row, sizes, "amax", include_self=False)
        sums = zeros.index_add(0, row, overlaps * (log_psi - largest[row]).exp())
        return 2 * largest + (sums.real**2 + sums.imag**2 + _LEAST_PROBABILITY / counts).log()


class TomographyTrainer(Trainer):
    """Trains `wave` in place. Persistent chains give the gradient of the normaliser."""

    def __init__(
        self,
        wave: WaveFunction,
        measurements: Measurements,
        sampler: Sampler,
        settings: Fit,
        seed: int,
        monitor: Monitor = lambda wave: {},
        name: str = "The wave function",
    ) -> None:
        super().__init__(settings.epochs, DOUBLE)
        self.wave, self.measurements, self.sampler = wave, measurements, sampler
        self.settings, self.seed, self.monitor, self.name = settings, seed, monitor, name
        self.bits = sampler.start(wave, _CHAINS, Noise(seed, "chains"), 1)
        self._learning = replace(wave, parameters=wave.parameters.detach())  # the same memory
        self._optimiser = AdamW(
            [self._learning.parameters], [(slice(None), 1.0)], settings.weight_decay, DOUBLE.ranks
        )

    def state(self) -> dict[str, Tensor]:
        return {"parameters": self.wave.parameters, "bits": self.bits} | self._optimiser.state()

    def run_epoch(self, epoch: int) -> EpochRecord:
        settings, noise, acceptance = self.settings, self.noise(self.seed, epoch), 0.0
        order = torch.from_numpy(self.order(self.seed, epoch, len(self.measurements)))
        batches = order.tensor_split(math.ceil(len(order) / settings.batch_size))
        for step, rows in enumerate(batches, epoch * len(batches)):
            acceptance += self.sampler.sweep(self.wave, self.bits, noise) / len(batches)
            data = self.measurements[rows].log_likelihood(
                self._learning, self.sampler.magnetisation
            )
            loss = 2 * self._learning.log_psi(self.bits).real.mean() - data.mean()
            if not loss.isfinite():
                raise DivergenceError(self.name, epoch + 1, settings.learning_rate)
            factor = rate_factor(settings.schedule, step, self.epochs * len(batches))
            self._optimiser.descend(loss, settings.learning_rate * factor)
        return self.monitor(self.wave) | {"acceptance": acceptance}
