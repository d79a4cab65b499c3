"""A number as a row of binary units that fill one after another (Gorishniy et al., 2022)."""

import itertools
from typing import Literal, Self

import numpy as np

from dbn.data.encoding.columns import Number
from dbn.data.encoding.scaler import Floats

_UNITS_FOR_ALL_NUMBERS, _FEWEST_STEPS, _MOST_STEPS = 256, 4, 32
_MOST_NUMBERS = 500


def automatic_steps(numbers: int) -> int:
    """For each of this many columns; none for a table as wide as a spectrum."""
    steps = np.clip(_UNITS_FOR_ALL_NUMBERS // max(numbers, 1), _FEWEST_STEPS, _MOST_STEPS)
    return int(steps) if numbers <= _MOST_NUMBERS else 0


class Steps(Number):
    """Unit i rises from 0 to 1 as the scaled number goes from `edges[i]` to `edges[i + 1]`."""

    kind: Literal["steps"] = "steps"  # type: ignore[assignment]
    edges: list[float]

    @classmethod
    def of(cls, number: Number, values: Floats, steps: int) -> Self:
        """Edges at quantiles. A value that many rows share weighs one step's worth at most."""
        scaled = number.encode(values[~np.isnan(values)])
        distinct, weights = np.unique(scaled, return_counts=True)
        if len(distinct) > steps + 1:
            ordered = np.sort(weights)[::-1]
            shares = ordered[::-1].cumsum()[::-1][:steps] / np.arange(steps, 0, -1)
            reached = np.minimum(weights, shares.min()).cumsum()
            inner = reached.searchsorted(np.arange(1, steps) / steps * reached[-1])
            distinct = np.unique(distinct[[0, *inner, -1]])
        return cls(**number.model_dump(exclude={"kind"}), edges=distinct.tolist())

    @property
    def plain(self) -> Number:
        return Number(**self.model_dump(exclude={"kind", "edges"}))

    @property
    def block(self) -> tuple[str, int]:
        return "bernoulli", len(self.edges) - 1

    @property
    def unit_names(self) -> list[str]:
        ends = self.scaler.decode(np.array(self.edges))
        return [f"{self.name}: {low:.4g} to {high:.4g}" for low, high in itertools.pairwise(ends)]

    def encode(self, values: Floats) -> Floats:
        risen = (super().encode(values) - self.edges[:-1]) / np.diff(self.edges)
        return risen.clip(0, 1).astype(np.float32)

    def collapse(self, encoded: Floats) -> Floats:
        """The one unit of `plain`, held within the training range."""
        return self.edges[0] + encoded @ np.diff(self.edges)[:, None]

    def decode(self, encoded: Floats) -> list[str]:
        return super().decode(self.collapse(encoded))
