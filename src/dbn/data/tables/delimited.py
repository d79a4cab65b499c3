"""CSV and TSV files as people save them, as blocks of text under their columns' names."""

import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dbn.data.encoding.schema import require_distinct_names
from dbn.data.tables import cells
from dbn.data.tables.layout import Hints, Layout, find_layout
from dbn.data.tables.records import BLANKS, records
from dbn.errors import DBNError
from dbn.settings import Auto

_LINES_TO_INSPECT = 60
_CELLS_TO_INSPECT = 200_000
_UTF8 = "utf-8"
BLOCK_BYTES = 16_000_000


def read_delimited(path: Path, hints: Hints) -> Iterator[Any]:
    """Blocks of trimmed text, indexed by file and row."""
    may_be_our_own = hints.for_model and hints.encoding != _UTF8
    encoding = _UTF8 if may_be_our_own and _is_utf8(path) else hints.encoding
    try:
        with _opened(path, encoding) as file:
            yield from read_lines(path, file, hints)
    except UnicodeError as error:
        remedy = "train with its" if hints.for_model else "set"
        raise DBNError(
            f"{path} is not {encoding.upper()} text. Save it as UTF-8, or {remedy} data.encoding, "
            "such as cp1252 (Excel in western Europe and America) or utf-16."
        ) from error


def read_lines(path: Path, lines: Iterator[str], hints: Hints) -> Iterator[Any]:
    head = [line.removeprefix("\ufeff") for line in itertools.islice(lines, _LINES_TO_INSPECT)]
    layout = find_layout(path, head, hints)
    if layout.title_rows:
        hints.notes.append(f"{path.name}: the table starts at row {layout.title_rows + 1}.")
    rows = _rows(path, itertools.chain(head, lines), layout, hints)
    size = max(_LINES_TO_INSPECT, BLOCK_BYTES * len(head) // sum(map(len, head)))
    yield from _named(path, _blocks(path, rows, size, layout.width), layout, hints)


def _opened(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding=encoding, newline="")


def _is_utf8(path: Path) -> bool:
    with suppress(UnicodeError), _opened(path, _UTF8) as file:
        return not any("\0" in line for line in file)  # as UTF-16 would have
    return False


def _rows(
    path: Path, lines: Iterable[str], layout: Layout, hints: Hints
) -> Iterator[tuple[int, list[str]]]:
    """The table's rows with their numbers, but for blank ones and a header that is a cell short."""
    skipped = layout.title_rows + (len(layout.first_row) < layout.width)
    split = records(lines, layout.separator, hints.known | hints.verbatim)
    blank, last = [], 0
    for number, (row, is_runaway) in enumerate(split, 1):
        if is_runaway:
            raise DBNError(
                f'{path}, row {number}: a cell opens a quote (") and does not close it, so it '
                'swallows later rows. Close or remove the quote; within quotes, write it as "".'
            )
        if number <= skipped:
            continue
        if not any(row) or row == ["\x1a"]:  # DOS ends a file with this
            blank.append(number)
        elif len(row) == layout.width:
            last = number
            yield number, row
        else:
            raise DBNError(
                f"{path}, row {number}: {len(row)} cells where the others have {layout.width}. "
                f"{_remedy(layout.separator)}, or set data.separator if it is another."
            )
    if gaps := [number for number in blank if number < last]:
        hints.notes.append(f"{path.name}: skipped {len(gaps)} blank row(s), first row {gaps[0]}.")


def _remedy(separator: str) -> str:
    if separator == BLANKS:
        return "Write ? for a missing cell, and quote any cell that holds the separator, a blank"
    return f"Complete or remove the row, and quote any cell that holds the separator {separator!r}"


def _blocks(
    path: Path, rows: Iterator[tuple[int, list[str]]], size: int, width: int
) -> Iterator[Any]:
    while True:
        numbers, flat = [], []
        for number, row in itertools.islice(rows, size):
            numbers.append(number)
            flat += row
        if not numbers:
            return
        index = pd.MultiIndex.from_product([[str(path)], np.array(numbers)])
        block = cells.text_frame(flat, index, range(width))
        del flat
        yield block


def _named(path: Path, blocks: Iterator[Any], layout: Layout, hints: Hints) -> Iterator[Any]:
    no_rows = DBNError(f"{path} has a header but no rows. Add the data below it.")
    if (first := next(blocks, None)) is None:
        raise no_rows
    header, top = layout.first_row, first

    def filled(column: int) -> bool:
        return bool((top.iloc[:, column] != "").any())

    if len(header) < layout.width:
        if len(header) == 1 and layout.separator == "," and filled(-1):
            raise DBNError(
                f"{path} has one name above two cells a row, which could be row names or decimal "
                "commas. Name both columns, or use decimal points."
            )
        # Either each row starts with a row name, as R writes them, or it ends in a delimiter.
        names = ["", *header] if filled(-1) else [*header, ""]
    elif hints.known & set(header) or _has_header(first, hints.header, path):
        first, names = first.iloc[1:], list(first.iloc[0])
    else:
        hints.notes.append(f"{path.name}: no header row. If it has one, set data.header: true.")
        last = next(n for n in reversed(range(layout.width)) if hints.known or filled(n))
        names = [f"column_{n}" if n <= last else "" for n in range(layout.width)]
    if first.empty:
        raise no_rows
    # An unnamed column is row names if it is the first, and padding if it is empty.
    kept = {
        number: name or (f"column_{number}" if number else "")
        for number, name in enumerate(names)
        if name or (filled(number) and (number > 0 or hints.keep_row_names))
    }
    require_distinct_names(list(kept.values()), str(path))
    for block in itertools.chain([first], blocks):
        block = block[list(kept)].set_axis(list(kept.values()), axis=1)
        if (block.iloc[:, -1] == block.columns[-1]).any():  # files joined with their headers
            block = block[(block.to_numpy() != block.columns.to_numpy()).any(axis=1)]
        yield block


def _has_header(table: Any, header: bool | Auto, path: Path) -> bool:
    if header != "auto":
        return header
    first = table.iloc[0]
    rest = table.iloc[1 : min(1000, 20 + _CELLS_TO_INSPECT // len(first))]
    is_numbered = len(first) > 3 and list(first)[:-1] == list(map(str, table.columns))[:-1]
    if is_numbered:
        return True
    if not (numeric := cells.number_columns(rest, rest.columns)):
        return not ((rest.to_numpy() == first.to_numpy()) & (first != "").to_numpy()).any()
    tops = first[numeric].astype("str")
    tops = tops[~tops.str.lower().isin(cells.MISSING)]
    words = set(~cells.mostly_numbers(tops, len(tops))) if len(tops) else set()
    if len(words) > 1:
        raise DBNError(
            f"{path}: the first row mixes words and numbers above number columns, so it could be "
            "a header or data. Set data.header to true or false."
        )
    return any(words)
