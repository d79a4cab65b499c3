"""Splitting lines of text into rows of cells."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator

from dbn.data.tables import cells, formulas

BLANKS = "blanks"

csv.field_size_limit(16_000_000)  # at a wrong separator, a wide table's whole line is one cell


def records(
    lines: Iterable[str], separator: str, verbatim: Collection[str]
) -> Iterator[tuple[list[str], bool]]:
    """Each row's trimmed cells, and whether a quote left open has run it into later rows.

    Cells lose the apostrophe that guards a formula, unless they are in `verbatim` with it.
    """
    spanned: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            spanned.append(line.replace("\t", " ").strip() + "\n" if separator == BLANKS else line)
            yield spanned[-1]

    try:
        for row in _split(noted(), separator):
            row, is_long = list(map(str.strip, row)), len(spanned) > 1
            if is_long or "'" in spanned[0]:
                row = [cell if cell in verbatim else formulas.unescaped(cell) for cell in row]
            yield row, is_long and _is_runaway(spanned, separator, len(row))
            spanned.clear()
    except csv.Error:  # the cell has passed the limit above
        yield [], True


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    runs = separator == BLANKS
    return csv.reader(
        lines, delimiter=" " if runs else separator, skipinitialspace=runs, strict=strict
    )


def _is_runaway(lines: list[str], separator: str, width: int) -> bool:
    """Whether these lines are several rows, rather than one with a line break in a cell."""
    try:
        list(_split(lines, separator, strict=True))
    except csv.Error:
        return True
    # A second stray quote may close the first. Then both lines are whole rows, numbers and all.
    first, last = _split((line.replace('"', "'") for line in (lines[0], lines[-1])), separator)
    return len(first) == len(last) >= width and any(
        all(re.fullmatch(cells.NUMBER, cell.strip()) for cell in pair)
        for pair in zip(first, last, strict=True)
    )
