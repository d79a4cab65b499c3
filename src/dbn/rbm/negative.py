"""Negative phases: ways to draw the model's half of the gradient."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.rbm.model import RBM
from dbn.settings import RBMSettings
from dbn.training.trainer import CHAINS


class NegativePhase(ABC):
    @abstractmethod
    def draw(self, rbm: RBM, batch: Tensor, k: int, noise: Noise) -> tuple[Tensor, Tensor]:
        """The batch above the model's states after `k` Gibbs steps, and the hidden field of all."""

    def state(self) -> dict[str, Tensor]:
        return {}


class Contrastive(NegativePhase):
    """CD-k: chains start at the batch."""

    def draw(self, rbm: RBM, batch: Tensor, k: int, noise: Noise) -> tuple[Tensor, Tensor]:
        field = rbm.hidden_field(batch)
        fantasy = _walk(rbm, field, k, noise)
        return torch.cat([batch, fantasy]), torch.cat([field, rbm.hidden_field(fantasy)])


class Persistent(NegativePhase):
    """Persistent CD: chains go on from where the last update left them."""

    def __init__(self, rbm: RBM, chains: int) -> None:
        self.field = rbm.weight.new_zeros(chains, rbm.hidden.size)

    def draw(self, rbm: RBM, batch: Tensor, k: int, noise: Noise) -> tuple[Tensor, Tensor]:
        visible = torch.cat([batch, _walk(rbm, self.field, k, noise)])
        field = rbm.hidden_field(visible)
        self.field.copy_(field[len(batch) :])
        return visible, field

    def state(self) -> dict[str, Tensor]:
        return {CHAINS: self.field}


class Tempered(NegativePhase):
    """Parallel tempering: each chain has replicas that are ever closer to independent units.

    Neighbours on that ladder swap by the Metropolis rule, which carries chains between modes.
    """

    def __init__(self, rbm: RBM, chains: int, temperatures: int) -> None:
        device = rbm.weight.device
        self.ladder = (temperatures, chains)
        self.beta = torch.linspace(1, 0, temperatures, device=device)
        self.beta = self.beta.repeat_interleave(chains)[:, None]
        self.field = rbm.weight.new_zeros(temperatures * chains, rbm.hidden.size)

    def draw(self, rbm: RBM, batch: Tensor, k: int, noise: Noise) -> tuple[Tensor, Tensor]:
        for _ in range(k):
            visible = rbm.tempered_step(self.field, self.beta, noise)
            self.field = rbm.hidden_field(visible)
            for parity in (0, 1):
                order = self._swaps(rbm, visible, parity, noise)
                visible, self.field = visible[order], self.field[order]
        coldest = torch.cat([batch, visible[: self.ladder[1]]])
        return coldest, rbm.hidden_field(coldest)

    def state(self) -> dict[str, Tensor]:
        return {CHAINS: self.field}

    def _swaps(self, rbm: RBM, visible: Tensor, parity: int, noise: Noise) -> Tensor:
        """The replicas' order after every second pair of neighbours has tried to swap."""
        order = torch.arange(len(visible), device=visible.device)
        rungs = order.view(self.ladder)
        cold, hot = rungs[parity:-1:2].flatten(), rungs[parity + 1 :: 2].flatten()

        def score(states: Tensor, at: Tensor) -> Tensor:
            return rbm.tempered_score(visible[states], self.field[states], self.beta[at])

        gain = score(cold, hot) + score(hot, cold) - score(cold, cold) - score(hot, hot)
        accept = noise.uniform(gain.shape).log_() < gain
        order[cold], order[hot] = torch.where(accept, hot, cold), torch.where(accept, cold, hot)
        return order


def make_negative_phase(settings: RBMSettings, rbm: RBM, chains: int) -> NegativePhase:
    if settings.algorithm == "tempering":
        return Tempered(rbm, chains, settings.temperatures)
    return Persistent(rbm, chains) if settings.algorithm == "pcd" else Contrastive()


def _walk(rbm: RBM, field: Tensor, k: int, noise: Noise) -> Tensor:
    """The visible states `k` Gibbs steps on from those with this hidden field."""
    return rbm.gibbs(rbm.sample_visible(rbm.hidden.sample(field, noise), noise), noise, k - 1)
