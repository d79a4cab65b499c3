"""From raw data to a split, an encoder and encoded rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.data.dataset import DataInfo, Dataset
from dbn.data.encoding import schema
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.documents import DocumentEncoder, TextSource
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.encoding.vocabulary import UNSPACED, Vocabulary
from dbn.data.leaks import warn_of_leaks
from dbn.data.parts import divide
from dbn.data.periods import hold_counters
from dbn.data.raw import PART_NAMES, TRAIN, UNLABELLED, RawData, chunks, is_documents, is_table
from dbn.data.readers.base import Source, refuse_keys
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.settings import MAX_UNITS, TEXT_KEYS, DataSettings

TargetFor = Callable[[RawData, NDArray[np.intp]], tuple[Target, list[str]]]


def prepare(raw: RawData, source: Source, target_for: TargetFor) -> Dataset:
    """`target_for` is given the training rows' numbers, and also says in words what it found."""
    notes = list(raw.notes)
    parts, groups, folds = divide(raw, source, notes)
    train, order = np.flatnonzero(parts == TRAIN), np.argsort(parts, kind="stable")
    encoder: ArrayEncoder | TableEncoder
    if is_documents(raw):
        encoder, sparse = _count_words(raw, train, source, notes)
    else:
        refuse_keys(source, TEXT_KEYS, "is for documents, which this source does not have")
        encoder, sparse = _fit_encoder(raw, train, source, notes), None
    target, task = target_for(raw, train)
    if is_table(raw.features) and source.labels_are != "unknown":
        notes += warn_of_leaks(raw, train, source.labels_are == "amounts")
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
    return Dataset(info, encoded() if sparse is None else sparse[order], targets, groups[order])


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


def _count_words(
    raw: RawData, train: NDArray[np.intp], settings: DataSettings, notes: list[str]
) -> tuple[DocumentEncoder, Any]:
    unused = "units", "binarize", "local_contrast", "image_size", "colour"
    refuse_keys(settings, unused, "has no use with documents")
    if len(raw.words or ()) > MAX_UNITS:
        raise DBNError(f"The vocabulary is over the limit of {MAX_UNITS:,} words. Drop the rarest.")
    vocabulary = (
        Vocabulary(words=raw.words) if raw.words else Vocabulary.fit(raw.features[train], settings)
    )
    shape, origin = (len(vocabulary.words),), raw.origin or TextSource()
    encoder = DocumentEncoder(
        shape=shape, vocabulary=vocabulary, origin=origin, format=settings.format
    )
    lengths = np.ravel((counts := encoder.counts(raw.features)).sum(1))
    notes.append(f"The median document has {np.median(lengths):,.0f} words of the vocabulary.")
    if len(empty := np.flatnonzero(lengths == 0)):
        name = next((x[empty[0]] for x in raw.names.values()), f"number {empty[0] + 1:,}")
        notes.append(
            f"Warning: {len(empty):,} document(s) are empty or have no word of the vocabulary, "
            f"such as {name}. They are kept, but count in no perplexity."
            + f" {UNSPACED}"
            * (2 * len(empty) > len(lengths) and not settings.characters)
        )
    return encoder, counts


def _fit_encoder(
    raw: RawData, train: NDArray[np.intp], settings: DataSettings, notes: list[str]
) -> ArrayEncoder | TableEncoder:
    encoder: ArrayEncoder | TableEncoder
    if settings.local_contrast and len(raw.features.shape) < 3:
        raise DBNError("data.local_contrast is for images, and these rows are none. Remove it.")
    if is_table(raw.features):
        if settings.binarize != "none":
            raise DBNError("data.binarize is for images and arrays. Set it to none for a table.")
        encoder = schema.fit_encoder(raw.features, train, settings.units, notes, settings.steps)
        encoder.headerless, encoder.separator = raw.headerless, settings.separator
        encoder.encoding, encoder.sheet = settings.encoding, settings.sheet
        if raw.times is not None:
            hold_counters(encoder, raw.features, raw.times, train)
    else:
        if settings.binarize != "none" and settings.units == "gaussian":
            raise DBNError("data.binarize makes bits, which need data.units: bernoulli or auto.")
        units = settings.units if settings.binarize == "none" else "bernoulli"
        if settings.local_contrast and units == "bernoulli":
            raise DBNError("data.local_contrast needs data.units: gaussian, and no data.binarize.")
        encoder = ArrayEncoder.fit(
            raw.features, train, "gaussian" if settings.local_contrast else units
        )
        encoder.adopt_depth(raw.image_depth)
        if settings.local_contrast:
            sample = next(chunks(raw.features, np.random.default_rng(0).permutation(train)))
            encoder.adopt_contrast(sample, settings.local_contrast)
        encoder.threshold = settings.binarize == "threshold"
    encoder.format = settings.format
    if encoder.width > MAX_UNITS:
        raise DBNError(
            f"A row needs {encoder.width:,} units, over the limit of {MAX_UNITS:,}. Use fewer "
            "columns or smaller images."
        )
    return encoder
