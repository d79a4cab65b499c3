"""Intervals that cover both the seeds and the sample of test rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit


def paired_interval(differences: NDArray[Any], groups: NDArray[Any]) -> tuple[float, float, float]:
    """The mean of (seeds, rows) differences, and the ends of its 95% interval.

    Seeds and rows are crossed random effects. The spread of the seeds' means and that of the
    rows' means both contain their interaction, so it is taken off once. Each part gets its own t
    quantile, which keeps the coverage with few seeds. Rows of one group count as one draw.
    """
    seeds, rows = differences.shape
    mean, by_seed = differences.mean(), differences.mean(1)
    group_of_row = np.unique(groups, return_inverse=True)[1]
    draws = max(group_of_row.max() + 1, 2)

    def sampling_variance(deviations: NDArray[Any]) -> float:
        return float(
            (np.bincount(group_of_row, deviations) ** 2).sum() * draws / (draws - 1) / rows**2
        )

    by_row = differences.mean(0) - mean
    row_variance, seed_part = sampling_variance(by_row), 0.0
    row_factor = stdtrit(draws - 1, 0.975) ** 2
    rows_alone = row_factor * row_variance  # seeds that agree by chance add no certainty
    if seeds > 1:
        interaction = sum(map(sampling_variance, differences - by_seed[:, None] - by_row))
        row_variance = max(row_variance - interaction / (seeds * (seeds - 1)), 0.0)
        seed_part = stdtrit(seeds - 1, 0.975) ** 2 * by_seed.var(ddof=1) / seeds
    half_width = np.sqrt(max(seed_part + row_factor * row_variance, rows_alone))
    return float(mean), float(mean - half_width), float(mean + half_width)


def highest_error(error: float, draws: int) -> float:
    """The top of Clopper and Pearson's 95% interval, which holds however few the mistakes."""
    mistakes = error * draws
    return float(betaincinv(mistakes + 1, draws - mistakes, 0.975)) if error < 1 else 1.0
