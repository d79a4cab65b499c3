"""NumPy files. `.npy` is memory-mapped, so it may be larger than memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dbn.data.raw import UNLABELLED, RawData, Texts, marked_unlabelled
from dbn.data.readers.base import Reader, Source
from dbn.data.tables import cells
from dbn.errors import DBNError
from dbn.settings import MAX_UNITS, Column

_FEATURE_KEYS = ("x", "images", "features", "data")
_LABEL_KEYS = ("y", "labels", "target")
_MOST_INTEGER_CLASSES = 100


class Arrays(Reader):
    def recognises(self, path: Path) -> bool:
        return path.suffix.lower() in (".npy", ".npz") or (path / "features.npy").is_file()

    def read(self, path: Path, source: Source) -> RawData:
        path, target = path / "features.npy" if path.is_dir() else path, source.target
        if path.suffix.lower() == ".npz":
            features, labels = _from_archive(path, target)
        else:
            features, beside = np.load(path, mmap_mode="r"), _labels_file(path)
            # DVC watches nothing outside the source, so only a folder has a file of labels.
            labels = np.load(beside) if Path(source.source).is_dir() and beside.exists() else None
        if isinstance(target, int):
            if labels is not None:
                raise DBNError(f"data.target: {path} has labels of its own. Set it to null.")
            if features.ndim != 2 or not -(width := features.shape[1]) <= target < width:
                raise DBNError(f"data.target: {path}, {features.shape}, has no column {target}.")
            ends = {0: features[:, 1:], width - 1: features[:, :-1]}  # these stay mapped
            labels, rest = features[:, target], ends.get(target % width)
            features = np.delete(features, target, axis=1) if rest is None else rest
        elif target is not None and labels is None:
            raise DBNError(f"data.target: {path} has no named columns. Give a position instead.")
        return from_arrays(features, labels, path, source.labels_are == "amounts")

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        return RawData.of(super().read_new(path, encoder).features)


def _labels_file(path: Path) -> Path:
    return path.with_name(
        "labels.npy" if path.name == "features.npy" else f"{path.stem}.labels.npy"
    )


def from_arrays(features: Any, labels: Any, path: Path, amounts: bool = False) -> RawData:
    features = _as_rows_or_images(features, path)
    if labels is None:
        return RawData.of(features)
    if labels.shape not in ((len(features),), (len(features), 1)):
        raise DBNError(
            f"{path} has {len(features):,} rows but labels of shape {labels.shape}. Give one "
            "label a row."
        )
    text: Texts = cells.as_text(pd.Series(labels.ravel())).to_numpy(object, copy=True)
    raw = RawData.of(features, text)
    raw.labels_are_classes = labels.dtype.kind != "f" and len(set(text)) <= _MOST_INTEGER_CLASSES
    if not amounts and raw.labels_are_classes and (marked := marked_unlabelled(text)).any():
        raw.notes.append(f"{path.name}: rows labelled -1 are taken as unlabelled.")
        raw.labels[marked] = UNLABELLED
    return raw


def _from_archive(path: Path, target: Column | None) -> tuple[Any, Any]:
    with np.load(path) as archive:
        keys = {key.lower(): key for key in archive.files}
        label_key = next((keys[key] for key in _LABEL_KEYS if key in keys), None)
        label_key = target if isinstance(target, str) else label_key
        others = [key for key in archive.files if key != label_key]
        named = [keys[key] for key in _FEATURE_KEYS if key in keys] or others
        if len(named) != 1 or label_key not in (None, *archive.files):
            raise DBNError(
                f"{path} holds the arrays {archive.files}. Save the rows as x, and any labels as "
                "y or under the name in data.target."
            )
        return archive[named[0]], archive[label_key] if label_key else None


def _as_rows_or_images(features: Any, path: Path) -> Any:
    if features.ndim == 4 and features.shape[-1] not in (1, 3) and features.shape[1] in (1, 3):
        features = np.moveaxis(features, 1, -1)
    if features.ndim == 4 and features.shape[-1] == 1:
        features = features[..., 0]
    fits = features.ndim in (2, 3) or (features.ndim == 4 and features.shape[-1] == 3)
    if not fits or features.dtype.kind not in "biuf" or not features.size:
        raise DBNError(
            f"{path} holds {features.dtype} of shape {features.shape}. Save numbers shaped "
            "(rows, columns), (images, height, width) or (images, height, width, 3)."
        )
    if (width := features[0].size) > MAX_UNITS:
        raise DBNError(
            f"{path} has {width:,} values a row, over the limit of {MAX_UNITS:,}. Use fewer "
            "columns or smaller images."
        )
    return features
