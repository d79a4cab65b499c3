"""Numbers of any range, brought to what Bernoulli or Gaussian units expect, and back."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.settings import Auto

NumberUnits = Literal["bernoulli", "gaussian"]
Floats = NDArray[np.floating[Any]]

LINEAR_WITHIN = 4.0  # standard deviations; beyond them outliers are compressed logarithmically
_NEAR_AN_END = 0.1
_LEAST_SHARE_AT_ENDS = 0.4


class Scaler(BaseModel):
    """Per column: missing values become `fill`, then (x - offset) / scale.

    `range` is that of all the training values; decoding stays within it.
    """

    units: NumberUnits
    offset: list[float]
    scale: list[float]
    fill: list[float]
    range: tuple[float, float]

    @classmethod
    def fit(
        cls, chunks: Callable[[], Iterator[Floats]], units: NumberUnits | Auto, pooled: bool = False
    ) -> Self:
        """`pooled` gives all columns one scale, as suits pixels.

        `auto` chooses Bernoulli units where values crowd the two ends of their range, as ink does.
        """
        low = high = np.array(np.nan)
        for rows in chunks():
            low, high = np.fmin(low, np.fmin.reduce(rows)), np.fmax(high, np.fmax.reduce(rows))
        low, high = np.nan_to_num([low, high])
        if pooled:
            low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
        span = np.where(high > low, high - low, 1.0)

        sums = np.zeros((4, len(low)))
        for rows in chunks():
            unit = (rows - low) / span  # sums of these cannot overflow
            if units == "auto":
                sums[3] += (np.abs(unit - 0.5) > 0.5 - _NEAR_AN_END).sum(0)
            unit[gaps := np.isnan(unit)] = 0
            known = len(unit) - (gaps.sum(0) if gaps.any() else np.zeros(len(low)))
            sums[:3] += known, unit.sum(0), np.einsum("ij,ij->j", unit, unit)
        mean, mean_square, share_at_ends = sums[1:] / np.maximum(sums[0], 1)
        fill = low + span * mean

        if units == "auto":
            varying = share_at_ends[high > low]
            crowded = varying.sum() >= _LEAST_SHARE_AT_ENDS * len(varying)
            units = "bernoulli" if crowded else "gaussian"
        if units == "gaussian":
            variance = np.maximum(mean_square - mean**2, 0)
            spread = np.sqrt(np.full_like(variance, variance.mean()) if pooled else variance)
            offset, scale = fill, span * np.where(spread > 0, spread, 1.0)
        elif low.min() >= 0 and high.max() <= 1:
            offset, scale = np.zeros_like(low), np.ones_like(low)
        else:
            offset, scale = low, span
        return cls(
            units=units,
            offset=offset.tolist(),
            scale=scale.tolist(),
            fill=fill.tolist(),
            range=(low.min(), high.max()),
        )

    def encode(self, values: Floats) -> NDArray[np.float32]:
        scaled = (np.where(np.isnan(values), self.fill, values) - self.offset) / self.scale
        if self.units == "bernoulli":
            return np.asarray(scaled.clip(0, 1), np.float32)
        inner = scaled.clip(-LINEAR_WITHIN, LINEAR_WITHIN)
        return np.asarray(inner + np.sign(scaled) * np.log1p(np.abs(scaled - inner)), np.float32)

    def decode(self, encoded: Floats) -> NDArray[np.float64]:
        inner = encoded.clip(-LINEAR_WITHIN, LINEAR_WITHIN).astype(float)
        scaled = inner + np.sign(encoded) * np.expm1(np.abs(encoded - inner).clip(max=80))
        return np.asarray(scaled * self.scale + self.offset).clip(*self.range)

    def far_outside(self, values: Floats) -> NDArray[np.bool_]:
        low, high = self.range
        return np.abs(values - (low + high) / 2) > 2 * (high - low)

    def log_slope(self, encoded: Floats) -> NDArray[np.float64]:
        """For each row, what turns a log-density of encoded values into one of raw values."""
        if self.units == "bernoulli":
            return np.zeros(len(encoded))
        compression = (np.abs(encoded) - LINEAR_WITHIN).clip(min=0)
        return np.asarray(-compression.sum(1) - np.log(self.scale).sum())
