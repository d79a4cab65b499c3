"""The training loop of one RBM."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows, rows_that_fit
from dbn.errors import DivergenceError
from dbn.rbm import health
from dbn.rbm.captured import CAPTURABLE_UNITS, CapturedUpdate
from dbn.rbm.defaults import resolve
from dbn.rbm.model import RBM, Sides
from dbn.rbm.negative import NegativePhase, make_negative_phase
from dbn.rbm.rule import LearningRule, SharedRule
from dbn.settings import RBMSettings
from dbn.training import schedule
from dbn.training.trainer import EpochRecord, Trainer

_SAMPLED_ROWS, _FEWEST_SAMPLED, _MONITORED_ROWS = 500, 16, 200
_LARGEST_PARAMETER = 1e4
_UPDATES_BETWEEN_CHECKS = 200  # a check makes a GPU wait
_CELLS_AT_ONCE = 2_000_000
_DENSE, _LARGE_BATCH = 0.5, 500  # a share of non-zeros, and rows

Update = Callable[[Tensor, Sequence[float], int, Noise], Tensor]


class RBMTrainer(Trainer):
    """Trains `rbm` in place. `name` is what messages call the layer."""

    monitored = True  # if not, an epoch's record is empty
    fuses_batches = True  # not for an `update` that must see each one
    rounds_weights = True  # to the precision of the products
    _captured: CapturedUpdate | None = None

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
        self.rows = rows.kept_on(compute.device)
        sampled = min(_SAMPLED_ROWS, max(_FEWEST_SAMPLED, rows_that_fit(rbm.hidden.size)))
        # Measuring them all after each short epoch would take a good part of its time.
        monitored = min(sampled, max(_MONITORED_ROWS, len(rows) // 25))
        sample = self.rows.spread(sampled).take()
        self._train_sample = self.rows.spread(monitored).take()
        self._validation_sample = (
            validation.to(compute.device).spread(monitored).take() if validation else None
        )
        self.settings = resolve(settings, rbm, sample, len(rows), compute.ranks.world_size)
        self.rate = float(self.settings.learning_rate)
        self.batch_size = int(self.settings.batch_size)
        chains = compute.ranks.each(int(self.settings.chains))
        self.negative, self.rule = self.parts(chains, sample)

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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_captured": None}  # a graph cannot be copied

    def state(self) -> dict[str, Tensor]:
        return self.rbm.tensors() | self.rule.state() | self.negative.state()

    @torch.inference_mode()  # spares each of many small operations autograd's bookkeeping
    def run_epoch(self, epoch: int) -> EpochRecord:
        noise, size, ranks = self.noise(self.seed, epoch), self.batch_size, self.compute.ranks
        k = schedule.gibbs_steps(self.settings.k, self.settings.final_k, epoch, self.epochs)
        order, rates = self.order(self.seed, epoch, len(self.rows)), self._rates(epoch)
        at_once = 1
        if self.fused and self.fuses_batches:
            at_once = rows_that_fit(size * self.rbm.visible.size, _CELLS_AT_ONCE)
        for number, rows in enumerate(self.rows.batches(order, at_once * size, ranks)):
            rows = self.rbm.visible.realise(rows, noise) if self.settings.resample else rows
            own = rates[(first := number * at_once) : first + at_once]
            if self.fused and (whole := len(rows) // size) > 1:
                self.fused(rows[: whole * size].reshape(whole, size, -1), own[:whole], k, noise)
                rows, own = rows[whole * size :], own[whole:]
            for batch, rate in zip(rows.split(size), own, strict=False):
                self.update(batch, rate, k, noise)
            if (len(rates) - 1 - first) % _UPDATES_BETWEEN_CHECKS < at_once:
                self.require_stable(epoch)
        return self.measure(self._train_sample, self._validation_sample) if self.monitored else {}

    def _rates(self, epoch: int) -> list[float]:
        updates = math.ceil(batches := len(self.rows) / self.batch_size)
        steps, kind = range(epoch * updates, (epoch + 1) * updates), self.settings.schedule
        rates = [self.rate * schedule.rate_factor(kind, n, self.epochs * updates) for n in steps]
        rates[-1] *= batches - (updates - 1)  # a short batch is a noisier gradient
        return rates

    def measure(self, train: Tensor, validation: Tensor | None) -> EpochRecord:
        monitor = Noise(self.seed, "monitor", device=self.compute.device)
        return health.measure(self.rbm, train, validation, monitor)

    def update(self, batch: Tensor, rate: float, k: int, noise: Noise) -> Tensor:
        """One step of learning. Returns the model's visible states."""
        if self.fused:
            return self.fused(batch[None], [rate], k, noise)
        if not (self._is_capturable and len(batch) == self.batch_size):
            return self.step(batch, rate, k, noise)
        if self._captured is None or self._captured.k != k:
            self._captured = CapturedUpdate(self.step, self.state(), batch, k)
        return self._captured(batch, rate, noise)

    def step(self, batch: Tensor, rate: float, k: int, noise: Noise) -> Tensor:
        """The update by torch, which serves every RBM."""
        rbm = self.rbm.with_products_in(self.compute.dtype) if self.rounds_weights else self.rbm
        visible, field = self.negative.draw(rbm, batch, k, noise)
        self.rule.update(visible, rbm.hidden.mean(field), len(batch), rate)
        return visible[len(batch) :]

    @cached_property
    def _is_capturable(self) -> bool:
        """Only for updates that are known never to wait for the GPU."""
        kinds = {kind for kind, _ in (*self.rbm.visible.layout(), *self.rbm.hidden.layout())}
        is_plain = type(self.rule) is LearningRule and self.settings.algorithm != "tempering"
        alone_on_a_gpu = self.compute.device.type == "cuda" and self.compute.ranks.world_size == 1
        return alone_on_a_gpu and is_plain and kinds <= CAPTURABLE_UNITS

    @cached_property
    def fused(self) -> Update | None:
        """The compiled kernel, if it serves this RBM, on this machine."""
        rbm, compute = self.rbm, self.compute
        suits = {kind for kind, _ in rbm.visible.layout()} <= {"bernoulli", "softmax"}
        suits &= rbm.hidden.layout() == [("bernoulli", rbm.hidden.size)]
        suits &= not rbm.coupling.geometry and self.settings.algorithm != "tempering"
        if not (suits and compute.fuses and rbm.weight.T.is_contiguous()):
            return None
        torch_keeps_up = compute.dtype == torch.bfloat16 or self.batch_size > _LARGE_BATCH
        if torch_keeps_up and self._train_sample.ne(0).float().mean() > _DENSE:
            return None
        from dbn.rbm.fused.update import FusedUpdate  # Numba takes a while to import

        return FusedUpdate(self.negative, self.rule)

    def require_stable(self, epoch: int) -> None:
        largest = torch.stack([tensor.abs().amax() for tensor in self.rbm.tensors().values()]).max()
        if not largest < _LARGEST_PARAMETER:
            raise DivergenceError(self.name, epoch + 1, self.rate)
