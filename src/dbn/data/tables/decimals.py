"""Numbers as people write them: decimal commas, thousands, currencies, percentages, brackets."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.tables import cells
from dbn.errors import DBNError
from dbn.settings import DecimalMark

DECIMAL_COMMA = r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?"
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_THOUSANDS = {".": f",'’{cells.SPACES}", ",": f".'’{cells.SPACES}"}  # by decimal mark
_LAKHS = r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # 12,34,567
_VALID = {
    mark: rf"[+-]?(?:\d*|[1-9]\d?\d?(?:[{others}]\d\d\d)+{_LAKHS * (mark == '.')})"
    rf"(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"
    for mark, others in _THOUSANDS.items()
}


@dataclass(frozen=True)
class _Run:
    """Columns' cells, row after row. `bare` has those of number columns, without their units."""

    names: list[str]
    rows: Any
    text: Any
    bare: Any

    def fitting(self, mark: str) -> Any:
        return self.bare.str.fullmatch(_VALID[mark]) & self.bare.str.contains(r"\d")

    def first(self, marked: Any) -> list[tuple[str, str]]:
        """The place and the text of the first of these cells, if there is one."""
        return [
            (
                f"{cells.place(self.rows[n // len(self.names)])}, column "
                f"{self.names[n % len(self.names)]!r}",
                self.text[n],
            )
            for n in marked.index[marked][:1]
        ]


def with_decimal_points(table: Any, names: Collection[str], usual: DecimalMark = "auto") -> Any:
    """Plain numbers in these columns. The table's own decimal mark comes before the `usual` one;
    without either, a cell such as 1,234 stays as it is."""
    if not (runs := _runs(table, names, usual)):
        return table
    return _rewritten(table, runs, _mark_of(runs, usual))


def plain_column(column: Any) -> Any:
    """As plain as it can be made, for a column that need not hold numbers."""
    with suppress(DBNError):
        return with_decimal_points(column.to_frame("cells"), ["cells"], ".")["cells"]
    return column


def learn(table: Any, names: Collection[str], given: DecimalMark) -> tuple[Any, DecimalMark]:
    """Training rows with plain numbers, and their decimal mark if any cell depended on it."""
    if not (runs := _runs(table, names, given)):
        return table, given
    mark = _mark_of(runs, "auto") if given == "auto" else given
    for run in runs if mark == "auto" else ():
        is_plain = run.text[run.bare.index].str.fullmatch(cells.NUMBER)
        for place, cell in run.first(run.bare.str.fullmatch(EITHER_WAY) & ~is_plain):
            raise DBNError(
                f"{place}: {cell!r} could have a thousands separator or a decimal mark. Set "
                'data.decimal to the table\'s decimal mark, "." or ",".'
            )
    return _rewritten(table, runs, mark), mark


def numbers_by_name(
    table: Any, names: Collection[str], usual: DecimalMark
) -> dict[str, NDArray[np.float64]]:
    if usual != ",":
        with suppress(DBNError):  # most tables are plain already, and are then passed over once
            return cells.numbers_by_name(table, names)
    return cells.numbers_by_name(with_decimal_points(table, names, usual), names)


def has_commas(table: Any, names: Collection[str]) -> bool:
    return set(_evidence(_runs(table, names, "auto"))) == {","}


def warn_of_points(table: Any, name: str, numbers: NDArray[np.float64]) -> list[str]:
    """Plain numbers stay fractions, but 1.230 beside 45 is more likely a thousand."""
    fractions = numbers[numbers % 1 > 0]
    if not 0 < len(fractions) < len(numbers) or np.abs(fractions).min() < 1:
        return []
    if not _shows_thousands(table[name], "."):
        return []
    return [
        f"Warning: the points in column {name!r} are read as decimal marks. If they "
        'separate thousands, set data.decimal: ",".'
    ]


def unmistakable(numbers: Any) -> Any:
    """1.234 as 1.2340, which nobody takes for a thousand."""
    return numbers.mask(numbers.str.fullmatch(EITHER_WAY), numbers + "0")


def _runs(table: Any, names: Collection[str], usual: DecimalMark) -> list[_Run]:
    """None at all if every number is plain."""
    plain: list[_Run] = []
    runs: list[_Run] = []
    for run, text in cells.text_runs(table, names):
        is_plain = (text := text.reset_index(drop=True)).str.fullmatch(cells.NUMBER)
        if (is_plain | (text == "")).all():
            plain.append(_Run(run, table.index, text, text))
        elif (numeric := cells.mostly_numbers(text, len(run), is_plain)).any():
            own = np.tile(numeric, len(table))
            odd, bare = text[own & ~is_plain], text[own & is_plain]
            if len(odd := odd[cells.look_like_numbers(odd)]):
                bare = pd.concat([bare, _bare(odd)]).sort_index()
            (runs if len(odd) else plain).append(_Run(run, table.index, text, bare))
    return runs + plain if runs or usual == "," else []


