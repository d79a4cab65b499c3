"""Dividing rows into parts, so that classes keep their shares and groups stay whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_QUANTILE_STRATA = 10


def deal(
    groups: NDArray[Any], strata: NDArray[Any], shares: Sequence[float], seed: int = 0
) -> NDArray[np.intp]:
    """Each row's part. Stratum by stratum, each group goes to the part furthest below its share."""
    _, first, group_of_row, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(strata[first][order], kind="stable")]
    wanted = [share / sum(shares) for share in shares]
    owed = [0.0] * len(wanted)
    part_of_group = np.empty(len(sizes), np.intp)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        owed = [debt + share * size for debt, share in zip(owed, wanted, strict=True)]
        part = part_of_group[group] = owed.index(max(owed))
        owed[part] -= size
    return part_of_group[group_of_row]


def quantile_strata(values: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """Strata for a numeric target; missing values get one of their own."""
    edges = np.nanquantile(values, np.linspace(0, 1, _QUANTILE_STRATA + 1)[1:-1])
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))
