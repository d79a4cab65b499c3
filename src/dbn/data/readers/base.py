"""What a reader is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dbn.data.raw import RawData, Stacked
from dbn.errors import DBNError
from dbn.settings import TABLE_KEYS, DataSettings

LabelKind = Literal["classes", "amounts", "unknown"]


class Source(DataSettings):
    """The `data` section of params.yaml, and what the task takes the labels to be."""

    labels_are: LabelKind = "unknown"


class Reader(ABC):
    """Turns one kind of file or folder into raw rows, at training and at predict time alike."""

    serves = "array"  # the kind of encoder whose models can take these rows

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Whether this is a file or folder of the reader's kind."""

    @abstractmethod
    def read(self, path: Path, source: Source) -> RawData:
        """Its rows, with their labels if it has any. `source` has the `data` keys of the params."""

    def read_parts(self, paths: list[Path], source: Source) -> tuple[RawData, list[int]]:
        """Several paths end to end, and how many rows each gave."""
        refuse_keys(source, TABLE_KEYS, f"is for a table, which {paths[0]} is not")
        return joined([self.read(path, source) for path in paths], paths)

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        """Rows for a trained model. `as_written` asks that nothing be converted."""
        return self.read(path, Source(source=str(path)))


def paths_in(source: Path) -> list[Path]:
    """The file itself, or all below the folder that is not hidden, as `.git` and `__MACOSX` are."""
    return [
        path
        for path in ([source] if source.is_file() else sorted(source.rglob("*")))
        if not any(part.startswith((".", "__")) for part in path.relative_to(source).parts)
    ]


def refuse_keys(settings: DataSettings, keys: Iterable[str], reason: str) -> None:
    for key in keys:
        if getattr(settings, key) != DataSettings.model_fields[key].default:
            raise DBNError(f"data.{key} {reason}. Remove it.")


def joined(pieces: list[RawData], paths: list[Path]) -> tuple[RawData, list[int]]:
    if len(pieces) == 1:
        return pieces[0], [len(pieces[0].labels)]
    shapes = [piece.features.shape[1:] for piece in pieces]
    for shape, path in zip(shapes, paths, strict=True):
        if shape != shapes[0]:
            raise DBNError(
                f"{path} has rows of shape {shape}, {paths[0]} of {shapes[0]}. Make them match."
            )
    first, features = pieces[0], [piece.features for piece in pieces]
    whole = replace(
        first,
        features=_stacked(features),
        groups=None if first.groups is None else np.concatenate([x.groups for x in pieces]),
        names={key: [x for piece in pieces for x in piece.names[key]] for key in first.names},
        labels=np.concatenate([piece.labels for piece in pieces]),
        parts=np.concatenate([piece.parts for piece in pieces]),
        notes=[note for piece in pieces for note in piece.notes],
    )
    return whole, [len(piece.labels) for piece in pieces]


def _stacked(arrays: list[Any]) -> Any:
    if not hasattr(arrays[0], "toarray"):
        return Stacked(arrays)
    from scipy.sparse import vstack  # slow to import

    return vstack(arrays, format="csr")
