"""How each column of a table's samples compares with that of its training rows."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.encoding.columns import Category, Gap, Number
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.encoding.scaler import Floats

FIDELITY = "columns.json"

_FALSE_ALARMS = 0.01
_SLACK = 0.25  # standard deviations; Gaussian units blur even a value that most rows share
_TESTED_QUANTILES = np.linspace(0.025, 0.975, 39)
_SHOWN_QUANTILES = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
_SHOWN_LEVELS, _NAMED_COLUMNS = 5, 5


class ColumnFidelity(BaseModel):
    """`figures` are a level or a quantile, with its figure in the data and in the samples.

    `gap` is the largest difference in the share of rows at a level, or beyond a number.
    """

    name: str
    figures: list[tuple[str, str, str]]
    gap: float
    beyond_noise: bool


class Fidelity(BaseModel):
    samples: int
    columns: list[ColumnFidelity]

    @classmethod
    def of(cls, encoder: TableEncoder, data: Floats, samples: Floats) -> Self:
        """From encoded rows. Samples have no missing cells, so the flags for those are left out."""
        found, blocks = {}, map(encoder.by_column, (data, samples))
        for (column, real), (_, drawn) in zip(*blocks, strict=True):
            if isinstance(column, Gap):
                continue
            compare = _by_level if _levels(column) else _by_quantile
            figures, ours, theirs = compare(column, real, drawn)
            gaps = np.abs(ours - theirs)
            noise = _noise(ours, theirs, len(data), len(samples), len(encoder.columns))
            found[column.name] = ColumnFidelity(
                name=column.name, figures=figures, gap=gaps.max(), beyond_noise=any(gaps > noise)
            )
        return cls(samples=len(samples), columns=[found[name] for name in encoder.names])

    @property
    def warnings(self) -> list[str]:
        off = sorted((c for c in self.columns if c.beyond_noise), key=lambda c: -c.gap)
        named = ", ".join(f"{c.name!r} ({c.gap:.0%} of rows)" for c in off[:_NAMED_COLUMNS])
        warning = (
            f"Samples differ from the training rows by more than sampling noise in {len(off)} of "
            f"{len(self.columns)} columns, most in {named}. Do not rely on those in `dbn sample`."
        )
        return [warning] if off else []


# The figures to show, and shares of the data and of the samples that should be equal.
_Compared = tuple[list[tuple[str, str, str]], Floats, Floats]


def _levels(column: object) -> list[str]:
    if isinstance(column, Number) and column.is_flag:
        return ["0", "1"]
    return column.levels if isinstance(column, Category) else []


def _by_level(column: Any, data: Floats, samples: Floats) -> _Compared:
    """Shows the level with the largest gap, and the commonest others."""
    levels, ours, theirs = _levels(column), data.mean(0), samples.mean(0)
    if len(levels) > len(ours):  # a flag's one unit is its second level
        ours, theirs = np.r_[1 - ours, ours], np.r_[1 - theirs, theirs]
    priority = ours + (np.arange(len(ours)) == np.abs(ours - theirs).argmax())
    shown = np.sort(np.argsort(-priority, kind="stable")[:_SHOWN_LEVELS])
    return [(levels[n], f"{ours[n]:.1%}", f"{theirs[n]:.1%}") for n in shown], ours, theirs


def _by_quantile(column: Any, data: Floats, samples: Floats) -> _Compared:
    """Compares the shares of rows up to, and from, each of the data's quantiles."""
    shown = []
    for rows in (data, samples):
        ranks = (np.array(list(_SHOWN_QUANTILES.values())) * len(rows)).astype(int)
        shown.append(column.decode(rows[rows[:, 0].argsort(kind="stable")[ranks]]))
    real, drawn = _as_written(column, data), _as_written(column, samples)
    cuts, slack = np.quantile(real, _TESTED_QUANTILES)[:, None], _SLACK * real.std()
    ours = np.r_[(real <= cuts).mean(1), (real >= cuts).mean(1)]
    theirs = np.r_[(drawn <= cuts + slack).mean(1), (drawn >= cuts - slack).mean(1)]
    return list(zip(_SHOWN_QUANTILES, *shown, strict=True)), ours, np.minimum(ours, theirs)


def _as_written(column: Any, encoded: Floats) -> NDArray[Any]:
    """The first unit, after any rounding and clipping that a number gets on its way out."""
    if isinstance(column, Number):
        encoded = column.encode(np.array(column.decode(encoded), float))
    return encoded[:, 0]


def _noise(ours: Floats, theirs: Floats, rows: int, samples: int, columns: int) -> Floats:
    """The gaps that two draws from one distribution seldom pass, in any share of any column."""
    pooled = (rows * ours + samples * theirs) / (rows + samples)
    variance = (pooled * (1 - pooled)).clip(min=0) * (1 / rows + 1 / samples)
    deviations = math.sqrt(2 * math.log(len(ours) * columns / _FALSE_ALARMS))
    return np.asarray(deviations * np.sqrt(variance) + 1 / min(rows, samples))
