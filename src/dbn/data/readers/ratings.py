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
from dbn.data.readers.base import Reader, Source
from dbn.data.tables import cells
from dbn.data.tables.decimals import with_decimal_points
from dbn.data.tables.delimited import Hints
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
        return RawData.of(_read_marks(path, find_columns(source), notes), notes=notes)

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        return histories(_read_marks(path, encoder.columns, []), encoder.items)


def find_columns(settings: DataSettings) -> RatingColumns:
    path = Path(settings.source)
    given = {"user": settings.user, "item": settings.item, "target": settings.target}
    known = {column for column in given.values() if isinstance(column, str)}
    first = next(_blocks(path, Hints(settings.header, known)))
    names = [
        schema.column_name(first, column, f"data.{key} ({path})")
        for key, column in given.items()
        if column is not None
    ]
    if len(set(names)) < len(names):
        raise DBNError("data.user, data.item and data.target must name different columns.")
    return RatingColumns(
        names=names, liked=settings.liked, headerless=first.columns[0] == "column_0"
    )


def _read_marks(path: Path, columns: RatingColumns, notes: list[str]) -> Any:
    hints = Hints(False if columns.headerless else "auto", set(columns.names), notes=notes)
    return marks(pd.concat(_blocks(path, hints)), columns, notes)


def marks(table: Any, columns: RatingColumns, notes: list[str]) -> Any:
    """Of several rows for one user and item, the last one counts."""
    if absent := [name for name in columns.names if name not in table.columns]:
        raise DBNError(f"The ratings lack the column {absent[0]!r}. Add it.")
    ids = {}
    for role, name in zip(("user", "item"), columns.names, strict=False):
        ids[role] = cells.as_text(table[name])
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
    item = pd.Index(items).get_indexer(marked["item"])
    known = item >= 0
    entries = marked["mark"].to_numpy()[known], (user[known], item[known])
    rows = csr_array(entries, shape=(len(users), len(items)))
    return RawData.of(rows, names={"user": list(users)})


def _blocks(path: Path, hints: Hints) -> Any:
    if not Ratings().recognises(path):
        raise DBNError(f"{path} is no table of ratings. Give a CSV, TSV or Parquet file.")
    return tables.read_blocks(path, hints)
