"""From raw data to a split, an encoder and encoded rows."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.dataset import DataInfo, Dataset
from dbn.data.encoding import schema
from dbn.data.encoding.encoder import ArrayEncoder, TableEncoder
from dbn.data.raw import PART_NAMES, TEST, TRAIN, UNLABELLED, VALIDATION, RawData, chunks, is_table
from dbn.data.readers.base import Source
from dbn.data.splits import deal, quantile_strata
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.settings import MAX_UNITS, DataSettings

_CROSS_VALIDATE_UP_TO = 1000
_DEFAULT_FOLDS = 5
_FEWEST_LABELS = 10
_FEWEST_DISTINCT_ROWS = 50

TargetFor = Callable[[RawData, NDArray[np.intp]], tuple[Target, list[str]]]


def prepare(raw: RawData, source: Source, target_for: TargetFor) -> Dataset:
    """`target_for` is given the training rows' numbers, and also says in words what it found."""
    notes = list(raw.notes)
    labelled = (raw.labels != UNLABELLED) | (source.labels_are == "unknown")
    groups = _groups(raw, notes)
    folds = _folds(raw, int(labelled.sum()), source)
    parts = _split(raw, labelled, groups, folds, source)
    train, order = np.flatnonzero(parts == TRAIN), np.argsort(parts, kind="stable")
    encoder = _fit_encoder(raw, train, source, notes)
    target, task = target_for(raw, train)
    counts = np.bincount(parts, minlength=3).tolist()
    info = DataInfo(
        encoder=encoder,
        target=target,
        counts=tuple(counts),
        folds=folds,
        binarize=source.binarize,
        notes=[*_describe(raw, encoder, counts, folds), *task, *notes],
    )

    def encoded() -> Iterator[NDArray[Any]]:
        random = np.random.default_rng(0)
        for rows in map(encoder.encode, chunks(raw.features, order, encoder.width)):
            yield random.random(rows.shape) < rows if source.binarize == "sample" else rows

    targets = target.encode(raw.labels[order], source.labels_are == "amounts")
    return Dataset(info, encoded(), targets, groups[order])


def _describe(raw: RawData, encoder: Any, counts: list[int], folds: int) -> list[str]:
    split = ", ".join(f"{n:,} {name}" for n, name in zip(counts, PART_NAMES, strict=True))
    if folds > 1:
        split = f"{folds}-fold cross-validation; pretraining sees every row's features"
    units = Counter(kind for kind, size in encoder.layout for _ in range(size))
    visible = ", ".join(f"{size:,} {kind}" for kind, size in units.items())
    shape = " x ".join(map(str, encoder.image_shape or ()))
    return [
        f"{len(raw.labels):,} rows, {(raw.labels != UNLABELLED).sum():,} labelled: {split}.",
        f"Visible units: {visible}{shape and f' from {shape} images'}.",
    ]


def _groups(raw: RawData, notes: list[str]) -> NDArray[np.int64]:
    """A number that identical rows share, as do rows of one `data.group`."""
    if is_table(raw.features):
        digests = pd.util.hash_pandas_object(raw.features, index=False).to_numpy()
    else:
        rows = (row for chunk in chunks(raw.features) for row in chunk)
        digests = np.array([hashlib.sha1(row.tobytes()).digest() for row in rows], dtype=object)
    groups, distinct = pd.factorize(digests)
    if repeats := len(groups) - len(distinct):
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
    parts[dealt] = deal(groups[dealt], strata[dealt], [1 - sum(held_out), *held_out])
    part_of_group = np.full(groups.max() + 1, TRAIN, np.int8)
    part_of_group[groups[dealt]] = parts[dealt]
    if settings.labels_are == "classes":  # a class too rare to divide is trained on
        part_of_group[groups[dealt & ~np.isin(strata, strata[parts == TRAIN])]] = TRAIN
    parts[open_rows] = part_of_group[groups[open_rows]]
    for part, name in enumerate(PART_NAMES):
        if not (labelled & (parts == part)).any():
            raise DBNError(
                f"The {name} split has no labelled rows. Label more rows, or check data.group, "
                "data.validation and data.test. Name a part without labels `unlabelled`."
            )
    return parts


def _fit_encoder(
    raw: RawData, train: NDArray[np.intp], settings: DataSettings, notes: list[str]
) -> ArrayEncoder | TableEncoder:
    encoder: ArrayEncoder | TableEncoder
    if is_table(raw.features):
        if settings.binarize != "none":
            raise DBNError("data.binarize is for images and arrays. Set it to none for a table.")
        encoder = schema.fit_encoder(raw.features, train, settings.units, notes)
        encoder.headerless, encoder.separator = raw.headerless, settings.separator
    else:
        if settings.binarize != "none" and settings.units == "gaussian":
            raise DBNError("data.binarize makes bits, which need data.units: bernoulli or auto.")
        units = settings.units if settings.binarize == "none" else "bernoulli"
        encoder = ArrayEncoder.fit(raw.features, train, units)
        encoder.adopt_depth(raw.image_depth)
        encoder.threshold = settings.binarize == "threshold"
    encoder.format = settings.format
    if encoder.width > MAX_UNITS:
        raise DBNError(
            f"A row needs {encoder.width:,} units, over the limit of {MAX_UNITS:,}. Use fewer "
            "columns or smaller images."
        )
    return encoder
