"""Which rows of a source train, which validate and which test."""

import hashlib
import itertools
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.periods import split_by_time
from dbn.data.raw import (
    PART_NAMES,
    TEST,
    TRAIN,
    UNLABELLED,
    VALIDATION,
    RawData,
    chunks,
    is_documents,
    is_table,
)
from dbn.data.readers.base import Source
from dbn.data.splits import deal, quantile_strata
from dbn.data.target import FEWEST_ROWS_OF_A_CLASS
from dbn.errors import DBNError

_CROSS_VALIDATE_UP_TO = 1000
_DEFAULT_FOLDS = 5
_FEWEST_LABELS = 10
_FEWEST_DISTINCT_ROWS = 50


def divide(raw: RawData, source: Source, notes: list[str]) -> tuple[Any, NDArray[np.int64], int]:
    """Each row's part and group, and the number of folds; with several, all rows are training."""
    labelled = (raw.labels != UNLABELLED) | (source.labels_are == "unknown")
    groups = _groups(raw, notes)
    folds = _folds(raw, int(labelled.sum()), source)
    if raw.times is None:
        parts = _split(raw, labelled, groups, folds, source)
    else:
        parts, folds = split_by_time(raw, raw.times, labelled, source, notes), 1
    for part, name in enumerate(PART_NAMES if folds == 1 else ()):
        if not (labelled & (parts == part)).any():
            raise DBNError(
                f"The {name} split has no labelled rows. Label more rows, or check data.group, "
                "data.validation and data.test. Name a part without labels `unlabelled`."
            )
    if source.labels_are == "classes":
        _check_classes(raw, groups, parts if folds == 1 else None, notes)
    return parts, groups, folds


def _groups(raw: RawData, notes: list[str]) -> NDArray[np.int64]:
    """A number that identical rows share, as do rows of one `data.group`."""
    if is_table(raw.features):
        digests = pd.util.hash_pandas_object(raw.features, index=False).to_numpy()
    elif hasattr(raw.features, "toarray"):
        table, ends = raw.features, itertools.pairwise(raw.features.indptr)
        cells = (table.indices[a:b].tobytes() + table.data[a:b].tobytes() for a, b in ends)
        digests = np.array([hashlib.sha1(own).digest() for own in cells], dtype=object)
    elif is_documents(raw):
        digests = raw.features[:]
    else:
        rows = (row for chunk in chunks(raw.features) for row in chunk)
        digests = np.array([hashlib.sha1(row.tobytes()).digest() for row in rows], dtype=object)
    groups, distinct = pd.factorize(digests)
    if (repeats := len(groups) - len(distinct)) and raw.times is None:
        if len(distinct) < min(_FEWEST_DISTINCT_ROWS, repeats):
            notes.append(f"Warning: only {len(distinct)} rows are distinct, so splits share rows.")
            groups = np.arange(len(groups))
        else:
            notes.append(f"{repeats:,} rows repeat an earlier row; splitting keeps them together.")
    if raw.groups is not None:
        groups = _merged(groups, raw.groups)
    for first, second in itertools.combinations((TRAIN, VALIDATION, TEST), 2):
        if shared := np.isin(groups[raw.parts == second], groups[raw.parts == first]).sum():
            notes.append(
                f"Warning: {shared:,} of the given {PART_NAMES[second]} rows repeat a "
                f"{PART_NAMES[first]} row or share its group, which flatters the scores."
            )
    return np.asarray(groups, np.int64)


def _merged(groups: NDArray[Any], names: NDArray[Any]) -> NDArray[Any]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    named = names != ""
    links = groups[named], len(groups) + pd.factorize(names[named])[0]
    graph = coo_array((np.ones(named.sum()), links), shape=(2 * len(groups),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][groups])


def _folds(raw: RawData, labelled: int, settings: Source) -> int:
    if labelled < _FEWEST_LABELS:
        raise DBNError(
            f"{settings.source} has {labelled} usable rows; a comparison needs at least "
            f"{_FEWEST_LABELS}. Add rows, or label more of them."
        )
    can_rotate = settings.labels_are != "unknown" and not (raw.parts != TRAIN).any()
    if settings.folds == "auto":
        return _DEFAULT_FOLDS if can_rotate and labelled <= _CROSS_VALIDATE_UP_TO else 1
    if settings.folds > 1 and not can_rotate:
        raise DBNError(
            "data.folds: cross-validation needs labels, and a source without test or validation "
            "parts of its own. Set it to auto."
        )
    return settings.folds


def _split(
    raw: RawData, labelled: NDArray[np.bool_], groups: NDArray[Any], folds: int, settings: Source
) -> NDArray[np.int8]:
    if folds > 1:
        if len(np.unique(groups[labelled])) < max(_FEWEST_LABELS, 2 * folds):
            raise DBNError(
                f"Too few distinct labelled rows or groups for {folds} folds. Lower data.folds, "
                "or check data.group."
            )
        return raw.parts
    if settings.labels_are == "amounts":
        strata = quantile_strata(np.where(labelled, raw.labels, "nan").astype(float))
    else:
        strata = pd.factorize(raw.labels, sort=True)[0]
    held_out = [
        0.0 if (raw.parts == part).any() else share
        for part, share in ((VALIDATION, settings.validation), (TEST, settings.test))
    ]
    parts, open_rows = raw.parts.copy(), raw.parts == TRAIN
    dealt = open_rows & labelled
    shares, classes = [1 - sum(held_out), *held_out], settings.labels_are == "classes"
    parts[dealt] = deal(groups[dealt], strata[dealt], shares, classes=classes)
    part_of_group = np.full(groups.max() + 1, TRAIN, np.int8)
    part_of_group[groups[dealt]] = parts[dealt]
    parts[open_rows] = part_of_group[groups[open_rows]]
    return parts


def _check_classes(raw: RawData, groups: Any, parts: Any, notes: list[str]) -> None:
    """A part that lacks a class would choose epochs, or give a verdict, without it."""
    rows = pd.DataFrame({"label": raw.labels, "group": groups, "part": parts})
    by_class = rows[rows.label != UNLABELLED].groupby("label")
    is_given = (raw.parts != TRAIN).any()
    trained = set(raw.labels[raw.parts == TRAIN])
    # Classes that training lacks have their own message, which is the better one.
    for label, own in by_class if by_class.ngroups > 1 and trained >= set(by_class.groups) else ():
        if by_class.ngroups > 2 and len(own) < FEWEST_ROWS_OF_A_CLASS:
            continue  # a stray label, which has its own warning
        if not is_given and (count := own.group.nunique()) < len(PART_NAMES):
            raise DBNError(
                f"The class {label!r} is in only {count} distinct row(s) or data.group value(s), "
                "but training, validation and test need one each. Add some, or merge the class."
            )
        lacking = [PART_NAMES[n] for n in (VALIDATION, TEST) if n not in set(own.part)]
        if lacking and parts is not None:
            message = f"The {lacking[0]} rows have no {label!r}."
            if by_class.ngroups == 2:
                key = "group" if raw.times is None else "time"
                raise DBNError(f"{message} Add some to that part, or check data.{key}.")
            notes.append(f"Warning: {message} Its scores leave that class out.")
