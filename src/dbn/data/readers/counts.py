"""Word counts in LIBSVM files, `label index:count …`, with a vocabulary of one word a line."""

import gzip
import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dbn.data.encoding.documents import TextSource
from dbn.data.raw import UNLABELLED, RawData, marked_unlabelled
from dbn.data.readers.base import Reader, Source, joined, refuse_keys
from dbn.errors import DBNError
from dbn.settings import TABLE_KEYS, TEXT_KEYS

_SUFFIXES = (".libsvm", ".svm", ".svmlight", ".feat")
_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"
_LINE = re.compile(rf"\s*({_NUMBER}(\s+\d+:{_NUMBER})*)?\s*(#.*)?", re.DOTALL)


class Counts(Reader):
    serves = "documents"

    def recognises(self, path: Path) -> bool:
        return path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)

    def read(self, path: Path, source: Source) -> RawData:
        return self.read_parts([path], source)[0]

    def read_parts(self, paths: list[Path], source: Source) -> tuple[RawData, list[int]]:
        refuse_keys(source, (*TABLE_KEYS, *TEXT_KEYS, "target"), "has no use with ready counts")
        words, files = _vocabulary(paths[0]), list(map(_parse, paths))
        if words is None:
            raise DBNError(f"{paths[0]} has no vocabulary.txt beside it. Add one, a word a line.")
        first = int(all(counts.indices.all() for counts, _ in files))
        pieces = [
            RawData.of(_from_index(first, counts, len(words), path), [f"{x:.15g}" for x in labels])
            for path, (counts, labels) in zip(paths, files, strict=True)
        ]
        for piece, path in zip(pieces, paths, strict=True):
            piece.names = _names(path, len(piece.labels))
        raw, sizes = joined(pieces, paths)
        raw.labels_are_classes = all((labels % 1 == 0).all() for _, labels in files)
        unknown = marked_unlabelled(raw.labels) | (len(set(raw.labels)) == 1)
        raw.labels[unknown] = UNLABELLED
        raw.words, raw.origin = words, TextSource(first_index=first)
        raw.notes.append(f"Index {first} is taken for the vocabulary's first word, {words[0]!r}.")
        return raw, sizes

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        if encoder.origin.first_index is None:
            raise DBNError(f"The model was trained on texts, and {path} has counts. Give it texts.")
        if _vocabulary(path) not in (None, encoder.vocabulary.words):
            raise DBNError(f"The vocabulary beside {path} is not the model's. Count by that one.")
        counts = _from_index(encoder.origin.first_index, _parse(path)[0], encoder.width, path)
        return RawData.of(counts, names=_names(path, counts.shape[0]))


def _names(path: Path, rows: int) -> dict[str, list[str]]:
    return {"document": [f"{path.name}:{number}" for number in range(1, rows + 1)]}


def _vocabulary(path: Path) -> list[str] | None:
    if (file := min(path.parent.glob("vocab*"), default=None)) is None:
        return None
    try:
        words = [line.strip() for line in file.read_text("utf-8-sig").rstrip().split("\n")]
    except UnicodeError as error:
        raise DBNError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    if all(re.fullmatch(r"\S+\s+\d+", line) for line in words):  # each with its total
        words = [line.split()[0] for line in words]
    seen = {""}
    for number, word in enumerate(words, start=1):
        if word in seen or "\0" in word:
            raise DBNError(f"{file}, line {number} has no new word. List each once, one a line.")
        seen.add(word)
    return words


def _parse(path: Path) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file  # slow to import

    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            file.seek(3 * (file.read(3) == b"\xef\xbb\xbf"))
            counts, labels = load_svmlight_file(file, dtype=np.float32, zero_based=True)
    except (ValueError, OverflowError) as error:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            bad = next((n for n, line in enumerate(file, 1) if not _LINE.fullmatch(line)), 0)
        raise DBNError(
            f"{path}{f', line {bad}' * bool(bad)} is not LIBSVM ({error}). Write a number, then "
            "index:count pairs in rising order."
        ) from error
    if not len(labels):
        raise DBNError(f"{path} has no documents. Add some.")
    if (bad_cells := ~((counts.data >= 0) & (counts.data % 1 == 0))).any():
        cell = bad_cells.argmax()
        raise DBNError(
            f"{path}, document {counts.indptr.searchsorted(cell, 'right')}: {counts.data[cell]:g} "
            "is no count. Give whole numbers of words, not weights such as TF-IDF."
        )
    return counts, labels


def _from_index(first: int, counts: Any, width: int, path: Path) -> Any:
    if (outside := (counts.indices < first) | (counts.indices >= first + width)).any():
        cell = outside.argmax()
        raise DBNError(
            f"{path}, document {counts.indptr.searchsorted(cell, 'right')}: the index "
            f"{counts.indices[cell]} is outside the vocabulary, {first} to {first + width - 1}. "
            "Check that the two belong together."
        )
    places = (counts.indices - first).astype(np.int32), counts.indptr.astype(np.int32)
    return csr_array((counts.data, *places), (counts.shape[0], width))
