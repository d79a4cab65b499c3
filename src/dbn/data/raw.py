"""Data as read from a source, before any splitting or encoding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

TRAIN, VALIDATION, TEST = 0, 1, 2
PART_NAMES = ("train", "validation", "test")
UNLABELLED = ""
UNLABELLED_NAMES = ("unlabelled", "unlabeled")
ARRAYS = "arrays"  # the image depth of rows that came from no image files

_CHUNK_CELLS = 4_000_000

Texts = NDArray[np.object_]


@dataclass
class RawData:
    """`features` is a data frame, or an array of rows, texts or (height, width[, 3]) images.

    Labels are text, as the user wrote them. `parts` holds the split that the source itself
    prescribes; its training rows may be split further. `names` says whose each row is, as a
    column for the output.
    """

    features: Any
    labels: Texts
    parts: NDArray[np.int8]
    groups: Texts | None = None
    target_name: str = "label"
    labels_are_classes: bool = False
    names: dict[str, list[str]] = field(default_factory=dict)
    headerless: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    image_depth: str = ARRAYS
    times: NDArray[Any] | None = None  # of `data.time`: dates or numbers
    words: list[str] | None = None  # if the features are sparse counts of these
    origin: Any = None  # how documents were read, to read new ones alike

    @classmethod
    def of(cls, features: Any, labels: Any = None, **details: Any) -> "RawData":
        """An array of rows or images, with a text label for each: "" for none."""
        rows = features.shape[0]
        labels = np.array([UNLABELLED] * rows if labels is None else labels, dtype=object)
        return cls(features, labels, np.full(rows, TRAIN, np.int8), **details)


class Stacked:
    """Arrays end to end, without copying the ones that are memory-mapped."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.arrays = arrays
        self.starts = np.cumsum([0, *map(len, arrays)])
        self.shape = (int(self.starts[-1]), *arrays[0].shape[1:])
        self.dtype = np.result_type(*(array.dtype for array in arrays))

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, wanted: NDArray[np.intp] | slice) -> NDArray[Any]:
        index = np.arange(len(self))[wanted] if isinstance(wanted, slice) else wanted
        rows = np.empty((len(index), *self.shape[1:]), self.dtype)
        for array, start in zip(self.arrays, self.starts, strict=False):
            inside = (index >= start) & (index < start + len(array))
            rows[inside] = array[index[inside] - start]
        return rows


def is_table(features: Any) -> bool:
    return hasattr(features, "iloc")


def is_documents(raw: RawData) -> bool:
    return raw.words is not None or len(raw.features.shape) == 1


def class_of(file: PurePath) -> str:
    """The subfolder of a source that it lies in."""
    folder = file.parts[0] if len(file.parts) > 1 else UNLABELLED
    return UNLABELLED if folder.lower() in UNLABELLED_NAMES else folder


def chunks(
    features: Any, index: NDArray[np.intp] | None = None, width: int = 0, cells: int = _CHUNK_CELLS
) -> Iterator[Any]:
    """Dense pieces of these rows, small enough to hold even when encoded `width` wide."""
    index = np.arange(features.shape[0]) if index is None else index
    size = max(1, cells // max(width, int(np.prod(features.shape[1:])), 1))
    for start in range(0, len(index), size):
        piece = index[start : start + size]
        rows = features.iloc[piece] if is_table(features) else features[piece]
        yield rows.toarray() if hasattr(rows, "toarray") else rows


def marked_unlabelled(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """-1 is no label, as in scikit-learn, if two or more classes remain and none is negative."""
    text = np.asarray(labels).astype(str)
    marks = np.isin(text, ("-1", "-1.0"))
    others = np.unique(text[~marks])
    return marks & (len(others) > 1 and not np.strings.startswith(others, "-").any())
