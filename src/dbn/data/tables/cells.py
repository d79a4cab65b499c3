"""One column of a table, read as text or as numbers. A column's index holds its row numbers."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.errors import DBNError

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null")
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"  # \d takes any script's digits
CODE = r"0\d"  # "007" starts like a name, not like an amount
_CELLS_TO_JUDGE_BY = 2000
_DECORATED_NUMBER = r"[-+(−]?[$€£¥]?\s?-?\d[\d.,' \xa0\u202f]*\s?[%$€£¥)-]?"


def as_text(column: Any) -> Any:
    """Trimmed text, with 3.0 as "3", so that a level reads the same from any file format."""
    text = column.astype("str").fillna("").str.strip()
    if column.dtype.kind == "f":
        return text.str.removesuffix(".0")
    return text


def as_levels(column: Any) -> Any:
    """Text in which every way to write a missing cell is "", 3.0 is 3, and True is true."""
    text = as_text(column).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    lower = text.str.lower()
    return text.mask(lower.isin(["true", "false"]), lower).mask(lower.isin(MISSING), "")


def holds_numbers(column: Any) -> bool:
    """Whether most cells are numbers, so that the others are slips rather than categories."""
    if column.dtype.kind in "iuf":
        return True
    cells = as_text(column)
    cells = cells[~cells.str.lower().isin(MISSING)]
    cells = cells.iloc[:: 1 + len(cells) // _CELLS_TO_JUDGE_BY]
    return bool(2 * cells.str.fullmatch(f"{NUMBER}|{_DECORATED_NUMBER}").sum() > len(cells))


def as_numbers(column: Any, remedy: str = "") -> NDArray[np.float64]:
    """Missing cells become NaN; anything else that is no finite number is an error."""
    if column.dtype.kind in "iufb":
        numbers = column.to_numpy(float, na_value=np.nan)
        wrong = np.isinf(numbers)
    else:
        cells = as_text(column)
        plain = cells.str.fullmatch(NUMBER).to_numpy(bool)
        numbers = cells.where(plain).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
        wrong = np.isinf(numbers)
        if not plain.all():
            wrong[~plain] = as_levels(cells[~plain]) != ""
    if wrong.any():
        first = int(wrong.argmax())
        raise DBNError(
            f"{place(column.index[first])}, column {column.name!r}: {str(column.iloc[first])!r} is "
            f"not a plain number. Write it like 1234.5, or leave the cell empty{remedy}."
        )
    return np.asarray(numbers)


def place(entry: Any) -> str:
    """An index entry, which is a row number or a file with a row number, for a message."""
    return f"{entry[0]}, row {entry[1]}" if isinstance(entry, tuple) else f"Row {entry}"


def warn_of_twins(names: Iterable[str], column: str) -> list[str]:
    """Values that differ only in case, accents' encoding or a final stop are probably slips."""
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            return [
                f"Warning: {column!r} has both {first!r} and {name!r}. "
                "If they are one, spell them alike."
            ]
    return []
