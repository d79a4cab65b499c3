"""Self-training: a classifier also learns, from noisy rows, what it guesses for the clean ones."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.finetune.objective import Batch
from dbn.finetune.trainer import Finetuner
from dbn.training import schedule

_BALANCING_RATE = 0.1
_LEAST_LABELLED = 0.25  # labelled rows in an update, as a share of the guessed ones


class SelfTrainer(Finetuner):
    """An epoch is one pass over `pool`, the training rows with and without labels."""

    fuses = False

    def __init__(self, pool: Rows, *finetuner_arguments: Any) -> None:
        super().__init__(*finetuner_arguments)
        ranks = self.compute.ranks
        self.pool = pool.to(self.compute.device)
        self.batch_size = schedule.batch_size(self.settings.batch_size, len(pool), ranks.world_size)
        labelled = max(_LEAST_LABELLED, len(self.train) / len(pool)) * self.batch_size
        self.labelled = ranks.each(max(1, round(labelled)))
        classes = self.train.targets.take()[:, 0].long()
        self.shares = classes.bincount(minlength=self.task.outputs) / len(classes)
        self.offsets = torch.zeros_like(self.shares)

    @property
    def epoch_rows(self) -> int:
        return len(self.pool)

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"offsets": self.offsets}

    def batches(self, epoch: int, noise: Noise) -> Iterator[Batch]:
        """The rows that have targets come first."""
        order = self.order(self.seed, epoch, len(self.pool))
        for rows in self.pool.batches(order, self.batch_size, self.compute.ranks):
            drawn = noise.host.integers(len(self.train), size=self.labelled)
            yield torch.cat([self.train.inputs.take(drawn), rows]), self.train.targets.take(drawn)

    def loss(self, batch: Batch, progress: float, noise: Noise) -> Tensor:
        (inputs, targets), known = batch, self.labelled
        clean = self.clean_outputs(inputs.requires_grad_())
        guesses = self._guess(clean[known:].detach())
        if self.settings.adversarial:
            likeliest = torch.cat([targets[:, :1], guesses.argmax(1, keepdim=True)])
            inputs = self.perturbed(inputs, clean, likeliest)
        outputs, _ = self.noisy_outputs((inputs.detach(), targets), noise)
        smoothing = self.settings.label_smoothing
        labelled = self.task.training_losses(outputs[:known], targets, smoothing).mean()
        guessed = cross_entropy(outputs[known:], guesses, self.task.class_weights, reduction="sum")
        # Guesses that weigh in sooner, or are sharpened, lock in early mistakes.
        return labelled + progress * guessed / self.mean_count(guesses)

    def _guess(self, outputs: Tensor) -> Tensor:
        """Left alone, guesses drift to a few classes. Offsets hold them to the labels' shares."""
        guesses = (outputs + self.offsets).softmax(1)
        self.compute.ranks.average(shares := guesses.sum(0) / self.mean_count(guesses))
        shortfall = (1 - shares / self.shares.clamp(min=1e-9)).clamp(min=-1)
        self.offsets += _BALANCING_RATE * shortfall
        return guesses