def _bare(text: Any) -> Any:
    space = f"[{cells.SPACES}]*"
    bare = text.str.replace(f"{space}(?:{cells.UNIT}){space}", "", regex=True).str.replace("−", "-")
    bare = bare.mask(bare == "-", "0")  # as accountants write it after a currency
    is_negative = bare.str.fullmatch(r"\(.*\)|.*-")
    return bare.mask(is_negative, "-" + bare.str.replace(r"^\(|[)-]$", "", regex=True).str.strip())


def _evidence(runs: list[_Run]) -> dict[DecimalMark, tuple[str, str]]:
    """For each decimal mark, a cell that the other does not fit."""
    found: dict[DecimalMark, tuple[str, str]] = {}
    for run in runs:
        point, comma = run.fitting("."), run.fitting(",")
        for cell in run.first(point & ~comma):
            found.setdefault(".", cell)
        for cell in run.first(comma & ~point):
            found.setdefault(",", cell)
    return found


def _mark_of(runs: list[_Run], usual: DecimalMark) -> DecimalMark:
    if len(found := _evidence(runs)) == 1:
        return next(iter(found))
    if usual != "auto":
        return usual
    if found:
        raise DBNError(
            f"{found['.'][0]}: {found['.'][1]!r} needs a decimal point, but {found[','][1]!r} "
            f"({found[','][0]}) a decimal comma. Use one decimal mark, set data.decimal, or list "
            "a column under data.categorical."
        )
    return "." if any(map(_has_commas_for_thousands, runs)) else "auto"


def _has_commas_for_thousands(run: _Run) -> bool:
    columns = (bare for _, bare in run.bare.groupby(run.bare.index % len(run.names)))
    in_dollars = run.text.str.match(r"[-(]?[$£¥]\d.*[.,]").any()
    return in_dollars or any(_shows_thousands(bare, ",") for bare in columns)


def _shows_thousands(text: Any, sign: str) -> bool:
    """As in 1,230 beside 45: fractions would be padded with zeros in both or in neither."""
    written = [cell for cell in text.tolist() if isinstance(cell, str)]
    signed = [cell for cell in written if sign in cell]
    return (
        any(cell.endswith("0") for cell in signed)
        and all(re.fullmatch(EITHER_WAY, cell) for cell in signed)
        and any(re.fullmatch(r"-?[1-9]\d?\d?", cell) for cell in written)
    )


def _rewritten(table: Any, runs: list[_Run], mark: DecimalMark) -> Any:
    """Cells that do not fit the mark are left as they are. Rewriting twice changes nothing."""
    pieces = list(_plain_columns(table, runs, mark))
    changed = [name for piece in pieces for name in piece.columns]
    return pd.concat([table.drop(columns=changed), *pieces], axis=1)[table.columns]


def _plain_columns(table: Any, runs: list[_Run], mark: DecimalMark) -> Iterator[Any]:
    for run in runs:
        written = run.text[run.bare.index]
        _require_one_unit(run, written)
        own, either_way = "," if mark == "," else ".", run.bare.str.fullmatch(EITHER_WAY)
        plain = run.bare.str.replace(f"[{_THOUSANDS[own]}]", "", regex=True).str.replace(",", ".")
        plain = unmistakable(plain.mask(written.str.contains("%"), plain + "e-2"))
        changes = run.fitting(own) & (plain != written) & ~(either_way & (mark == "auto"))
        if own == "," and either_way.any():  # a float in a column of objects is no text
            given = table[run.names].to_numpy(object).ravel()[run.bare.index]
            changes &= np.array([isinstance(cell, str) for cell in given])
        if changes.any():
            text = run.text.to_numpy(object, copy=True)
            text[run.bare.index[changes]] = plain[changes].to_numpy(object)
            yield cells.text_frame(text, table.index, run.names)


def _require_one_unit(run: _Run, written: Any) -> None:
    """Dollars are not euros, and beside 12% a 12 could be either 12 or 0.12."""
    if not (has_unit := written.str.contains(cells.UNIT)).any():
        return
    units = written.str.replace(f"[-+−()\\d.,'’{cells.SPACES}]", "", regex=True)[has_unit]
    firsts = units.groupby(units.index % len(run.names)).transform("first")
    column = written.index % len(run.names)
    among_percents = column.isin(column[written.str.contains("%")])
    without = among_percents & ~has_unit & run.bare.str.contains("[1-9]")
    for place, cell in run.first(units != firsts) or run.first(without):
        raise DBNError(
            f"{place}: {cell!r} is in another unit than the column's other cells. Give them all "
            "one currency, or all a percent sign."
        )
