"""From raw data to a split, an encoder and a target: everything but the encoding itself."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.dataset import DataInfo
from dbn.data.encoding import schema
from dbn.data.encoding.encoder import ArrayEncoder, TableEncoder
from dbn.data.raw import PART_NAMES, TEST, TRAIN, UNLABELLED, VALIDATION, RawData, chunks, is_table
from dbn.data.splits import deal, quantile_strata
from dbn.data.summary import describe
from dbn.data.tables import cells
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.settings import MAX_UNITS, DataSettings, TaskName

_CROSS_VALIDATE_UP_TO = 1000
_DEFAULT_FOLDS = 5
_FEWEST_LABELS = 10
_FEWEST_DISTINCT_ROWS = 50
_MOST_AMBIGUOUS_VALUES = 20


@dataclass(frozen=True)
class Prepared:
    """`order` lists the source's rows as they are to be stored; the arrays follow it."""

    info: DataInfo
    features: Any
    order: NDArray[np.intp]
    targets: NDArray[np.float32]
    groups: NDArray[np.int64]

    @property
    def rows(self) -> Iterator[NDArray[np.float32]]:
        """Encoded, a chunk at a time."""
        random = np.random.default_rng(0)
        for rows in chunks(self.features, self.order, self.info.encoder.width):
            encoded = self.info.encoder.encode(rows)
            if self.info.binarize == "sample":
                encoded = (random.random(encoded.shape) < encoded).astype(np.float32)
            yield encoded


def prepare(raw: RawData, settings: DataSettings) -> Prepared:
    notes = list(raw.notes)
    task = _task(raw, settings)
    if task == "reconstruct":
        raw = replace(
            raw, labels=np.full_like(raw.labels, UNLABELLED) if _numeric(raw) else raw.labels
        )
    groups = _groups(raw, notes)
    folds = _folds(raw, task, settings)
    parts = _split(raw, task, groups, folds, settings)
    train = np.flatnonzero(parts == TRAIN)
    encoder = _fit_encoder(raw, train, settings, notes)
    target = Target.fit(task, raw.target_name, raw.labels[train])
    if task == "reconstruct" and 1 < len(classes := sorted(set(raw.labels) - {UNLABELLED})) <= 20:
        target = target.model_copy(update={"classes": classes})  # only to colour the map of codes

    notes += cells.warn_of_twins(target.classes, raw.target_name)
    order = np.argsort(parts, kind="stable")
    counts = [int((parts == part).sum()) for part in (TRAIN, VALIDATION, TEST)]
    info = DataInfo(
        encoder=encoder,
        target=target,
        counts=(counts[0], counts[1], counts[2]),
        folds=folds,
        binarize=settings.binarize,
        notes=[*describe(raw, target, encoder, counts, folds), *notes],
    )
    return Prepared(info, raw.features, order, target.encode(raw.labels[order]), groups[order])


def _numeric(raw: RawData) -> bool:
    """Whether the labels could be measurements."""
    values = set(raw.labels) - {UNLABELLED}
    return not raw.labels_are_classes and all(
        re.fullmatch(cells.NUMBER, value) and not re.match(cells.CODE, value) for value in values
    )


def _task(raw: RawData, settings: DataSettings) -> TaskName:
    values = set(raw.labels) - {UNLABELLED}
    if not values and settings.task in ("classify", "regress"):
        raise DBNError(f"data.task is {settings.task}, but no row has a label. Set data.target.")
    if settings.task == "regress":
        cells.as_numbers(pd.Series(raw.labels, name=raw.target_name))
    if settings.task != "auto":
        return settings.task
    if not values:
        return "reconstruct"
    if not _numeric(raw) or len(values) <= 2:
        return "classify"
    if len(values) > _MOST_AMBIGUOUS_VALUES or any(float(value) % 1 for value in values):
        return "regress"
    raise DBNError(
        f"The target {raw.target_name!r} holds {len(values)} distinct whole numbers, which could "
        "be classes or amounts. Set data.task to classify or regress."
    )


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


def _folds(raw: RawData, task: TaskName, settings: DataSettings) -> int:
    labelled = len(raw.labels) if task == "reconstruct" else int((raw.labels != UNLABELLED).sum())
    if labelled < _FEWEST_LABELS:
        raise DBNError(
            f"{settings.source} has {labelled} usable rows; a comparison needs at least "
            f"{_FEWEST_LABELS}. Add rows, or label more of them."
        )
    can_rotate = task != "reconstruct" and not (raw.parts != TRAIN).any()
    if settings.folds == "auto":
        return _DEFAULT_FOLDS if can_rotate and labelled <= _CROSS_VALIDATE_UP_TO else 1
    if settings.folds > 1 and not can_rotate:
        raise DBNError(
            "data.folds: cross-validation needs labels, and a source without test or validation "
            "parts of its own. Set it to auto."
        )
    return settings.folds


def _split(
    raw: RawData, task: TaskName, groups: NDArray[Any], folds: int, settings: DataSettings
) -> NDArray[np.int8]:
    labelled = (raw.labels != UNLABELLED) | (task == "reconstruct")
    if folds > 1:
        if len(np.unique(groups[labelled])) < max(_FEWEST_LABELS, 2 * folds):
            raise DBNError(
                f"Too few distinct labelled rows or groups for {folds} folds. Lower data.folds, "
                "or check data.group."
            )
        return raw.parts
    if task == "regress":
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
    if task == "classify":  # a class too rare to divide is trained on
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
        encoder.headerless = raw.headerless
    else:
        if settings.binarize != "none" and settings.units == "gaussian":
            raise DBNError("data.binarize makes bits, which need data.units: bernoulli or auto.")
        units = settings.units if settings.binarize == "none" else "bernoulli"
        encoder = ArrayEncoder.fit(raw.features, train, units)
        encoder.threshold = settings.binarize == "threshold"
    encoder.format = settings.format
    if encoder.width > MAX_UNITS:
        raise DBNError(
            f"A row needs {encoder.width:,} units, over the limit of {MAX_UNITS:,}. Use fewer "
            "columns or smaller images."
        )
    return encoder
