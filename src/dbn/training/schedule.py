"""The pace of training: batch sizes and learning-rate schedules."""

import math

from dbn.settings import Auto, Schedule

_WARM_UP = 0.2


def batch_size(requested: int | Auto, rows: int, ranks: int = 1) -> int:
    """`auto` is 100, or less where that would leave an epoch under ten updates.

    The size is that of all ranks together, rounded up so that they can share it evenly.
    """
    size = min(100, max(1, math.ceil(rows / 10))) if requested == "auto" else requested
    return ranks * math.ceil(min(size, rows) / ranks)


def rate_factor(schedule: Schedule, step: int, steps: int) -> float:
    """The share of the peak rate for update `step` of `steps`; never zero."""
    progress = (step + 0.5) / steps
    match schedule:
        case "constant":
            return 1.0
        case "linear":
            return 1 - progress
        case "cosine":
            return _half_cosine(progress)
        case "one_cycle":
            if progress < _WARM_UP:
                return progress / _WARM_UP
            return _half_cosine((progress - _WARM_UP) / (1 - _WARM_UP))


def _half_cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


def gibbs_steps(first: int, last: int | None, epoch: int, epochs: int) -> int:
    return round(first + ((last or first) - first) * epoch / max(1, epochs - 1))
