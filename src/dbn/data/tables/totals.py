"""A spreadsheet's closing row of totals, which is no example."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dbn.data.tables import cells, decimals
from dbn.errors import DBNError

_LAST_ROWS = 4  # averages or a footnote may follow the totals
_COLUMNS_AT_EACH_END = 20
_WORD = r"(?i)(grand |sub-?)?totals?\b.*|sum:?"
_ROUNDING = 2e-3


def refusing_totals(blocks: Iterator[Any], known: set[str]) -> Iterator[Any]:
    """One file's blocks, unchanged. Only a block's last rows are held against those above."""
    tally = np.zeros((4, 1))
    for block in blocks:
        names = block.columns.tolist()
        named = [name for name in names if name in known][:_COLUMNS_AT_EACH_END]
        ends = names[:_COLUMNS_AT_EACH_END] + names[-_COLUMNS_AT_EACH_END:]
        watched = block[list(dict.fromkeys(ends + named))].reset_index(drop=True)
        values = np.column_stack([_amounts(column) for _, column in watched.items()])
        start = max(0, len(block) - _LAST_ROWS)
        tally = _plus(tally, values[:start])
        for n in range(start, len(block)):
            labelled = watched.iloc[n].astype("str").str.fullmatch(_WORD).any()
            if (summed := _summed(values[n], tally, labelled)).any():
                raise DBNError(
                    f"{cells.place(block.index[n])} looks like a row of totals, as in column "
                    f"{watched.columns[summed.argmax()]!r}. Remove it; if it is an example, move "
                    "it to the top."
                )
            tally = _plus(tally, values[n : n + 1])
        yield block


def _amounts(column: Any) -> Any:
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
    else:
        values = cells.parsed(text := column.astype("str"))
        if cells.look_like_numbers(text[np.isnan(values)].dropna().unique()).any():
            values = cells.parsed(decimals.plain_column(text))
    return np.where(np.abs(values) < 1e290, values, np.nan)  # the sums must stay finite


def _plus(tally: Any, values: Any) -> Any:
    """For each column: its sum, its largest size, its cells other than 0, and its rows."""
    total, largest, addends, rows = tally
    values = np.nan_to_num(values)
    return np.broadcast_arrays(
        total + values.sum(0),
        np.maximum(largest, np.abs(values).max(0, initial=0)),
        addends + (values != 0).sum(0),
        rows + len(values),
    )


def _summed(row: Any, tally: Any, labelled: bool) -> Any:
    """The columns that show this row to be totals. A few small counts may add up by chance."""
    total, largest, addends, rows = tally
    equal = (np.abs(row - total) < _ROUNDING * np.abs(total)) & (addends >= 2)
    towers = np.abs(row) > 2 * largest
    if labelled:  # with subtotals above it, a total is no longer their sum
        return equal | (towers & (addends >= 10))
    equal &= addends >= 5
    mostly = 2 * equal.sum() > np.isfinite(row).sum()
    if mostly and equal.sum() >= 3:
        return equal
    return equal & towers & (mostly | (addends >= np.maximum(20, rows / 2)))
