"""Choosing the reader for a path, and finding a folder's parts."""

import csv
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dbn import registry
from dbn.data.encoding.encoder import Encoder
from dbn.data.raw import TEST, TRAIN, UNLABELLED, UNLABELLED_NAMES, VALIDATION, RawData
from dbn.data.readers import READERS
from dbn.data.readers.base import Reader, Source
from dbn.errors import DBNError

_PARTS = {"train": TRAIN, "test": TEST} | dict.fromkeys(("validation", "valid", "val"), VALIDATION)
_OF_ARCHIVES = zlib.error, zipfile.BadZipFile, tarfile.TarError


def read_source(source: Source) -> RawData:
    notes: list[str] = []
    with reading(path := Path(source.source)):
        names, paths = zip(*_find_parts(path, notes), strict=True)
        has_texts = source.text is not None and source.format == "auto"
        named = "documents" if has_texts else source.format
        readers = _readers(*READERS) if named == "auto" else _readers(named)
        found = (r for r in readers if named != "auto" or r.recognises(paths[0]))
        if (reader := next(found, None)) is None:
            raise DBNError(
                f"data.source: {paths[0]} is of no known kind. Give a CSV, TSV, .xlsx, Parquet, "
                "JSON Lines, LIBSVM, .npy or .npz file, a folder of images, texts or IDX files, or "
                "a folder with train and test parts; or say what it is with data.format."
            )
        raw, sizes = reader.read_parts(list(paths), source)
    raw.parts = np.maximum(raw.parts, np.int8(np.repeat([_PARTS.get(n, 0) for n in names], sizes)))
    raw.labels[np.repeat([name not in _PARTS for name in names], sizes)] = UNLABELLED
    raw.notes += notes
    return raw


def read_inputs(path: Path, encoder: Encoder, as_written: bool = False) -> RawData:
    """New rows for a trained model. Its notes say what the user should check."""
    with reading(path):
        named = list(_readers(encoder.format)) if encoder.format != "auto" else []
        suited = [*named, *(r for r in _readers(*READERS) if r.serves == encoder.kind)]
        if not (readers := [reader for reader in suited if reader.recognises(path)] + named):
            raise DBNError(f"The model cannot take {path}. Give it {encoder.takes}.")
        raw = readers[0].read_new(path, encoder, as_written)
    raw.notes += encoder.doubts(raw.features)
    return raw


def _readers(*names: str) -> Iterator[Reader]:
    return (registry.load(name, READERS, Reader)() for name in names)


def last_changes(source: Path) -> list[tuple[Path, int]]:
    return [
        (path, path.stat().st_mtime_ns) for path in (source, *source.rglob("*")) if path.exists()
    ]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise DBNError(f"{path} does not exist. Check the path.")
    try:
        yield
    except DBNError:
        raise
    except (ValueError, OSError, EOFError, csv.Error, *_OF_ARCHIVES) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise DBNError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        if "allow_pickle" in str(error) or "Python objects" in str(error):
            raise DBNError(
                f"{path} holds Python objects. Save text labels as y.astype(str)."
            ) from error
        raise DBNError(f"{path} cannot be read ({error}). Save or download it again.") from error


def _find_parts(path: Path, notes: list[str]) -> list[tuple[str, Path]]:
    """The files or folders to read, each with the name of its part; training rows come first."""
    if path.is_file():
        return [("train", path)]
    children = [
        child
        for child in sorted(path.iterdir())
        if not (child.is_file() and child.name.startswith("vocab"))
        if not child.name.startswith(".") and not child.name.endswith((".labels.npy", ".dvc"))
    ]
    found = [
        (name, child)
        for name in (*_PARTS, *UNLABELLED_NAMES)
        for child in children
        if Path(child.name.lower().removesuffix(".gz")).stem == name
    ]
    unread = [child for child in children if child not in dict(found).values()]
    trains_are_a_class = len(found) == 1 and found[0][1].is_dir() and any(map(Path.is_dir, unread))
    if "train" not in dict(found) or trains_are_a_class:
        return [("train", path)]
    if unread:
        notes.append(f"Warning: not read, as no part or a second file for one: {unread[0].name}.")
    return list(dict(found).items())
