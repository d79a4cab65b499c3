"""Documents: a folder of text files, in which a subfolder is a class; or a column of a table or
of JSON Lines. Their rows are texts."""

import io
import json
import tarfile
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dbn.data.encoding.documents import TextSource
from dbn.data.encoding.schema import column_name
from dbn.data.raw import TEST, UNLABELLED, RawData, class_of
from dbn.data.readers.base import Reader, Source, joined, paths_in, refuse_keys
from dbn.data.readers.tables import Tables, labels_in, read_blocks
from dbn.data.tables import cells
from dbn.data.tables.layout import Hints
from dbn.errors import DBNError

_TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst", ".eml", "")
_JSON_LINES = (".jsonl", ".ndjson")
_LARGEST_FILE = 20_000_000


class Documents(Reader):
    serves = "documents"

    def recognises(self, path: Path) -> bool:
        if path.is_dir():
            return any(map(_is_text, _files(path)))
        return _is_table(path) or _is_text(path)

    def read(self, path: Path, source: Source) -> RawData:
        if _is_table(path):
            return _read_column(path, source)
        refuse_keys(source, ("text", "target", "group"), f"is for a table, which {path} is not")
        return _read_files(path, source.encoding)

    def read_parts(self, paths: list[Path], source: Source) -> tuple[RawData, list[int]]:
        unused = "drop", "time", "decimal", "date_order", "steps"
        refuse_keys(source, unused, "has no use with documents")
        if paths[0].is_file() and not _is_table(paths[0]):
            raise DBNError(
                f"data.source: {paths[0]} is of no known kind, or one document. Give a folder of "
                "them, or say what it is with data.format."
            )
        pieces = [self.read(path, source) for path in paths]
        for piece, path in zip(pieces, paths, strict=True) if paths[1:] else ():
            rows = (f"row {number + 1}" for number in range(len(piece.labels)))
            piece.names = {"file": [f"{path.name}/{x}" for x in piece.names.get("file", rows)]}
        return joined(pieces, paths)

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        origin = encoder.origin
        if not _is_table(path) or (_is_text(path) and not origin.txt_is_table):
            return _read_files(path, origin.encoding)
        column = origin.column or "text"
        hints = Hints(
            origin.header, {column}, origin.separator, origin.encoding, origin.sheet, True
        )
        table = _table(path, replace(hints, keep_row_names=as_written))
        return RawData.of(table if as_written else _texts(table, column, path), notes=hints.notes)


def read_posts(archive: Path) -> RawData:
    """20 Newsgroups as published, without the headers, which give the group away."""
    with tarfile.open(archive) as posts:
        files = ((PurePath(entry.name), posts.extractfile(entry)) for entry in posts)
        texts = {name: file.read().decode("latin-1") for name, file in files if file}
    names = sorted(texts)
    bodies = np.array([texts[name].partition("\n\n")[2] for name in names], object)
    raw = RawData.of(bodies, [name.parent.name for name in names], labels_are_classes=True)
    raw.parts[[name.parts[0].endswith("test") for name in names]] = TEST
    raw.names = {"file": [name.as_posix() for name in names]}
    return raw


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES or path.suffix[1:].isdecimal()


def _is_table(path: Path) -> bool:
    return path.is_file() and (_is_json_lines(path) or Tables().recognises(path))


def _is_json_lines(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_JSON_LINES)


def _files(folder: Path) -> list[Path]:
    return list(filter(Path.is_file, paths_in(folder)))


def _read_files(source: Path, encoding: str) -> RawData:
    found = _files(source) if source.is_dir() else [source]
    if not (paths := list(filter(_is_text, found))):
        raise DBNError(f"{source} holds no text files. Give a folder of .txt or .md files.")
    names = [path.relative_to(source if source.is_dir() else source.parent) for path in paths]
    others = [path for path in found if not _is_text(path)]
    return RawData.of(
        np.array([_read_text(path, encoding) for path in paths], object),
        list(map(class_of, names)),
        labels_are_classes=True,
        names={"file": [name.as_posix() for name in names]},
        notes=[
            f"Warning: {len(others):,} file(s) are no plain text, such as {x}." for x in others[:1]
        ],
        origin=TextSource(encoding=encoding),
    )


def _read_text(path: Path, encoding: str) -> str:
    if path.stat().st_size > _LARGEST_FILE:
        raise DBNError(f"{path} is over the limit of {_LARGEST_FILE:,} bytes a document. Split it.")
    try:
        if "\0" not in (text := path.read_text(encoding=encoding)):  # as UTF-16 would have
            return text.removeprefix("\ufeff")
    except UnicodeError:
        pass
    raise _not_text(path, encoding)


def _not_text(path: Path, encoding: str) -> DBNError:
    return DBNError(
        f"{path} is not {encoding.upper()} text. Save it so, or train with data.encoding set to "
        "that of all the files, such as cp1252 or utf-16."
    )


def _read_column(path: Path, source: Source) -> RawData:
    roles = {"text": "text" if source.text is None else source.text}
    roles |= {key: x for key in ("target", "group") if (x := getattr(source, key)) is not None}
    known = {column for column in roles.values() if isinstance(column, str)}
    hints = Hints(source.header, known, source.separator, source.encoding, source.sheet)
    table, notes = _table(path, hints), hints.notes
    names = {key: column_name(table, x, f"data.{key} ({path})") for key, x in roles.items()}
    if (target := names.get("target")) == names["text"]:
        raise DBNError("data.text and data.target must name different columns.")
    is_class = target in {column_name(table, x, "data.categorical") for x in source.categorical}
    how = source.model_dump(include={"header", "separator", "encoding", "sheet"})
    return RawData.of(
        _texts(table, names["text"], path),
        None if target is None else labels_in(table[target], is_class, source, notes),
        groups=cells.as_ids(table[names["group"]], notes).to_numpy(object)
        if "group" in names
        else None,
        target_name=target or "label",
        labels_are_classes=is_class,
        notes=notes,
        origin=TextSource(column=names["text"], txt_is_table=_is_text(path), **how),
    )


def _texts(table: Any, column: str, path: Path) -> Any:
    if column not in table.columns:
        raise DBNError(f"{path} has no column {column!r} for the texts. Give theirs that name.")
    return cells.as_text(table[column]).to_numpy(object)


def _table(path: Path, hints: Hints) -> Any:
    if not _is_json_lines(path):
        return pd.concat(read_blocks(path, hints))
    try:
        with io.TextIOWrapper(pa.input_stream(path), hints.encoding) as file:
            lines = enumerate((line.removeprefix("\ufeff") for line in file), start=1)
            records = {
                (str(path), n): _record(x, f"{path}, line {n}") for n, x in lines if x.strip()
            }
    except UnicodeError as error:
        raise _not_text(path, hints.encoding) from error
    if not records:
        raise DBNError(f"{path} has no rows. Add the data.")
    table = pd.DataFrame(list(records.values()), pd.MultiIndex.from_tuples(records), dtype="str")
    return table.fillna(UNLABELLED)


def _record(line: str, place: str) -> dict[str, str]:
    """Every value as text, as in a CSV file."""
    try:
        fields = json.loads(line).items()
    except (ValueError, AttributeError) as error:
        raise DBNError(
            f'{place} is no JSON object. Write one a line, like {{"text": "…"}}.'
        ) from error
    return {key: x if isinstance(x, str) else json.dumps(x) for key, x in fields if x is not None}
