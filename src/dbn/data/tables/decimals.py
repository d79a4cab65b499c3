"""Decimal commas."""

from collections.abc import Iterable
from typing import Any

from dbn.data.tables import cells
from dbn.errors import DBNError

_DECIMAL_COMMA = r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?"
_MAY_BE_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"


def with_decimal_points(table: Any, names: Iterable[str]) -> Any:
    """Turn 1,5 into 1.5 in these columns. If every 1,234 could as well be a thousand, leave them
    to be refused."""
    text = {name: table[name] for name in names if name in table and table[name].dtype == "str"}
    marked = {
        name: column.str.fullmatch(_DECIMAL_COMMA)
        for name, column in text.items()
        if column.str.contains(",", regex=False).any() and cells.holds_numbers(column)
    }
    commas = {name: text[name][mask] for name, mask in marked.items() if mask.any()}
    if all(found.str.fullmatch(_MAY_BE_THOUSANDS).all() for found in commas.values()):
        return table
    for name, column in text.items():
        points = column[column.str.fullmatch(r"[+-]?\d+\.\d+")]
        if len(points) and cells.holds_numbers(column):
            other, found = next(iter(commas.items()))
            raise DBNError(
                f"{cells.place(points.index[0])}, column {name!r}: {points.iloc[0]!r} has a point, "
                f"but {found.iloc[0]!r} in column {other!r} has a decimal comma. Use one decimal "
                "mark and no thousands separators, or list a column under data.categorical."
            )
    pointed = {
        name: text[name].mask(marked[name], text[name].str.replace(",", ".")) for name in commas
    }
    return table.assign(**pointed)
