"""A layer pretrained as a denoising autoencoder with tied weights (Vincent et al., 2010).

It has an RBM's parameters and passes up and down, so it is stacked, stored and fine-tuned as one.
"""

import math

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Index, Rows
from dbn.errors import DivergenceError
from dbn.rbm.model import RBM, Sides
from dbn.settings import DenoisingSettings, RBMSettings
from dbn.training import schedule
from dbn.training.optimiser import AdamW
from dbn.training.trainer import EpochRecord, Trainer


def swapped(rows: Tensor, donors: Tensor, cells: Tensor, rate: float, noise: Noise) -> Tensor:
    """Each cell, at this rate, is that of some donor. `cells` has each unit's cell number."""
    chosen, donor = noise.uniform((2, len(rows), int(cells.max()) + 1))
    foreign = donors.gather(0, (donor * len(donors)).long()[:, cells])
    return foreign.where((chosen < rate)[:, cells], rows)


class DenoisingTrainer(Trainer):
    """Learns to tell a row from a copy in which some cells are other rows'."""

    def __init__(
        self,
        sides: Sides,
        rows: Rows,
        cells: Index,
        settings: tuple[RBMSettings, DenoisingSettings],
        seed: int,
        compute: Compute,
        name: str,
    ) -> None:
        self.settings, self.denoising = settings
        super().__init__(self.settings.epochs, compute)
        self.rows, self.seed, self.name = rows.to(compute.device), seed, name
        self.cells = torch.from_numpy(cells).to(compute.device)
        self.donors = self.rows.spread(1000).take()
        noise = Noise(seed, "weights", device=compute.device)
        self.rbm = RBM.initial(Sides(*sides), self.rows.mean(), noise)
        self.batch_size = schedule.batch_size(
            self.settings.batch_size, len(rows), compute.ranks.world_size
        )
        learned = self.rbm.weight.T, self.rbm.visible_bias, self.rbm.hidden_bias
        views = [tensor.detach() for tensor in learned]  # autograd's own handles on the same memory
        self.optimiser = AdamW(views, [(slice(None), 1.0)], 0.0, compute.ranks)

    def state(self) -> dict[str, Tensor]:
        return self.rbm.tensors() | self.optimiser.state()

    def run_epoch(self, epoch: int) -> EpochRecord:
        noise, ranks = self.noise(self.seed, epoch), self.compute.ranks
        updates, total = math.ceil(len(self.rows) / self.batch_size), self.donors.new_zeros(())
        order = self.order(self.seed, epoch, len(self.rows))
        batches = self.rows.batches(order, self.batch_size, ranks)
        for step, rows in enumerate(batches, start=epoch * updates):
            noisy = swapped(rows, self.donors, self.cells, self.denoising.corruption, noise)
            loss = self.losses(rows, noisy).sum() / ranks.mean(len(rows))[0]
            factor = schedule.rate_factor("one_cycle", step, self.epochs * updates)
            self.optimiser.descend(loss, self.denoising.learning_rate * factor)
            total += loss.detach()
        ranks.average(total)
        if not total.isfinite():
            raise DivergenceError(self.name, epoch + 1, self.denoising.learning_rate)
        return {"denoising_loss": float(total) / updates}

    def losses(self, rows: Tensor, noisy: Tensor) -> Tensor:
        """Minus the log-probability of each clean row, given the hidden means of its noisy copy."""
        weight, visible_bias, hidden_bias = self.optimiser.parameters
        hidden = self.rbm.hidden.activation()(noisy @ weight + hidden_bias)
        return -self.rbm.visible.log_probability(rows, hidden @ weight.T + visible_bias)
