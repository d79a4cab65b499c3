"""Honest probabilities: softmax(slope · log p + offset), fitted on held-out rows."""

import numpy as np
from numpy.typing import NDArray

from dbn.data.target import Calibration

Floats = NDArray[np.float64]


def fit_calibration(
    logs: Floats, truth: NDArray[np.intp], weights: Floats, lean: Floats | None
) -> Calibration:
    """By the likelihood, under unit normal priors that keep a few rows from saying much.

    `lean` has the log class weights that the model was trained with, which the offsets start by
    undoing. Two classes get a slope each, which is beta calibration (Kull et al., 2017). More share
    one, and without a lean get no offsets, so that the likeliest class stays the same.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    classes, rows = logs.shape[1], np.arange(len(logs))
    slopes, offsets = 2 if classes == 2 else 1, classes * (classes == 2 or lean is not None)
    logs = logs - (0 if lean is None else lean)

    def unpacked(theta: Floats) -> tuple[Floats, Floats]:
        return np.resize(np.exp(theta[:slopes]), classes), np.resize(theta[slopes:], classes)

    def loss(theta: Floats) -> tuple[float, Floats]:
        slope, offset = unpacked(theta)
        fitted = log_softmax(logs * slope + offset, axis=1)
        excess = np.exp(fitted)
        excess[rows, truth] -= 1
        by_slope = weights @ (excess * logs) * slope
        gradient = np.r_[by_slope.reshape(slopes, -1).sum(1), (weights @ excess)[:offsets]]
        return theta @ theta / 2 - weights @ fitted[rows, truth], gradient + theta

    start = np.zeros(slopes + offsets)
    slope, offset = unpacked(minimize(loss, start, jac=True, bounds=[(-20, 20)] * len(start)).x)
    offset -= 0 if lean is None else slope * lean
    return Calibration(slopes=slope.tolist(), offsets=offset.tolist(), weights=[1.0] * classes)


def best_f1_threshold(chances: Floats) -> float:
    """Half the best F1 that these probabilities promise, where that best is reached (Lipton et al.,
    2014). The F1 that they happened to get would give a far noisier choice."""
    ranked = np.sort(chances)[::-1]
    return float((ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())).max())
