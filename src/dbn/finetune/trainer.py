"""The backprop loop."""

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.errors import DivergenceError
from dbn.finetune.augment import augmented
from dbn.finetune.network import Network
from dbn.finetune.objective import Batch, Examples, Objective
from dbn.settings import FinetuneSettings
from dbn.training import schedule
from dbn.training.adversarial import adversarial_rows
from dbn.training.optimiser import AdamW
from dbn.training.trainer import EpochRecord, Trainer

_LARGEST_LOSS = 1e8


class Finetuner(Trainer):
    """Trains a copy of `network`. `best` holds the epoch to keep, chosen on `validation`.

    The batch order depends on the seed alone, so arms with one seed see the same batches.
    """

    fuses = True  # not for a `loss` that reaches the weights other than by `noisy_outputs`

    def __init__(
        self,
        network: Network,
        task: Objective,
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
        self.train = train.kept_on(compute.device)
        self.validation = validation.kept_on(compute.device) if validation else None
        self.task = task if compute.device.type == "cpu" else copy.deepcopy(task).to(compute.device)
        self.network, self.best = network.copy(compute.device), network.copy(compute.device)
        self.batch_size = schedule.batch_size(
            settings.batch_size, len(train), compute.ranks.world_size
        )
        pretrained = 2 * sum(layer.pretrained for layer in network.layers)  # they come first
        groups = [(slice(pretrained), settings.pretrained_rate), (slice(pretrained, None), 1.0)]
        parameters = list(self.network.tensors().values())
        fuses = self.fuses and network.is_plain and not settings.adversarial and compute.fuses
        fuses &= compute.dtype == torch.float32  # bfloat16 hardware is faster by torch's products
        if fuses:
            for weight in parameters[::2]:
                weight.data = weight.T.contiguous().T
        self.optimiser = AdamW(parameters, groups, settings.weight_decay, compute.ranks)
        self.fused = None
        if fuses:
            from dbn.finetune.fused.net import FusedNet  # Numba takes a while to import

            self.fused = FusedNet(self.network, self.optimiser, compute.kernel_rounds)

    @property
    def best_epoch(self) -> int:
        """Counted from 0; the later of two that tie, as it has trained for longer."""
        return self._best_of(self.history)

    @property
    def epoch_rows(self) -> int:
        return len(self.train)

    def state(self) -> dict[str, Tensor]:
        best = {f"best.{name}": tensor for name, tensor in self.best.tensors().items()}
        return self.network.tensors() | best | self.optimiser.state()

    def run_epoch(self, epoch: int) -> EpochRecord:
        record = {"train_loss": self._train(epoch)}
        if not record["train_loss"] < _LARGEST_LOSS:
            raise DivergenceError(self.name, epoch + 1, self.rate)
        if self.validation:
            record["validation"] = self.task.validation_score(
                self.task.model(self.network), self.validation
            )
        if self._best_of([*self.history, record]) == epoch:
            self.best.load_state_dict(self.network.state_dict())
        return record

    def _best_of(self, history: list[EpochRecord]) -> int:
        latest_first = range(len(history) - 1, -1, -1)
        if self.settings.keep == "last" or not self.validation:
            return latest_first[0]
        return min(latest_first, key=lambda epoch: self.task.cost(history[epoch]["validation"]))

    def _train(self, epoch: int) -> float:
        noise, updates = self.noise(self.seed, epoch), math.ceil(self.epoch_rows / self.batch_size)
        steps, total = self.epochs * updates, torch.zeros((), device=self.compute.device)
        # A stream of its own, so that arms with other dropout rates see the same images.
        views = Noise(self.seed, "views", epoch, self.compute.ranks.rank)
        for step, (inputs, targets) in enumerate(self.batches(epoch, noise), epoch * updates):
            if self.settings.augments and self.task.image_shape:
                inputs = augmented(inputs, self.task.image_shape, self.settings, views)
            rate = self.rate * schedule.rate_factor(self.settings.schedule, step, steps)
            total += self.update((inputs, targets), step / steps, rate, noise).detach()
        self.compute.ranks.average(total)
        return float(total) / updates

    def update(self, batch: Batch, progress: float, rate: float, noise: Noise) -> Tensor:
        """One step of learning. Returns the loss before it."""
        (self.fused or self.optimiser).descend(loss := self.loss(batch, progress, noise), rate)
        return loss

    def batches(self, epoch: int, noise: Noise) -> Iterator[Batch]:
        order = self.order(self.seed, epoch, len(self.train))
        inputs, targets = (
            part.batches(order, self.batch_size, self.compute.ranks)
            for part in (self.train.inputs, self.train.targets)
        )
        return zip(inputs, targets, strict=True)

    def loss(self, batch: Batch, progress: float, noise: Noise) -> Tensor:
        """The mean over a batch, once `progress` of the run is done."""
        inputs, targets = batch
        if self.settings.adversarial:
            inputs = inputs.detach().requires_grad_()
            inputs = self.perturbed(inputs, self.clean_outputs(inputs), targets)
        outputs, targets = self.noisy_outputs((inputs, targets), noise)
        losses = self.task.training_losses(outputs, targets, self.settings.label_smoothing)
        return losses.sum() / self.mean_count(inputs)

    def clean_outputs(self, inputs: Tensor) -> Tensor:
        with self.compute.autocast():
            return self.network(inputs).float()

    def noisy_outputs(self, batch: Batch, noise: Noise) -> Batch:
        """The outputs under dropout, and the targets to hold them against."""
        inputs, targets = self.task.corrupt(*batch, float(self.settings.input_dropout), noise)
        with self.compute.autocast():
            net = self.fused or self.network
            outputs = net.with_dropout(inputs, float(self.settings.dropout), noise)
        return outputs.float(), targets

    def perturbed(self, inputs: Tensor, outputs: Tensor, targets: Tensor) -> Tensor:
        losses = self.task.training_losses(outputs, targets, 0.0)
        return adversarial_rows(inputs, losses, self.settings.adversarial)

    def mean_count(self, rows: Tensor) -> float:
        """Of a batch's rows, over the ranks."""
        return self.compute.ranks.mean(len(rows))[0]
