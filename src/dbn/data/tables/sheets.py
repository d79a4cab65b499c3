"""A sheet of an Excel workbook, as the CSV that it would be saved as."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from dbn.data.tables import decimals
from dbn.data.tables.delimited import read_lines
from dbn.data.tables.layout import Hints
from dbn.errors import DBNError

SUFFIXES = (".xlsx", ".xlsm")
_ROWS_TO_INSPECT = 60


def read_sheet(path: Path, hints: Hints) -> Iterator[Any]:
    columns = (pd.Series(column, dtype=object) for column in zip_longest(*_rows(path, hints)))
    text = pd.DataFrame(dict(enumerate(_as_text(c) for c in columns if c.notna().any())))
    lines = text.to_csv(index=False, header=False, lineterminator="\n").split("\n")[:-1]
    as_csv = replace(hints, separator=",", for_model=False)
    return read_lines(path, (f"{line}\n" for line in lines), as_csv)


def _rows(path: Path, hints: Hints) -> list[tuple[Any, ...]]:
    import openpyxl  # slow to import, and a served model does without it

    # It warns of styles and extensions, which are no part of the data.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs store wrong ones
            sheet = book[_sheet_name(path, book.worksheets, hints)]
            return list(sheet.iter_rows(values_only=True))
        except (KeyError, SyntaxError) as error:
            raise DBNError(f"{path} is no sound Excel workbook. Save it again.") from error


def _sheet_name(path: Path, sheets: list[Any], hints: Hints) -> str:
    names: list[str] = [sheet.title for sheet in sheets]
    listed = ", ".join(map(repr, names))
    if isinstance(hints.sheet, int) and -len(names) <= hints.sheet < len(names):
        return names[hints.sheet]
    if str(hints.sheet) in names:
        return str(hints.sheet)
    if hints.sheet is not None and not hints.for_model:
        raise DBNError(f"data.sheet: {path} has no sheet {hints.sheet!r}. Give one of {listed}.")

    def merit(sheet: Any) -> tuple[bool, int]:
        top = chain.from_iterable(sheet.iter_rows(max_row=_ROWS_TO_INSPECT, values_only=True))
        return sheet.sheet_state == "visible", len(hints.known.intersection(top))

    first: str = max(sheets, key=merit).title
    if len(names) > 1:
        remedy = "Remove the others" if hints.for_model else "Set data.sheet"
        hints.notes.append(
            f"{path.name}: read {first!r} of the sheets {listed}. {remedy} to change that."
        )
    return first


def _as_text(column: Any) -> Any:
    text, is_float = column.astype("str").fillna(""), column.map(type).isin([float])
    text = text.mask(is_float, decimals.unmistakable(text))
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1", regex=True)
