"""The training loop of one RBM."""

import math
from typing import Any, Self

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows, rows_that_fit
from dbn.errors import DivergenceError
from dbn.rbm import health
from dbn.rbm.defaults import resolve
from dbn.rbm.model import RBM, Sides
from dbn.rbm.negative import NegativePhase, make_negative_phase
from dbn.rbm.rule import LearningRule, SharedRule
from dbn.settings import RBMSettings
from dbn.training import schedule
from dbn.training.trainer import EpochRecord, Trainer

_MONITORED_ROWS, _FEWEST_MONITORED = 500, 16
_LARGEST_PARAMETER = 1e4
_UPDATES_BETWEEN_CHECKS = 200  # a check makes a GPU wait


class RBMTrainer(Trainer):
    """Trains `rbm` in place. `name` is what messages call the layer."""

    monitored = True  # if not, an epoch's record is empty

    def __init__(
        self,
        rbm: RBM,
        rows: Rows,
        settings: RBMSettings,
        seed: int,
        compute: Compute,
        validation: Rows | None = None,
        name: str = "The RBM",
    ) -> None:
        super().__init__(settings.epochs, compute)
        self.rbm, self.seed, self.name = rbm, seed, name
        self.rows = rows.to(compute.device)
        monitored = min(_MONITORED_ROWS, max(_FEWEST_MONITORED, rows_that_fit(rbm.hidden.size)))
        self._train_sample = self.rows.spread(monitored).take()
        self._validation_sample = (
            validation.to(compute.device).spread(monitored).take() if validation else None
        )
        self.settings = resolve(
            settings, rbm, self._train_sample, len(rows), compute.ranks.world_size
        )
        self.rate = float(self.settings.learning_rate)
        self.batch_size = int(self.settings.batch_size)
        chains = compute.ranks.each(int(self.settings.chains))
        self.negative, self.rule = self.parts(chains, self._train_sample)

    def parts(self, chains: int, sample: Tensor) -> tuple[NegativePhase, Any]:
        """The negative phase and the learning rule."""
        rbm, rule = self.rbm, SharedRule if self.rbm.coupling.geometry else LearningRule
        negative = make_negative_phase(self.settings, rbm, chains)
        return negative, rule(rbm, self.settings, rbm.visible.mean(rbm.base_bias), self.compute)

    @classmethod
    def afresh(
        cls,
        sides: Sides,
        rows: Rows,
        settings: RBMSettings,
        seed: int,
        compute: Compute,
        validation: Rows | None = None,
        name: str = "The RBM",
    ) -> Self:
        """A trainer for a new RBM with these sides."""
        noise = Noise(seed, "weights", device=compute.device)
        rbm = RBM.initial(Sides(*sides), rows.to(compute.device).mean(), noise)
        return cls(rbm, rows, settings, seed, compute, validation, name)

    def state(self) -> dict[str, Tensor]:
        return self.rbm.tensors() | self.rule.state() | self.negative.state()

    @torch.inference_mode()  # spares each of many small operations autograd's bookkeeping
    def run_epoch(self, epoch: int) -> EpochRecord:
        rows, size = len(self.rows), self.batch_size
        noise = self.noise(self.seed, epoch)
        k = schedule.gibbs_steps(self.settings.k, self.settings.final_k, epoch, self.epochs)
        updates = math.ceil(rows / size)
        batches = self.rows.batches(self.order(self.seed, epoch, rows), size, self.compute.ranks)
        for number, batch in enumerate(batches):
            step = epoch * updates + number
            factor = schedule.rate_factor(self.settings.schedule, step, self.epochs * updates)
            # A short last batch is a noisier gradient, so it takes a shorter step.
            factor *= min(1.0, (rows - number * size) / size)
            if self.settings.resample:
                batch = self.rbm.visible.realise(batch, noise)
            self.update(batch, self.rate * factor, k, noise)
            if (updates - 1 - number) % _UPDATES_BETWEEN_CHECKS == 0:
                self.require_stable(epoch)
        return self.measure(self._train_sample, self._validation_sample) if self.monitored else {}

    def measure(self, train: Tensor, validation: Tensor | None) -> EpochRecord:
        monitor = Noise(self.seed, "monitor", device=self.compute.device)
        return health.measure(self.rbm, train, validation, monitor)

    def update(self, batch: Tensor, rate: float, k: int, noise: Noise) -> Tensor:
        """One step of learning. Returns the model's visible states."""
        rbm = self.rbm.with_products_in(self.compute.dtype)
        visible, field = self.negative.draw(rbm, batch, k, noise)
        self.rule.update(visible, rbm.hidden.mean(field), len(batch), rate)
        return visible[len(batch) :]

    def require_stable(self, epoch: int) -> None:
        largest = torch.stack([tensor.abs().max() for tensor in self.rbm.tensors().values()]).max()
        if not largest < _LARGEST_PARAMETER:
            raise DivergenceError(self.name, epoch + 1, self.rate)
