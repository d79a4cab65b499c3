"""Up-down tuning: the contrastive wake-sleep algorithm, for a DBN with labels."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Index, Rows
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import RBMSettings, UpDownSettings
from dbn.stack.discriminative import Discriminator
from dbn.stack.labelled import LabelledDBN
from dbn.stack.model import Stack
from dbn.training import schedule
from dbn.training.adversarial import adversarial_rows
from dbn.training.trainer import EpochRecord, Trainer


def top_trainer(
    dbn: LabelledDBN, rows: Rows, labels: Rows, settings: RBMSettings, seed: int, compute: Compute
) -> RBMTrainer:
    """Trains the top RBM on each row's penultimate means beside its label.

    Always by CD: persistent chains seldom change their label, which ruins the classifier, and the
    sleep pass must see states like the data's.
    """

    def lift(block: Tensor) -> Tensor:
        block = block.to(compute.device)
        return dbn.joined(dbn.recognition.up(block[:, :-1]), block[:, -1])

    joined = Rows(_Beside(rows, labels), np.arange(len(rows))).then(lift)
    settings = settings.model_copy(update={"algorithm": "cd"})
    return RBMTrainer(dbn.top, joined, settings, seed, compute, name="The labelled top RBM")


class UpDown(Trainer):
    """Tunes `dbn` in place. The top RBM learns by `top`'s rule."""

    def __init__(
        self, dbn: LabelledDBN, top: RBMTrainer, rows: Rows, labels: Rows, settings: UpDownSettings
    ) -> None:
        super().__init__(settings.epochs, top.compute)
        self.dbn, self.top, self.settings = dbn, top, settings
        self.rows, self.labels = (x.kept_on(top.compute.device) for x in (rows, labels))
        self.discriminator = Discriminator(dbn, top.compute.ranks)

    def state(self) -> dict[str, Tensor]:
        return self.dbn.tensors() | self.top.rule.state() | self.discriminator.optimiser.state()

    def run_epoch(self, epoch: int) -> EpochRecord:
        noise, size = self.noise(self.top.seed + 1, epoch), self.top.batch_size
        order = self.order(self.top.seed + 1, epoch, len(self.rows))
        updates = math.ceil(len(order) / size)
        batches = zip(self.rows.batches(order, size), self.labels.batches(order, size), strict=True)
        for step, (rows, labels) in enumerate(batches, start=epoch * updates):
            factor = schedule.rate_factor("linear", step, self.epochs * updates)
            if rate := self.settings.discriminative_rate * factor:
                self.discriminator.update(
                    self.harder(rows, labels[:, 0], noise), labels[:, 0], rate
                )
            self.update(rows, labels[:, 0], self.settings.learning_rate * factor, noise)
        self.top.require_stable(epoch)
        sample = self.rows.spread(500).take()
        error = self.dbn.generative.down(self.dbn.recognition.up(sample)) - sample
        return {"reconstruction_error": float(error.square().mean())}

    def harder(self, rows: Tensor, labels: Tensor, noise: Noise) -> Tensor:
        """A batch as the discriminative term is to meet it."""
        if distance := self.settings.adversarial:
            rows = rows.detach().requires_grad_()
            rows = adversarial_rows(rows, self.discriminator.loss(rows, labels), distance)
        return noise.drop_out(rows, self.settings.input_dropout)

    def update(self, rows: Tensor, labels: Tensor, rate: float, noise: Noise) -> None:
        """The top RBM's momentum multiplies its `rate`. The directed layers have none."""
        dbn, settings = self.dbn, self.settings
        k = schedule.gibbs_steps(settings.k, settings.final_k, len(self.history), self.epochs)
        downward = Stack(tuple(rbm.transposed() for rbm in reversed(dbn.generative.layers)))
        wake = _pass_through(dbn.recognition, rows, noise)
        fantasy = self.top.update(dbn.joined(wake[-1], labels), rate, k, noise)
        sleep = _pass_through(downward, fantasy[:, : -dbn.classes], noise)
        if downward.layers and downward.layers[-1].hidden.binary and rows.frac().any():
            sleep[-1] = downward.layers[-1].hidden_mean(sleep[-2])  # grey, as the data are
        # Each direction learns to predict the states that the other one produced.
        usual, factor = settings.learning_rate, rate / settings.learning_rate
        _delta_rule(downward, wake[::-1], factor * (settings.generative_rate or usual))
        _delta_rule(dbn.recognition, sleep[::-1], factor * (settings.recognition_rate or usual))


def _pass_through(layers: Stack, states: Tensor, noise: Noise) -> list[Tensor]:
    path = [states]
    for rbm in layers.layers:
        path.append(rbm.sample_hidden(path[-1], noise))
    return path


def _delta_rule(layers: Stack, path: list[Tensor], rate: float) -> None:
    """Raise each layer's log-probability of the next state on the path, given the one before."""
    for rbm, given, wanted in zip(layers.layers, path, path[1:], strict=False):
        error = (wanted - rbm.hidden_mean(given)).mul_(rate / len(given))
        rbm.coupling.add_gradient(rbm.weight, 1.0, error, given, error.dtype)
        rbm.hidden_bias.add_(error.sum(0))


@dataclass(frozen=True)
class _Beside:
    """Two row sources as one table."""

    left: Rows
    right: Rows

    def __getitem__(self, index: Index) -> NDArray[np.float32]:
        return torch.cat([self.left.take(index), self.right.take(index)], 1).cpu().numpy()
