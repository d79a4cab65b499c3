"""How each kind of table column maps to visible units."""

import unicodedata
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.encoding.scaler import Floats, NumberUnits, Scaler
from dbn.data.tables import cells
from dbn.settings import Auto


class Number(BaseModel):
    kind: Literal["number"] = "number"
    name: str
    scaler: Scaler
    whole: bool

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
    def block(self) -> tuple[str, int]:
        return self.scaler.units, 1

    def known(self, values: Floats) -> NDArray[np.bool_]:
        return ~np.isnan(values)

    def encode(self, values: Floats) -> Floats:
        return self.scaler.encode(values[:, None])

    def decode(self, encoded: Floats) -> list[str]:
        values = self.scaler.decode(encoded)[:, 0]
        return [str(round(value)) if self.whole else f"{value:.7g}" for value in values]


class Category(BaseModel):
    """Two levels make a flag, more a softmax. An unknown cell gets the levels' shares."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    shares: list[float]

    @classmethod
    def fit(cls, column: Any) -> Self:
        text = cells.as_levels(column)
        present = text[text != ""]
        ticks = present.nunique() == 1  # one value or none, as a checkbox is saved
        shares = (text if ticks else present).value_counts(normalize=True).sort_index()
        return cls(name=column.name, levels=list(shares.index), shares=list(shares))

    @property
    def block(self) -> tuple[str, int]:
        return ("bernoulli", 1) if len(self.levels) == 2 else ("softmax", len(self.levels))

    def positions(self, column: Any) -> NDArray[np.intp]:
        """Each cell's level, or -1. Accents and spaces may be encoded in another way."""
        codes, values = cells.as_levels(column).factorize()
        exact = {level: n for n, level in enumerate(self.levels)}
        alike = {unicodedata.normalize("NFKC", level): n for level, n in exact.items()}
        found = [exact.get(v, alike.get(unicodedata.normalize("NFKC", v), -1)) for v in values]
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

    def known(self, column: Any) -> NDArray[np.bool_]:
        if isinstance(column, np.ndarray):
            return ~np.isnan(column)
        return np.asarray(cells.as_levels(column) != "")

    def encode(self, column: Any) -> Floats:
        return (~self.known(column)).astype(np.float32)[:, None]
