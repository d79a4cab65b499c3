"""Each metric of a supervised task, as a function of the rows' outcomes and a weight for each row.

The gradient by those weights is each row's influence on the metric, which gives its interval.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Outcomes = dict[str, Tensor]
Measure = Callable[[Outcomes, Tensor], Tensor]

LEAST_CHANCE = 1e-12


def linearised(measure: Measure, rows: Outcomes) -> Tensor:
    """Scores whose mean is the metric, and whose spread gives its sampling error."""
    with torch.enable_grad():
        weights = torch.ones(len(rows["truth"]), dtype=torch.float64, requires_grad=True)
        (influence,) = torch.autograd.grad(value := measure(rows, weights), weights)
    return value.detach() + len(weights) * influence.nan_to_num()


def error(rows: Outcomes, weights: Tensor) -> Tensor:
    return _mean(rows["guess"] != rows["truth"], weights)


def balanced_error(rows: Outcomes, weights: Tensor) -> Tensor:
    truth = rows["truth"].long()
    totals = weights.new_zeros(int(truth.max()) + 1).index_add(0, truth, weights)
    return _mean(rows["guess"] != truth, weights / totals[truth])


def log_loss(rows: Outcomes, weights: Tensor) -> Tensor:
    chance = rows["chances"].gather(1, rows["truth"].long()[:, None])[:, 0]
    return _mean(-chance.clamp(min=LEAST_CHANCE).log(), weights)


def f1(rows: Outcomes, weights: Tensor, positive: int) -> Tensor:
    actual, flagged = rows["truth"] == positive, rows["guess"] == positive
    total = weights[actual].sum() + weights[flagged].sum()
    return 2 * weights[actual & flagged].sum() / total.clamp(min=LEAST_CHANCE)


def roc_auc(rows: Outcomes, weights: Tensor, positive: int) -> Tensor:
    hits, misses = by_threshold(rows, weights, positive)
    pairs = hits.sum() * misses.sum()
    return (misses @ (hits.cumsum(0) - hits / 2) + LEAST_CHANCE / 2) / (pairs + LEAST_CHANCE)


def average_precision(rows: Outcomes, weights: Tensor, positive: int) -> Tensor:
    hits, misses = by_threshold(rows, weights, positive)
    return hits @ (hits.cumsum(0) / (hits + misses).cumsum(0)) / hits.sum().clamp(min=LEAST_CHANCE)


def by_threshold(rows: Outcomes, weights: Tensor, positive: int) -> tuple[Tensor, Tensor]:
    """The weight of the class's rows, and of the others, at each distinct chance from the top."""
    levels, level = (-rows["chances"][:, positive]).unique(return_inverse=True)
    actual, empty = rows["truth"] == positive, weights.new_zeros(len(levels))
    return empty.index_add(0, level, weights * actual), empty.index_add(0, level, weights * ~actual)


def calibration_error(chances: Tensor, happened: Tensor) -> float:
    """The mean distance between chance and outcome, over ten bins of equal width."""
    bins = (10 * chances).long().clamp(max=9)
    return float(bins.bincount(chances - happened.double()).abs().sum() / len(bins))


def rmse(rows: Outcomes, weights: Tensor) -> Tensor:
    return _mean((rows["guess"] - rows["truth"]).square(), weights).sqrt()


def mae(rows: Outcomes, weights: Tensor) -> Tensor:
    return _mean((rows["guess"] - rows["truth"]).abs(), weights)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (weights * values).sum() / weights.sum()
