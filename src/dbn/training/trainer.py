"""What every training loop shares: epochs that yield records, and a state to save whole."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.threads import in_turn

EpochRecord = dict[str, float]
CHAINS = "chains"  # the one entry of a state that differs from rank to rank


class Trainer(ABC):
    def __init__(self, epochs: int, compute: Compute) -> None:
        self.epochs, self.compute = epochs, compute
        self.history: list[EpochRecord] = []

    @abstractmethod
    def run_epoch(self, epoch: int) -> EpochRecord:
        """Train for one epoch, counted from 0, and measure the result."""

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """The live tensors that, with the history, decide every later epoch."""

    def order(self, seed: int, epoch: int, rows: int) -> NDArray[np.intp]:
        """The same on every rank, and for every model with this seed."""
        return Noise(seed, "order", epoch).host.permutation(rows)

    def noise(self, seed: int, epoch: int) -> Noise:
        return Noise(seed, "epoch", epoch, self.compute.ranks.rank, device=self.compute.device)

    def run(self) -> Iterator[EpochRecord]:
        """Train the epochs that remain."""
        for epoch in range(len(self.history), self.epochs):
            self.history.append(in_turn(self.run_epoch, epoch))
            yield self.history[-1]

    def finish(self) -> None:
        for _ in self.run():
            pass

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor], history: list[EpochRecord]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
        self.history = list(history)


Train = Callable[[Trainer, str], None]  # runs a trainer to its end, under a title


def quietly(trainer: Trainer, title: str) -> None:
    trainer.finish()
