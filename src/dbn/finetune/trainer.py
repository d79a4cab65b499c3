"""The backprop loop."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from dbn.core import schedule
from dbn.core.compute import Compute
from dbn.core.trainer import EpochRecord, Trainer
from dbn.errors import DivergenceError
from dbn.finetune.network import Network
from dbn.finetune.optimiser import AdamW
from dbn.finetune.tasks import Examples, Task
from dbn.rbm.units import Layout
from dbn.settings import FinetuneSettings

_LARGEST_LOSS = 1e8


class Finetuner(Trainer):
    """Trains a copy of `network`. `best` holds the epoch to keep, chosen on `validation`.

    The batch order depends on the seed alone, so arms with one seed see the same batches.
    """

    def __init__(
        self,
        network: Network,
        task: Task,
        examples: tuple[Examples, Examples | None],
        settings: FinetuneSettings,
        seed: int,
        compute: Compute,
        name: str = "The net",
    ) -> None:
        super().__init__(settings.epochs, compute)
        self.settings, self.seed, self.name = settings, seed, name
        (self.rate,) = settings.rates
        train, validation = examples
        self.train = train.to(compute.device)
        self.validation = validation.to(compute.device) if validation else None
        self.task = task.fitted_to(self.train.targets)
        self.network, self.best = network.copy(compute.device), network.copy(compute.device)
        self.batch_size = schedule.batch_size(settings.batch_size, len(train), compute.team.size)
        self.optimiser = AdamW(self.network, settings, compute.team)

    @property
    def best_epoch(self) -> int:
        """Counted from 0; the later of two that tie, as it has trained for longer."""
        return self._best_of(self.history)

    @property
    def best_score(self) -> float:
        return self.history[self.best_epoch]["validation"]

    def state(self) -> dict[str, Tensor]:
        best = {f"best.{name}": tensor for name, tensor in self.best.tensors().items()}
        return self.network.tensors() | best | self.optimiser.state()

    def run_epoch(self, epoch: int) -> EpochRecord:
        record = {"train_loss": self._train(epoch)}
        if not record["train_loss"] < _LARGEST_LOSS:
            raise DivergenceError(self.name, epoch + 1, self.rate)
        if self.validation:
            losses = row_losses(self.network, self.task, self.validation)
            score = self.task.row_scores(losses, self.validation.targets).mean()
            record["validation"] = float(score)
        if self._best_of([*self.history, record]) == epoch:
            for name, tensor in self.network.tensors().items():
                self.best.tensors()[name].copy_(tensor.detach())
        return record

    def _best_of(self, history: list[EpochRecord]) -> int:
        latest_first = range(len(history) - 1, -1, -1)
        if self.settings.keep == "last" or not self.validation:
            return latest_first[0]
        return min(latest_first, key=lambda epoch: self.task.cost(history[epoch]["validation"]))

    def _train(self, epoch: int) -> float:
        settings, team = self.settings, self.compute.team
        input_dropout, dropout = float(settings.input_dropout), float(settings.dropout)
        noise, order = self.noise(self.seed, epoch), self.order(self.seed, epoch, len(self.train))
        updates = math.ceil(len(order) / self.batch_size)
        batches = zip(
            self.train.inputs.batches(order, self.batch_size, team),
            self.train.targets.batches(order, self.batch_size, team),
            strict=True,
        )
        total = torch.zeros((), device=self.compute.device)
        for step, batch in enumerate(batches, start=epoch * updates):
            inputs, targets = self.task.exercise(*batch, input_dropout, noise)
            outputs = self.network.with_dropout(inputs.to(self.compute.dtype), dropout, noise)
            loss = self.task.training_losses(
                outputs.float(), targets, settings.label_smoothing
            ).sum()
            factor = schedule.rate_factor(settings.schedule, step, settings.epochs * updates)
            self.optimiser.descend(loss / team.mean(len(inputs))[0], self.rate * factor)
            total += loss.detach()
        team.average(total)
        return float(total) * team.size / len(order)


def resolve_dropout(settings: FinetuneSettings, data: Layout, task: Task) -> FinetuneSettings:
    rates = zip(("input_dropout", "dropout"), task.dropout(data), strict=True)
    return settings.model_copy(
        update={name: rate for name, rate in rates if getattr(settings, name) == "auto"}
    )


@torch.no_grad()
def predictions(
    network: Network, task: Task, examples: Examples
) -> Iterator[tuple[Tensor, Tensor]]:
    """Predictions and their targets, a batch at a time."""
    for inputs, targets in examples.in_order():
        yield task.predict(network(inputs)), targets


def row_losses(network: Network, task: Task, examples: Examples) -> Tensor:
    return torch.cat(
        [task.row_losses(*pair) for pair in predictions(network, task, examples)]
    ).cpu()
