"""A long table of user, item and perhaps rating, as one sparse row for each user."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dbn.data.encoding import schema
from dbn.data.encoding.encoder import RatingColumns
from dbn.data.raw import RawData
from dbn.data.readers import tables
from dbn.data.readers.arrays import Arrays
from dbn.data.readers.base import Reader, Source
from dbn.data.tables import cells
from dbn.data.tables.decimals import with_decimal_points
from dbn.data.tables.layout import Hints
from dbn.errors import DBNError
from dbn.settings import DataSettings

LIKED, ONLY_SEEN = 1, -1


class Ratings(Reader):
    serves = "likes"

    def recognises(self, path: Path) -> bool:
        return tables.Tables().recognises(path)

    def read(self, path: Path, source: Source) -> RawData:
        """A frame of `user`, `item` and `mark`, which is LIKED or ONLY_SEEN."""
        notes: list[str] = []
        columns = find_columns(source)
        table, item = read_columns(path, columns, notes), columns.names[1]
        if item in table:  # only here: a stored model may know 1 and 1.0 as two items
            table[item] = cells.as_ids(table[item], notes)
        return RawData.of(marks(table, columns, notes), notes=notes)

    def read_parts(self, paths: list[Path], source: Source) -> tuple[RawData, list[int]]:
        raw = self.read(Path(source.source), source)  # a log has no parts: a folder is refused
        return raw, [len(raw.labels)]

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        table = read_columns(path, encoder.columns, [], set(encoder.items))
        return histories(marks(table, encoder.columns, []), encoder.items)


def find_columns(settings: DataSettings) -> RatingColumns:
    path = Path(settings.source)
    given = {"user": settings.user, "item": settings.item, "target": settings.target}
    known = {column for column in given.values() if isinstance(column, str)}
    first = next(_blocks(path, tables.hints_of(settings, known)))
    tables.require_columns(first, path)
    names = [
        schema.column_name(first, column, f"data.{key} ({path})")
        for key, column in given.items()
        if column is not None
    ]
    if len(set(names)) < len(names):
        raise DBNError("data.user, data.item and data.target must name different columns.")
    return RatingColumns(
        names=names,
        liked=settings.liked,
        headerless=first.columns[0] == "column_0",
        separator=settings.separator,
        encoding=settings.encoding,
        sheet=settings.sheet,
    )


def read_columns(
    path: Path, columns: RatingColumns, notes: list[str], items: set[str] | None = None
) -> Any:
    hints = Hints(
        False if columns.headerless else "auto",
        set(columns.names),
        columns.separator,
        columns.encoding,
        columns.sheet,
        for_model=items is not None,
        verbatim=items or set(),
        notes=notes,
    )
    return pd.concat(_blocks(path, hints))


def marks(table: Any, columns: RatingColumns, notes: list[str]) -> Any:
    """Of several rows for one user and item, the last one counts."""
    if absent := [name for name in columns.names if name not in table.columns]:
        raise DBNError(f"The ratings lack the column {absent[0]!r}. Add it.")
    ids = {}
    for role, name in zip(("user", "item"), columns.names, strict=False):
        ids[role] = (
            cells.as_ids(table[name], notes) if role == "user" else cells.as_text(table[name])
        )
        if len(empty := table.index[ids[role] == ""]):
            raise DBNError(
                f"{cells.place(empty[0])}, column {name!r}: the {role} is empty. Fill it in, or "
                "remove the row."
            )
    mark = np.full(len(table), LIKED, np.float32)
    if columns.liked is not None:
        name = columns.names[2]
        ratings = cells.as_numbers(with_decimal_points(table, [name])[name])
        mark[~(ratings >= columns.liked)] = ONLY_SEEN
        if unrated := np.isnan(ratings).sum():
            notes.append(f"{unrated:,} row(s) have no rating, and count as seen but not liked.")
    latest = pd.DataFrame(ids | {"mark": mark}).drop_duplicates(["user", "item"], keep="last")
    if repeats := len(table) - len(latest):
        notes.append(f"{repeats:,} row(s) repeat a user and item; the last of each counts.")
    return latest


def histories(marked: Any, items: list[str]) -> RawData:
    """Users by these items, in the order in which the users first appear."""
    user, users = pd.factorize(marked["user"])
    item = _positions(marked["item"], items)
    known = (item >= 0) & ~pd.Index(user * (len(items) + 1) + item).duplicated(keep="last")
    entries = marked["mark"].to_numpy()[known], (user[known], item[known])
    rows = csr_array(entries, shape=(len(users), len(items)))
    return RawData.of(rows, names={"user": list(users)})


def _positions(ids: Any, items: list[str]) -> Any:
    """Each id's place among the items, or -1. An item spelt like it comes before its twin."""
    codes, spellings = pd.factorize(ids)
    exact = {item: n for n, item in enumerate(items)}
    plain = {item: n for n, item in enumerate(cells.plain_ids(pd.Series(items, dtype="str")))}
    pairs = zip(spellings, cells.plain_ids(spellings), strict=True)
    return np.array([exact.get(typed, plain.get(twin, -1)) for typed, twin in pairs], int)[codes]


def _blocks(path: Path, hints: Hints) -> Any:
    if not path.is_file() or Arrays().recognises(path):
        raise DBNError(f"{path} is no table of ratings. Give a CSV, TSV, .xlsx or Parquet file.")
    return tables.read_blocks(path, hints)
