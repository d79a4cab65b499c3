"""Training an RBM on word counts.

The hidden bias counts once for each of a document's D words. As Wv + D·c = (W + c·1ᵀ)v, it is kept
inside the weights, and the RBM's own `hidden_bias` stays 0. So its pass up is the ordinary one.
"""

from typing import Any

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.rbm import health
from dbn.rbm.lengths import anywhere, score, uphill
from dbn.rbm.model import RBM
from dbn.rbm.negative import NegativePhase
from dbn.rbm.trainer import RBMTrainer
from dbn.rbm.units.replicated import documents
from dbn.settings import RBMSettings
from dbn.training.optimiser import AdamW
from dbn.training.trainer import CHAINS, EpochRecord

_LONGEST_CHAIN = 2000  # words
_HIDDEN_CENTRE = 0.5


class WordChains(NegativePhase):
    """Persistent chains, each of its own length; without `lengths`, CD from the batch."""

    def __init__(self, rbm: RBM, lengths: Tensor | None) -> None:
        self.lengths = lengths
        self.field = rbm.weight.new_zeros(0 if lengths is None else len(lengths), rbm.hidden.size)

    def draw(self, rbm: RBM, batch: Tensor, k: int, noise: Noise) -> tuple[Tensor, Tensor]:
        given = rbm.hidden_field(batch)
        lengths, field = (
            (batch.sum(1), given) if self.lengths is None else (self.lengths, self.field)
        )
        for _ in range(k):
            chances = rbm.visible_mean(rbm.hidden.sample(field, noise))
            fantasy = documents(chances, lengths.clamp(max=_LONGEST_CHAIN), noise)
            field = rbm.hidden_field(fantasy)
        self.field.copy_(field[: len(self.field)])
        return torch.cat([batch, fantasy]), torch.cat([given, field])


class PeakSeekers(WordChains):
    """Persistent chains, and beside them some that climb g(h) from random states.

    Chains stay near the documents, so elsewhere g can grow peaks that take all the weight at great
    lengths. A climber that gets higher than every chain joins them, and so is pushed down.
    """

    def __init__(self, rbm: RBM, lengths: Tensor) -> None:
        super().__init__(rbm, lengths)
        self.both = self.field.repeat(2, 1)
        self.field, self.climbers = self.both.chunk(2)

    def draw(self, rbm: RBM, batch: Tensor, k: int, noise: Noise) -> tuple[Tensor, Tensor]:
        visible, field = super().draw(rbm, batch, k, noise)
        highest = score(rbm, (self.field > 0).float()).max()
        logits = rbm.visible_field(self.climbers)
        words, is_higher = logits.softmax(1), logits.logsumexp(1) > highest
        found, moved = _LONGEST_CHAIN * words[is_higher], uphill(rbm, self.climbers, words)
        is_stuck = (moved == self.climbers).all(1) & ~is_higher
        self.climbers.copy_(anywhere(rbm, len(moved), noise).where(is_stuck[:, None], moved))
        return torch.cat([visible, found]), torch.cat([field, rbm.hidden_field(found)])

    def state(self) -> dict[str, Tensor]:
        return {CHAINS: self.both}


class WordRule:
    """Adam on the likelihood a word, so that long and short documents weigh the same, and rare
    words learn as fast as common ones. Words are measured from their usual shares."""

    def __init__(self, rbm: RBM, settings: RBMSettings, compute: Compute) -> None:
        self.rbm, self.compute, self.usual = rbm, compute, rbm.visible.mean(rbm.base_bias)
        centred = rbm.weight.T.clone(), self.usual.log(), torch.zeros_like(rbm.hidden_bias)
        groups = [(slice(None), 1.0)]
        self.optimiser = AdamW(centred, groups, settings.weight_decay, compute.ranks)
        rbm.hidden_bias.zero_()
        self._write()

    def state(self) -> dict[str, Tensor]:
        centred = {f"centred.{n}": tensor for n, tensor in enumerate(self.optimiser.parameters)}
        return centred | self.optimiser.state()

    def update(self, visible: Tensor, hidden: Tensor, data_rows: int, rate: float) -> None:
        self.optimiser.follow(self.gradients(visible, hidden, data_rows), rate)
        self._write()

    def gradients(self, visible: Tensor, hidden: Tensor, data_rows: int) -> list[Tensor]:
        """Of minus the likelihood, by the centred weights and the two biases."""
        rows, chains = self.compute.ranks.mean(data_rows, len(visible) - data_rows)
        lengths, share = visible.sum(1), visible.new_full((len(visible),), 1 / chains)
        share[:data_rows] = -1 / rows
        share /= lengths.clamp(min=1)
        hidden = (hidden - _HIDDEN_CENTRE) * share[:, None]
        by_weight = (visible.T @ hidden).addr_(self.usual, lengths @ hidden, alpha=-1)
        return [by_weight, share @ visible, lengths @ hidden]

    @torch.no_grad()
    def _write(self) -> None:
        weight, visible_bias, hidden_bias = self.optimiser.parameters
        torch.add(weight, hidden_bias - self.usual @ weight, out=self.rbm.weight.T)
        torch.sub(
            visible_bias, self.rbm.weight.sum(0), alpha=_HIDDEN_CENTRE, out=self.rbm.visible_bias
        )


class WordTrainer(RBMTrainer):
    rounds_weights = False  # they hold the hidden bias, whose error would grow with the length

    def parts(self, chains: int, sample: Tensor) -> tuple[NegativePhase, Any]:
        evenly = ((torch.arange(chains) + 0.5) / chains).to(sample)
        lengths = sample.sum(1).quantile(evenly, interpolation="nearest")
        is_cd = self.settings.algorithm == "cd"
        negative = WordChains(self.rbm, None) if is_cd else PeakSeekers(self.rbm, lengths)
        return negative, WordRule(self.rbm, self.settings, self.compute)

    def measure(self, train: Tensor, validation: Tensor | None) -> EpochRecord:
        """The reconstruction error is in nats a word."""
        rows = train if validation is None else validation
        logs = self.rbm.visible_field(self.rbm.hidden_mean(rows)).log_softmax(1)
        error = -((rows * logs).sum(1) / rows.sum(1).clamp(min=1)).mean()
        activity = health.activity(self.rbm, self.rbm.hidden_mean(train))
        return {"reconstruction_error": float(error)} | activity
