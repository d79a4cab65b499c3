"""Where in a text file the table starts, and what separates its columns."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from dbn.data.tables import cells
from dbn.data.tables.records import BLANKS, records
from dbn.errors import DBNError
from dbn.settings import Auto

_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_CHARACTERS_TO_INSPECT, _FEWEST_LINES = 200_000, 8
_TWO_NUMBERS = re.compile(rf"{cells.NUMBER}\s+{cells.NUMBER}(\s|$)")


@dataclass(frozen=True)
class Hints:
    """`known` names mark a row as the header. The reader adds to `notes`.

    New rows for a model try its `separator` first, but may come from another program. `verbatim`
    has the levels or items that the model knows.
    """

    header: bool | Auto
    known: set[str]
    separator: str = "auto"
    encoding: str = "utf-8"
    sheet: str | int | None = None
    for_model: bool = False
    verbatim: set[str] = field(default_factory=set)
    keep_row_names: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    title_rows: int
    first_row: list[str]


class _Attempt:
    """The first lines, split at one separator. Most rows have `width` cells: `agreeing` of them."""

    def __init__(self, lines: list[str], separator: str, known: set[str]) -> None:
        self.separator = separator
        self.rows = [row for row, _ in records(lines, separator, known)]
        widths = Counter(len(row) for row in reversed(self.rows) if any(row))
        self.width, self.agreeing = widths.most_common(1)[0] if widths else (0, 0)
        self.is_table = self.width > 1 and 2 * self.agreeing >= widths.total()
        wide = ((n, row) for n, row in enumerate(self.rows) if len(row) >= self.width - 1)
        self.header = next((n for n, row in wide if not known.isdisjoint(row)), None)


def find_layout(path: Path, lines: list[str], hints: Hints) -> Layout:
    sizes = itertools.accumulate(map(len, lines))
    enough = _FEWEST_LINES + sum(size < _CHARACTERS_TO_INSPECT for size in sizes)
    found = _choose(path, lines[:enough], hints)
    if not found.width:
        raise DBNError(f"{path} is empty. Give a file with a row for each example.")
    start = _first_row_of_table(found.rows, found.width) if found.header is None else found.header
    first_row = found.rows[start]
    return Layout(found.separator, max(found.width, len(first_row)), start, first_row)


def _choose(path: Path, lines: list[str], hints: Hints) -> _Attempt:
    given = None if hints.separator == "auto" else _Attempt(lines, hints.separator, hints.known)
    if given and not hints.for_model:
        return given
    attempts = (_Attempt(lines, separator, hints.known) for separator in _SEPARATORS)
    best = max(attempts, key=lambda attempt: (attempt.is_table, attempt.agreeing))
    if given and given.is_table and (given.header is not None or best.header is None):
        return given
    may_be_one_column = hints.for_model and hints.header is False and len(hints.known) == 1
    if may_be_one_column or not (blanks := _Attempt(lines, BLANKS, hints.known)).is_table:
        return best
    if best.header is not None and (blanks.header is None or best.is_table):
        return best
    if not best.is_table or blanks.header is not None:
        return best if best.is_table and blanks.agreeing < best.agreeing else blanks
    joined = sum(map(_is_run_together, best.rows))
    if blanks.agreeing >= best.agreeing and 2 * joined > best.agreeing:
        remedy = "Add a header row" if hints.for_model else "Set data.separator to one of them"
        raise DBNError(
            f"{path} has {best.width} columns if {best.separator!r} separates them, and "
            f"{blanks.width} if blanks do. {remedy}."
        )
    return best


def _is_run_together(row: list[str]) -> bool:
    return any(map(_TWO_NUMBERS.match, row)) or all(" " in cell for cell in row)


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
