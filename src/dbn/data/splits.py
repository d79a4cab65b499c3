"""Dividing rows into parts, so that classes keep their shares and groups stay whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_QUANTILE_STRATA = 10


def deal(
    groups: NDArray[Any],
    strata: NDArray[Any],
    shares: Sequence[float],
    seed: int = 0,
    classes: bool = False,
) -> NDArray[np.intp]:
    """Each row's part. Stratum by stratum, each group goes to the part furthest below its share.

    If the strata are `classes`, every part gets some of each, as far as their groups go.
    """
    _, first, group_of_row, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    stratum_of_group, by_rarity = strata[first], _rarest_first(strata) if classes else ()
    for stratum in reversed(by_rarity):  # a mixed group counts for its rarest class
        stratum_of_group[group_of_row[strata == stratum]] = stratum
    order = np.random.default_rng(seed).permutation(len(sizes))
    # Large groups go first, and so are shared out. Among small ones all would go to training.
    order = order[np.lexsort((-sizes[order], stratum_of_group[order]))]
    wanted = [share / sum(shares) for share in shares]
    owed = [0.0] * len(wanted)
    part_of_group = np.empty(len(sizes), np.intp)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        owed = [debt + share * size for debt, share in zip(owed, wanted, strict=True)]
        part = part_of_group[group] = owed.index(max(owed))
        owed[part] -= size
    for stratum in reversed(by_rarity):  # the rarest has the last word
        own = order[np.isin(order, group_of_row[strata == stratum])]
        _spread(
            own[np.argsort(stratum_of_group[own] == stratum, kind="stable")], part_of_group, wanted
        )
    return part_of_group[group_of_row]


def _rarest_first(strata: NDArray[Any]) -> list[Any]:
    values, counts = np.unique(strata, return_counts=True)
    return list(values[np.argsort(counts, kind="stable")])


def _spread(own: NDArray[np.intp], part_of_group: NDArray[np.intp], shares: list[float]) -> None:
    """Give each part one of these groups, from the end, if another has two. The first gets one."""
    for part in np.flatnonzero(shares):
        counts = np.bincount(part_of_group[own], minlength=len(shares))
        if not counts[part] and (counts.max() > 1 or part == 0):
            part_of_group[own[part_of_group[own] == counts.argmax()][-1]] = part


def quantile_strata(values: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """Strata for a numeric target; missing values get one of their own."""
    edges = np.nanquantile(values, np.linspace(0, 1, _QUANTILE_STRATA + 1)[1:-1])
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))
