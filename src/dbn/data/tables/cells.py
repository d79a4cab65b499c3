"""A table's columns, read as text or as numbers. A column's index holds its row numbers."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbn.errors import DBNError

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null")
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"  # \d takes any script's digits
CODE = r"0\d"  # "007" starts like a name, not like an amount
_WIDE = 200  # beyond this many columns, pandas' cost for each outweighs Python's for each cell
SPACES = " \xa0\u2009\u202f"
UNIT = r"%|(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|zł|kr"
_BEFORE, _AFTER = (f"(?:[{signs}{SPACES}]|{UNIT})*" for signs in ("-+−(", "-)"))
_DOTTED_DATE = r"\d\d?\.\d\d?\.(?:\d\d){1,2}|\d{4}\.\d\d?\.\d\d?"
_WRITTEN_NUMBER = re.compile(
    rf"(?!(?:{_DOTTED_DATE})$){_BEFORE}[.,]?[0-9][0-9.,'’{SPACES}]*(?:[eE][+-]?[0-9]+)?{_AFTER}"
    rf"|(?:{UNIT})[{SPACES}]*-|-[{SPACES}]*(?:{UNIT})"
)
_LONGEST_NUMBER = 100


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


def with_text_names(table: Any) -> Any:
    return table if table.columns.inferred_type == "string" else table.rename(columns=str)


def text_frame(flat: Any, index: Any, names: Any) -> Any:
    """A table of these cells, which come row after row."""
    if (width := len(names)) > _WIDE:
        grid = np.array(flat, object).reshape(-1, width)
        return pd.DataFrame(grid, index, names, object, copy=False)
    text = pa.array(flat, pa.large_string())
    columns = [text.take(np.arange(first, len(flat), width)) for first in range(width)]
    return (
        pa.table(columns, list(map(str, names))).to_pandas().set_axis(index).set_axis(names, axis=1)
    )


def text_runs(table: Any, names: Iterable[str]) -> Iterator[tuple[list[str], Any]]:
    """Those of these columns that hold text, with their cells row after row.

    A wide table's come all at once, others one at a time.
    """
    is_text = np.array([dtype.kind not in "iufb" for dtype in table.dtypes], bool)
    wanted = is_text & table.columns.astype(object).isin(list(names))
    if len(run := table.columns[wanted].tolist()) > _WIDE:
        flat = table.loc[:, is_text].to_numpy(object).compress(wanted[is_text], axis=1).ravel()
        is_strings = pd.api.types.infer_dtype(flat, skipna=False) == "string"
        yield (
            run,
            as_text(pa.array(flat, pa.string()).to_pandas() if is_strings else pd.Series(flat)),
        )
    else:
        yield from (([name], as_text(table[name])) for name in run)


def look_like_numbers(text: Any) -> NDArray[np.bool_]:
    """With any separators, signs and units. Arrow would compile the pattern at every call."""
    short = (cell if len(cell) <= _LONGEST_NUMBER else "" for cell in text.tolist())
    return np.fromiter(map(bool, map(_WRITTEN_NUMBER.fullmatch, short)), bool, len(text))


def mostly_numbers(text: Any, columns: int, plain: Any = None) -> NDArray[np.bool_]:
    """For each column of a run, whether so many cells are numbers that the others are slips.

    `plain` marks the cells that are known to be numbers, to save time.
    """
    votes = np.array(text.str.fullmatch(NUMBER) if plain is None else plain, np.int8)
    codes, others = pd.factorize(text[votes == 0])
    verdicts = np.where(look_like_numbers(others), 1, -1)
    votes[votes == 0] = np.where(others.str.lower().isin(MISSING), 0, verdicts)[codes]
    return np.asarray(votes.reshape(-1, columns).sum(0) > 0)


def number_columns(table: Any, names: Collection[str]) -> list[str]:
    found = {name: dtype.kind in "iuf" for name, dtype in table.dtypes.items()}
    for run, text in text_runs(table, names):
        found.update(zip(run, mostly_numbers(text, len(run)), strict=True))
    return [name for name in names if found.get(name)]


def holds_numbers(column: Any) -> bool:
    return bool(number_columns(column.to_frame("cells"), ["cells"]))


def parsed(text: Any) -> NDArray[np.float64]:
    """NaN for every cell that is no plain number."""
    strings = pa.array(text)
    plain = pc.if_else(pc.match_substring_regex(strings, f"^{NUMBER}$"), strings, None)
    return np.asarray(plain.cast(pa.float64())).copy()  # Arrow's own memory is read-only


def numbers_by_name(
    table: Any, names: Collection[str], remedy: str = "", skip_words: bool = False
) -> dict[str, NDArray[np.float64]]:
    """Missing cells become NaN; anything else that is no finite number is an error.

    `skip_words` leaves out the columns that are not mostly numbers.
    """
    numbers: dict[str, NDArray[np.float64]] = {}
    for run, text in text_runs(table, names):
        values = parsed(text)
        unread = np.isnan(values)
        values[unread] = np.where(text[unread].str.lower().isin(MISSING), np.nan, np.inf)
        kept = mostly_numbers(text, len(run), ~unread) if skip_words else [True] * len(run)
        columns = zip(run, values.reshape(-1, len(run)).T.copy(), strict=True)
        numbers.update(itertools.compress(columns, kept))
    kinds, wanted = "iuf" if skip_words else "iufb", set(names)
    unindexed = table.reset_index(drop=True)  # pandas copies the index for every column
    for name, dtype in zip(table.columns.tolist(), table.dtypes, strict=True):
        if dtype.kind in kinds and name in wanted:
            numbers[name] = unindexed[name].to_numpy(float, na_value=np.nan)
    for name, values in numbers.items():
        if (wrong := np.isinf(values)).any():
            cell = str(table[name].iloc[first := int(wrong.argmax())])
            odd = "".join(
                [f" (it has U+{ord(sign):04X})" for sign in cell if not sign.isascii()][:1]
            )
            raise DBNError(
                f"{place(table.index[first])}, column {name!r}: {cell!r} is not a plain "
                f"number{odd}. Write it like 1234.5, or leave the cell empty{remedy}."
            )
    return numbers


def as_numbers(column: Any, remedy: str = "") -> NDArray[np.float64]:
    name = str(column.name)
    return numbers_by_name(column.to_frame(name), [name], remedy)[name]


def plain_ids(ids: Any) -> Any:
    """1.0 as 1, the way it was before a program took the ids for amounts. 007 stays 007."""
    return ids.str.replace(r"^(-?\d+)(?:\.0+|,00?)$", r"\1", regex=True)


def as_ids(column: Any, notes: list[str]) -> Any:
    """Text as typed, but for an id that is written both like 1 and like 1.0."""
    text = as_text(column)
    spellings = pd.Series(text.unique())
    plain = plain_ids(spellings)
    twins = spellings[plain.duplicated(keep=False) & (plain != spellings)]
    if twins.empty:
        return text
    notes.append(
        f"Column {column.name!r}: ids such as {twins.iloc[0]!r} and {plain[twins.index[0]]!r} "
        "are taken as one."
    )
    return text.mask(text.isin(twins), plain_ids(text))


def place(entry: Any) -> str:
    """An index entry, which is a row number or a file with a row number, for a message."""
    return f"{entry[0]}, row {entry[1]}" if isinstance(entry, tuple) else f"Row {entry}"


def near_twins(names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """For each name that has one, another that differs from it only in case, accents' encoding,
    underscores for blanks or a final stop."""
    alike = defaultdict(list)
    for other in others:
        alike[_gist(other)].append(other)
    return {name: twin for name in names for twin in alike[_gist(name)][::-1] if twin != name}


def warn_of_twins(names: Iterable[str], column: str) -> list[str]:
    """Near twins are probably slips."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(_gist(name), name)) != name:
            return [
                f"Warning: {column!r} has both {first!r} and {name!r}. "
                "If they are one, spell them alike."
            ]
    return []


def _gist(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().replace("_", " ").rstrip(".\0")
