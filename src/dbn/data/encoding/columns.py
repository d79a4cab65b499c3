"""How each kind of table column maps to visible units."""

import re
import unicodedata
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.encoding.scaler import Floats, NumberUnits, Scaler
from dbn.data.tables import cells, decimals
from dbn.settings import Auto

OTHER = "(other)"
_POOL_BEYOND, _MOST_LEVELS, _FEWEST_LEVELS, _FEWEST_ROWS_OF_A_LEVEL = 100, 250, 10, 5


class Number(BaseModel):
    """If `held`, a value beyond the training range counts as its nearer end."""

    kind: Literal["number"] = "number"
    name: str
    scaler: Scaler
    whole: bool
    held: bool = False

    @classmethod
    def fit(cls, name: str, values: Floats, units: NumberUnits | Auto) -> Self:
        present = values[~np.isnan(values)]
        if ((present == 0) | (present == 1)).all():
            units = "bernoulli"
        elif units == "auto":
            units = "gaussian"
        return cls(
            name=name,
            scaler=Scaler.fit(lambda: iter([values[:, None]]), units),
            whole=bool((present == present.round()).all()),
        )

    @property
    def is_flag(self) -> bool:
        return self.whole and self.scaler.range == (0, 1)

    @property
    def block(self) -> tuple[str, int]:
        return self.scaler.units, 1

    @property
    def unit_names(self) -> list[str]:
        return [self.name]

    def known(self, values: Floats) -> NDArray[np.bool_]:
        return ~np.isnan(values)

    def encode(self, values: Floats) -> Floats:
        values = values.clip(*self.scaler.range) if self.held else values
        return self.scaler.encode(values[:, None])

    def decode(self, encoded: Floats) -> list[str]:
        values = self.scaler.decode(encoded)[:, 0]
        return [str(round(value)) if self.whole else f"{value:.7g}" for value in values]


class Category(BaseModel):
    """Two levels make a flag, more a softmax. An unknown cell gets the levels' shares.

    If `pooled`, the last level stands for all that are not listed, be they rare or new.
    """

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    shares: list[float]
    pooled: bool = False

    @classmethod
    def fit(cls, column: Any) -> Self:
        text = cells.as_levels(column)
        present = text[text != ""]
        ticks = present.nunique() == 1  # one value or none, as a checkbox is saved
        shares = (text if ticks else present).value_counts(normalize=True).sort_index()
        rare = _rare(present)
        if pooled := len(rare) > 1:
            common = shares.drop([*rare, OTHER], errors="ignore")
            shares = common.reindex([*common.index, OTHER], fill_value=1 - common.sum())
        return cls(name=column.name, levels=list(shares.index), shares=list(shares), pooled=pooled)

    @property
    def block(self) -> tuple[str, int]:
        return ("bernoulli", 1) if len(self.levels) == 2 else ("softmax", len(self.levels))

    @property
    def unit_names(self) -> list[str]:
        return [f"{self.name} = {level}" for level in self.levels[-self.block[1] :]]

    @property
    def unlisted(self) -> int:
        """The position of a value that is none of the levels."""
        return len(self.levels) - 1 if self.pooled else -1

    def positions(self, column: Any) -> NDArray[np.intp]:
        """Each cell's level, or -1. Accents and spaces may be encoded in another way."""
        if self.levels[0] == "" and re.fullmatch(cells.NUMBER, self.levels[1]):  # $5 or nothing
            column = decimals.plain_column(column)
        codes, values = cells.as_levels(column).factorize()
        exact = {"": -1} | {level: n for n, level in enumerate(self.levels)}
        alike = {unicodedata.normalize("NFKC", level): n for level, n in exact.items()}
        found = [
            exact.get(value, alike.get(unicodedata.normalize("NFKC", value), self.unlisted))
            for value in values.tolist()
        ]
        return np.array(found, np.intp)[codes]

    def strangers(self, column: Any) -> set[str]:
        return set(cells.as_levels(column[~self.known(column)])) - {""}

    def known(self, column: Any) -> NDArray[np.bool_]:
        return self.positions(column) >= 0

    def codebook(self) -> NDArray[np.float32]:
        """One row of units for each level, and a last one for unknown cells."""
        rows = np.vstack([np.eye(len(self.levels)), self.shares]).astype(np.float32)
        return rows[:, -self.block[1] :]

    def encode(self, column: Any) -> Floats:
        return self.codebook()[self.positions(column)]

    def decode(self, encoded: Floats) -> list[str]:
        chosen = encoded[:, 0] > 0.5 if len(self.levels) == 2 else encoded.argmax(1)
        return [self.levels[int(position)] for position in chosen]


class Gap(BaseModel):
    """A flag for "this column's cell is missing", which is often informative."""

    kind: Literal["gap"] = "gap"
    name: str

    @property
    def block(self) -> tuple[str, int]:
        return "bernoulli", 1

    @property
    def unit_names(self) -> list[str]:
        return [f"{self.name} is missing"]

    def known(self, column: Any) -> NDArray[np.bool_]:
        if isinstance(column, np.ndarray):
            return ~np.isnan(column)
        return np.asarray(cells.as_levels(column) != "")

    def encode(self, column: Any) -> Floats:
        return (~self.known(column)).astype(np.float32)[:, None]


def _rare(present: Any) -> list[str]:
    counts = present.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    kept = np.clip((counts >= _FEWEST_ROWS_OF_A_LEVEL).sum(), _FEWEST_LEVELS, _MOST_LEVELS)
    return counts.index[kept:].tolist() if len(counts) > _POOL_BEYOND else []
