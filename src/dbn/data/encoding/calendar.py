"""A date's visible units: a trend, and its place in the year, the week and the day."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.encoding.scaler import Floats, NumberUnits, Scaler
from dbn.data.tables.dates import DateFormat
from dbn.settings import Auto

_DAY = 86_400.0
PERIODS = {"year": 365.2425 * _DAY, "week": 7 * _DAY, "day": _DAY}


class Date(BaseModel):
    """Takes seconds since 1970. The trend runs from -1 to 1 over `span`, that of the training
    rows, and stays there beyond it, where a net would make things up."""

    kind: Literal["date"] = "date"
    name: str
    format: DateFormat
    span: tuple[float, float]
    step: float
    cycles: list[str]
    scaler: Scaler

    @classmethod
    def fit(cls, name: str, seconds: Floats, format: DateFormat, units: NumberUnits | Auto) -> Self:
        distinct = np.unique(seconds[~np.isnan(seconds)])
        span, cycles = (distinct[0], distinct[-1]), _supported_cycles(distinct, format.has_days)
        step = max(1, np.gcd.reduce(np.diff(distinct).round().astype(np.int64)))
        features = _features(seconds, span, cycles)
        # One scale for all, as a sine that hardly varies would otherwise be blown up.
        units = "gaussian" if units == "auto" else units
        scaler = Scaler.fit(lambda: iter([features]), units, pooled=True)
        return cls(name=name, format=format, span=span, step=step, cycles=cycles, scaler=scaler)

    @property
    def block(self) -> tuple[str, int]:
        return self.scaler.units, len(self.unit_names)

    @property
    def unit_names(self) -> list[str]:
        waves = (f"{cycle} ({wave})" for wave in ("sine", "cosine") for cycle in self.cycles)
        return [f"{self.name}: {feature}" for feature in ("trend", *waves)]

    def known(self, seconds: Floats) -> NDArray[np.bool_]:
        return ~np.isnan(seconds)

    def encode(self, seconds: Floats) -> Floats:
        return self.scaler.encode(_features(seconds, self.span, self.cycles))

    def decode(self, encoded: Floats) -> list[str]:
        """The trend's moment, moved to the nearest one that fits each cycle, in ISO form."""
        features, (first, last) = self.scaler.decode(encoded), self.span
        seconds = first + (features[:, 0] + 1) / 2 * (last - first)
        turns = np.arctan2(*np.split(features[:, 1:], 2, axis=1)) / (2 * np.pi)
        for cycle, turn in zip(self.cycles, turns.T, strict=True):
            period = PERIODS[cycle]
            seconds += ((turn - seconds / period + 0.5) % 1 - 0.5) * period
            if period < last - first:
                seconds += period * (
                    (seconds < first - self.step / 2) * 1.0 - (seconds > last + self.step / 2)
                )
        seconds = first + ((seconds.clip(first, last) - first) / self.step).round() * self.step
        has_times = self.format.zoned or first % _DAY or last % _DAY or "day" in self.cycles
        pattern = "%Y-%m-%d " * self.format.has_days + "%H:%M:%S" * bool(has_times)
        pattern = pattern.strip() + "Z" * self.format.zoned
        return list(pd.DatetimeIndex(seconds.round().astype("M8[s]")).strftime(pattern))


def _features(seconds: Floats, span: tuple[float, float], cycles: list[str]) -> Floats:
    trend = 2 * (seconds.clip(*span) - span[0]) / (span[1] - span[0] or 1) - 1
    periods = np.array([PERIODS[cycle] for cycle in cycles])
    angles = np.fmod(seconds[:, None], periods) * (2 * np.pi / periods)
    return np.column_stack([trend, np.sin(angles), np.cos(angles)])


def _supported_cycles(distinct: Floats, has_days: bool) -> list[str]:
    """A year or a week must come round about twice, or a net would mistake the trend for it."""
    days, span = np.unique(distinct // _DAY), np.ptp(distinct)
    months = np.unique(days.astype("M8[D]").astype("M8[M]").astype(int) % 12)
    is_monthly = len(days) > 1 and np.diff(days).min() >= 28  # then weekdays are an accident
    supported = {
        "year": span >= 700 * _DAY and len(months) > 1,
        "week": span >= 13 * _DAY and len(np.unique(days % 7)) > 1 and not is_monthly,
        "day": (span >= _DAY or not has_days) and len(np.unique(distinct % _DAY)) > 1,
    }
    return [cycle for cycle in PERIODS if supported[cycle]]
