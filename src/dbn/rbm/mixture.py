"""An RBM whose hidden layer is one softmax, and so a mixture with a component for each unit.

Its hidden states can be listed, so nothing about it needs a Markov chain.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.rbm.model import RBM
from dbn.rbm.units.base import Layout, Units
from dbn.rbm.units.layout import make_units
from dbn.rbm.units.softmax import Softmax

_ROUNDS = 40
_MOST_COMPONENTS = 256
_FEWEST_ROWS_EACH = 5  # a smaller component would copy its rows, and hide an outlier
_AVERAGE_ROWS_EACH = 0.25  # added to each component, so that no level is impossible in it
_NEGLIGIBLE = 1e-12  # products of smaller numbers are denormal, and slow


@dataclass(frozen=True)
class Mixture:
    """`fields` are (components, visible): given a component, the units are independent.

    The shares of one made from an RBM sum to its Z.
    """

    visible: Units
    fields: Tensor
    log_shares: Tensor

    @classmethod
    def of(cls, rbm: RBM | None) -> Self | None:
        """None for any other kind of RBM."""
        if rbm is None or list(rbm.hidden.layout()) != [("softmax", rbm.hidden.size)]:
            return None
        fields = rbm.visible_field(torch.eye(rbm.hidden.size).to(rbm.weight))
        return cls(rbm.visible, fields, rbm.hidden_bias + rbm.visible.log_normaliser(fields))

    @classmethod
    def fit(cls, layout: Layout, rows: Tensor, noise: Noise) -> Self:
        """With the number of components under which a fifth of the rows, held out, is likeliest."""
        shuffled = rows[noise.host.permutation(len(rows))]
        held_out, rest = shuffled.tensor_split([len(rows) // 5])
        most = min(_MOST_COMPONENTS, max(1, len(rest) // (2 * _FEWEST_ROWS_EACH)))

        def likelihood(size: int) -> float:
            return float(cls._fit(layout, rest, size).log_joint(held_out).logsumexp(1).sum())

        sizes = [most >> halvings for halvings in range(most.bit_length())]
        return cls._fit(layout, shuffled, max(sizes, key=likelihood))

    @classmethod
    def _fit(cls, layout: Layout, rows: Tensor, size: int) -> Self:
        """Expectation-maximisation from the first rows. Like any maximum of the likelihood, each
        round leaves the model with the data's means."""
        visible, centre = make_units(layout), rows.mean(0)
        spread = visible.statistic(rows).mean(0)
        mixture = cls(visible, visible.field_for((rows[:size] + centre) / 2), torch.zeros(size))
        for _ in range(_ROUNDS):
            log_joint = mixture.log_joint(rows)
            members = _posterior(log_joint)
            if (small := members.sum(0) < min(_FEWEST_ROWS_EACH, len(rows) / 2)).any():
                members = _posterior(log_joint[:, ~small])
            counts = members.sum(0) + _AVERAGE_ROWS_EACH
            means = (members.T @ rows + _AVERAGE_ROWS_EACH * centre) / counts[:, None]
            shares = counts / counts.sum()
            # A Gaussian unit's gain is its variance, which moves towards what the means leave over.
            visible.learn(spread - shares @ visible.statistic(means) - visible.gain(centre), 1.0)
            mixture = cls(visible, visible.field_for(means), shares.log())
        return mixture

    def as_rbm(self) -> RBM:
        rbm = RBM.zeros(self.visible.layout(), [("softmax", len(self.fields))])
        rbm.visible.load_state_dict(self.visible.state_dict())
        rbm.base_bias.copy_(self.visible.field_for(self.log_shares.softmax(0) @ self.means))
        rbm.weight.copy_(self.fields)
        rbm.hidden_bias.copy_(self.log_shares - self.visible.log_normaliser(self.fields))
        return rbm

    @property
    def means(self) -> Tensor:
        return self.visible.mean(self.fields)

    def log_joint(self, rows: Tensor) -> Tensor:
        """log p(row, component), up to the constant in `log_shares`."""
        return self.log_shares + self._log_given(rows, torch.ones(rows.shape[1], dtype=torch.bool))

    def sample_hidden(self, count: int, noise: Noise) -> Tensor:
        """Independent draws of the RBM's hidden state."""
        return Softmax(len(self.fields)).sample(self.log_shares.expand(count, -1), noise)

    def impute(self, rows: Tensor, known: Tensor) -> Tensor:
        """The mean of each unknown unit given the known ones."""
        guesses, means = torch.empty_like(rows), self.means
        patterns, which, counts = known.unique(dim=0, return_inverse=True, return_counts=True)
        for pattern, alike in zip(patterns, which.argsort().split(counts.tolist()), strict=True):
            log_joint = self.log_shares + self._log_given(rows[alike], pattern)
            guesses[alike] = _posterior(log_joint) @ means
        return torch.where(known, rows, guesses)

    def surprise(self, rows: Tensor, columns: Tensor) -> Tensor:
        """For each row and each mask of units in `columns`: by how many nats the cell is less
        likely, given the rest of the row, than what was expected there."""
        log_joint, means, nats = self.log_joint(rows), self.means, []
        for units in columns:
            cell = self._log_given(rows, units)
            given_rest = (log_joint - cell).log_softmax(1)
            expected = self.visible.log_probability(means * units, self.fields * units)
            nats.append(given_rest.exp() @ expected - (given_rest + cell).logsumexp(1))
        return torch.stack(nats, 1)

    def _log_given(self, rows: Tensor, units: Tensor) -> Tensor:
        """log p(these units | component), plus a constant for the units left out."""
        normalisers = self.visible.log_normaliser(self.fields * units)
        products = rows[:, units] @ self.fields[:, units].T
        return products.sub_(normalisers).sub_(self.visible.energy(rows * units)[:, None])


def _posterior(log_joint: Tensor) -> Tensor:
    return torch.threshold_(log_joint.softmax(1), _NEGLIGIBLE, 0)
