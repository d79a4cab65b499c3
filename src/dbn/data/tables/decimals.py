"""Decimal commas."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from dbn.data.tables import cells
from dbn.errors import DBNError

DECIMAL_COMMA = r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?"
MAY_BE_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
_DECIMAL_POINT = r"[+-]?\d+\.\d+"


def with_decimal_points(table: Any, names: Collection[str]) -> Any:
    """Turn 1,5 into 1.5 in these columns. If every 1,234 could as well be a thousand, leave them
    to be refused."""
    if not (comma := first_comma(table, names)):
        return table
    if point := first_point(table, names):
        row, name, cell = point
        raise DBNError(
            f"{cells.place(row)}, column {name!r}: {cell!r} has a point, but {comma[2]!r} in "
            f"column {comma[1]!r} has a decimal comma. Use one decimal mark and no thousands "
            "separators, or list a column under data.categorical."
        )
    pieces, changed = [], []
    for run, text in cells.text_runs(table, names):
        if (marked := _among_numbers(text, len(run), DECIMAL_COMMA)).any():
            pointed = text.mask(marked, text.str.replace(",", "."))
            pieces.append(cells.text_frame(pointed.to_numpy(), table.index, run))
            changed += run
    return pd.concat([table.drop(columns=changed), *pieces], axis=1)[table.columns]


def first_comma(table: Any, names: Collection[str]) -> tuple[Any, str, str] | None:
    """The row, column and text of a number whose comma can only be a decimal mark."""
    return _first(table, names, ",", DECIMAL_COMMA, unless=MAY_BE_THOUSANDS)


def first_point(table: Any, names: Collection[str]) -> tuple[Any, str, str] | None:
    return _first(table, names, ".", _DECIMAL_POINT)


def _first(
    table: Any, names: Collection[str], mark: str, pattern: str, unless: str = ""
) -> tuple[Any, str, str] | None:
    for run, text in cells.text_runs(table, names):
        if text.str.contains(mark, regex=False).any():
            found = _among_numbers(text, len(run), pattern) & ~text.str.fullmatch(unless)
            if found.any():
                row, column = divmod(first := int(found.argmax()), len(run))
                return table.index[row], run[column], text.iloc[first]
    return None


def _among_numbers(text: Any, columns: int, pattern: str) -> Any:
    found = text.str.fullmatch(pattern).to_numpy(bool)
    return found & np.tile(
        cells.mostly_numbers(text, columns, found | text.str.fullmatch(cells.NUMBER)),
        len(text) // columns,
    )
