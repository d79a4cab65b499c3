"""Columns that give the target away, alone or as a sum or product of several."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.encoding.schema import listed
from dbn.data.raw import UNLABELLED, RawData
from dbn.data.tables import dates

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 5000, 4_000_000, 30
_FEWEST_CHANGES_BY_CHANCE = 15
_LEFT_OF_CLASSES, _LEFT_OF_AMOUNTS, _LEFT_BY_A_FORMULA = 0.03, 0.01, 1e-4  # shares unexplained
_MOST_TERMS, _LEAST_WEIGHT, _MOST_GAPS = 200, 0.005, 0.2


def warn_of_leaks(raw: RawData, train: NDArray[np.intp], amounts: bool) -> list[str]:
    """Judged on a sample of the labelled training rows."""
    rows = np.random.default_rng(0).permutation(train[raw.labels[train] != UNLABELLED])
    rows = rows[: np.clip(_MOST_CELLS // raw.features.shape[1], 200, _MOST_ROWS)]
    if len(rows) < _FEWEST_ROWS:
        return []
    table, labels = raw.features.iloc[rows], raw.labels[rows]
    target = labels.astype(float) if amounts else pd.factorize(labels)[0]
    kinds = np.array([dtype.kind for dtype in table.dtypes])
    values = np.empty(table.shape)
    values[:, kinds == "f"] = numbers = table.loc[:, kinds == "f"].to_numpy(float)
    for n in np.flatnonzero(kinds != "f"):
        column = table.iloc[:, n]
        values[:, n] = (
            dates.seconds(column.to_numpy()) if kinds[n] == "M" else column.factorize()[0]
        )
    alone = _tell_alone(values, np.isin(kinds, ["f", "M"]), target, amounts)
    found = {"": table.columns[alone]} if alone.any() else {}
    if amounts:
        others = ~alone[kinds == "f"]
        numbers, names = numbers[:, others], table.columns[kinds == "f"][others]
        terms = _terms(numbers, target) or _terms(_logarithm(numbers), _logarithm(target))
        found |= {" together": names[terms]} if terms else {}
    return [
        f"Warning: the target {raw.target_name!r} is given away by "
        f"{listed(list(map(repr, names)))}{how}. List under data.drop what is not known when a "
        "prediction is needed, or the scores will flatter."
        for how, names in found.items()
    ]


def _tell_alone(values: Any, ordered: Any, target: Any, amounts: bool) -> NDArray[np.bool_]:
    """For each column, whether rows that are neighbours in it have the same target."""
    order = np.argsort(values, axis=0, kind="stable")
    paired = ordered | (np.diff(np.take_along_axis(values, order, 0), axis=0) == 0)
    pairs, shares = paired.sum(0), np.unique(target, return_counts=True)[1] / len(target)
    changes_by_chance = pairs * (1 - (shares**2).sum())
    if amounts:
        ranks = pd.Series(target).rank().to_numpy()
        left = (np.diff(ranks[order], axis=0) ** 2 * paired).sum(0)
        tells = left <= _LEFT_OF_AMOUNTS * pairs * 2 * ranks.var()
    else:
        changes = ((np.diff(target[order], axis=0) != 0) & paired).sum(0)
        tells = changes - ordered * (len(shares) - 1) <= _LEFT_OF_CLASSES * changes_by_chance
    fewest = max(_FEWEST_CHANGES_BY_CHANCE, 0 if amounts else 2 * len(shares))
    return np.asarray(tells & (changes_by_chance >= fewest) & (2 * pairs >= len(target)))


def _terms(numbers: Any, target: Any) -> list[int]:
    """The columns of which the target is a weighted sum, if it is one."""
    numbers, target = numbers[~np.isnan(target)], target[~np.isnan(target)]
    if len(target) < _FEWEST_ROWS:
        return []
    gaps, scaled = np.isnan(numbers), _standardised(numbers)
    target = _standardised(target[:, None])[:, 0]
    columns = np.argsort(-np.abs(target @ scaled), kind="stable")
    columns = columns[gaps.mean(0)[columns] <= _MOST_GAPS][: min(_MOST_TERMS, len(target) // 4)]
    whole = ~gaps[:, columns].any(1)
    if whole.sum() < 2 * len(columns) + 10 or not np.ptp(target[whole]):
        return []
    design = np.column_stack([scaled[np.ix_(whole, columns)], np.ones(whole.sum())])
    weights = np.linalg.lstsq(design, target[whole])[0]
    if np.var(design @ weights - target[whole]) > _LEFT_BY_A_FORMULA * np.var(target[whole]):
        return []
    return sorted(columns[np.abs(weights[:-1]) > _LEAST_WEIGHT])


def _standardised(numbers: Any) -> Any:
    frame = pd.DataFrame(numbers)
    frame /= frame.abs().max()  # squares must not overflow
    return ((frame - frame.mean()) / frame.std()).fillna(0).to_numpy()


def _logarithm(numbers: Any) -> Any:
    return np.log(np.where(numbers > 0, numbers, np.nan))
