"""CSV and TSV files as people save them. Arrow parses; this finds where the table is."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dbn.data.encoding.schema import require_distinct_names
from dbn.data.tables import cells
from dbn.errors import DBNError
from dbn.settings import Auto

_DELIMITERS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_ROWS_TO_INSPECT = 60
BLOCK_BYTES = 16_000_000


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int
    title_rows: int
    first_row: list[str]


@dataclass(frozen=True)
class Hints:
    """`known` names mark a row as the header. The reader adds to `notes`."""

    header: bool | Auto
    known: set[str]
    keep_row_names: bool = False
    notes: list[str] = field(default_factory=list)


def read_delimited(path: Path, hints: Hints) -> Iterator[Any]:
    """Blocks of trimmed text, indexed by file and row."""
    layout, notes = _find_layout(path, hints.known), hints.notes
    if layout.title_rows:
        notes.append(f"{path.name}: the table starts at row {layout.title_rows + 1}.")
    has_short_header = len(layout.first_row) < layout.width
    blocks = _parse(path, layout, layout.title_rows + has_short_header, notes)
    first = next(blocks)
    filled = list((first != "").any())
    if has_short_header:
        # Either each row starts with a row name, as R writes them, or it ends in a delimiter.
        names = ["", *layout.first_row] if filled[-1] else [*layout.first_row, ""]
    elif hints.known & set(layout.first_row) or _has_header(first, hints.header, path):
        first, names = first.iloc[1:], list(first.iloc[0])
    else:
        notes.append(f"{path.name}: no header row. If it has one, set data.header: true.")
        names = [
            f"column_{n}" if hints.known or any(filled[n:]) else "" for n in range(layout.width)
        ]
    if first.empty:
        raise DBNError(f"{path} has a header but no rows. Add the data below it.")
    # An unnamed column is row names if it is the first, and padding if it is empty.
    kept = {
        str(number): name or (f"column_{number}" if number else "")
        for number, name in enumerate(names)
        if name or (filled[number] and (number > 0 or hints.keep_row_names))
    }
    require_distinct_names(list(kept.values()), str(path))
    for block in itertools.chain([first], blocks):
        block = block[list(kept)].rename(columns=kept)
        yield block[~block.eq(list(block.columns)).all(axis=1)]  # files joined with their headers


def _find_layout(path: Path, known: set[str]) -> _Layout:
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(file, _ROWS_TO_INSPECT))
    layouts = []
    for delimiter in _DELIMITERS:
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
        widths = Counter(len(row) for row in reversed(rows) if any(row))
        if not widths:
            raise DBNError(f"{path} is empty. Give a file with a row for each example.")
        width, count = widths.most_common(1)[0]
        layouts.append(((width > 1 and 2 * count >= widths.total(), count), delimiter, width, rows))
    _, delimiter, width, rows = max(layouts, key=lambda layout: layout[0])
    named = [n for n, row in enumerate(rows) if known & set(row) and len(row) >= width - 1]
    start = named[0] if named else _first_row_of_table(rows, width)
    return _Layout(delimiter, max(width, len(rows[start])), start, rows[start])


def _first_row_of_table(rows: list[list[str]], width: int) -> int:
    """The first row that is no title: a title is short, or words padded with empty cells."""
    used = max(sum(map(bool, row)) for row in rows)
    for number, row in enumerate(rows):
        filled, numbers = sum(map(bool, row)), [bool(re.fullmatch(cells.NUMBER, c)) for c in row]
        is_short_header = len(row) == width - 1 and filled == len(row) > 1 and not any(numbers)
        is_wide = len(row) == width or filled > width > 1
        if is_short_header or (
            is_wide and filled and (2 * filled > used or numbers[0] or not row[0])
        ):
            return number
    return 0


def _parse(path: Path, layout: _Layout, skip: int, notes: list[str]) -> Iterator[Any]:
    ragged = []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    names = [str(number) for number in range(layout.width)]
    reader = arrow_csv.open_csv(
        pa.input_stream(path),
        arrow_csv.ReadOptions(
            column_names=names, skip_rows=skip, use_threads=False, block_size=BLOCK_BYTES
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    last_row = skip
    for batch in reader:
        for row in ragged:
            if row.text.strip(f" \t\x1a{layout.delimiter}"):
                raise DBNError(
                    f"{path}, row {row.number}: {row.actual_columns} cells where the others have "
                    f"{layout.width}. Complete or remove the row, and quote any cell that holds "
                    f"{layout.delimiter!r}."
                )
        numbers = np.arange(len(batch) + len(ragged)) + last_row + 1
        numbers = np.setdiff1d(numbers, [row.number for row in ragged])[: len(batch)]
        last_row = numbers.max(initial=last_row)
        block = batch.to_pandas().apply(lambda column: column.str.strip())
        block.index = pd.MultiIndex.from_product([[str(path)], numbers])
        used = (block != "").any(axis=1)
        if gaps := list(numbers[~used & used[::-1].cummax()[::-1]]):
            notes.append(f"{path.name}: skipped {len(gaps)} blank row(s), first row {gaps[0]}.")
        yield block[used]


def _has_header(table: Any, header: bool | Auto, path: Path) -> bool:
    if header != "auto":
        return header
    first, rest = table.iloc[0], table.iloc[1:1000]
    is_numbered = len(first) > 3 and list(first)[:-1] == list(table.columns)[:-1]
    if is_numbered:
        return True
    numeric = [name for name in table if cells.holds_numbers(rest[name])]
    if not numeric:
        return not any(first[name] and first[name] in set(rest[name]) for name in table)
    words = [
        not cells.holds_numbers(table[name].iloc[:1])
        for name in numeric
        if first[name].lower() not in cells.MISSING
    ]
    if len(set(words)) > 1:
        raise DBNError(
            f"{path}: the first row mixes words and numbers above number columns, so it could be "
            "a header or data. Set data.header to true or false."
        )
    return any(words)
