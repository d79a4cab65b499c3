"""What a table's columns are: numbers, dates, categories, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any, cast

import numpy as np

from dbn.data.encoding.calendar import Date
from dbn.data.encoding.columns import OTHER, Category, Gap, Number
from dbn.data.encoding.encoder import TableColumn, TableEncoder
from dbn.data.encoding.scaler import NumberUnits
from dbn.data.encoding.steps import Steps, automatic_steps
from dbn.data.tables import cells, dates, decimals
from dbn.errors import DBNError
from dbn.settings import Auto, Column, DateOrder, DecimalMark

OR_CATEGORICAL = "; if the column holds categories, list it under data.categorical"
_ID_NAME = re.compile(r"(?i:(.*[_ .])?id|index|unnamed: 0)|.*[a-z]I[dD]")
_ID_LIKE_SHARE = 0.9
_CELLS_TO_COPY = 8_000_000
_FEWEST_ROWS_TO_TELL = 20
_SENTINEL_RANGES = 1000


def column_name(table: Any, column: Column, key: str) -> str:
    """The column that a param names, or gives by position: 0 is the first, -1 the last."""
    names = list(table.columns)
    if isinstance(column, int) and -len(names) <= column < len(names):
        return str(names[column])
    if column in names:
        return str(column)
    listed = ", ".join(map(repr, names if len(names) <= 30 else [*names[:25], "…", names[-1]]))
    raise DBNError(
        f"{key}: there is no column {column!r}. Give a position from 0 to {len(names) - 1} "
        f"(-1 is the last), or one of {listed}."
    )


def typed(
    table: Any,
    categorical: Collection[str],
    notes: list[str],
    date_order: DateOrder = "auto",
    decimal: DecimalMark = "auto",
) -> Any:
    """The table as floats, dates and text, without identifiers.

    Its `attrs` tell `fit_encoder` how the numbers and dates were written.
    """
    names = (table := cells.with_text_names(table)).columns.tolist()
    require_distinct_names(names, "The table")
    free = set(names) - set(categorical)
    try:
        parsed = cells.numbers_by_name(table, free, OR_CATEGORICAL, skip_words=True)
    except DBNError:  # a file's reader has made its numbers plain, but a frame may not have
        table, decimal = decimals.learn(table, free, decimal)
        parsed = cells.numbers_by_name(table, free, OR_CATEGORICAL, skip_words=True)
    kept, formats = {}, {}
    for name in names:
        if (numbers := parsed.get(name)) is not None:
            if _is_numeric_id(name, numbers, notes):
                continue
            if decimal == "auto":
                notes += decimals.warn_of_points(table, name, numbers)
            is_constant = np.fmin.reduce(numbers) == np.fmax.reduce(numbers)
            is_checkbox = is_constant and np.isnan(numbers).any()
            kept[name] = cells.as_levels(table[name]) if is_checkbox else numbers
        elif name in free and dates.holds_dates(table[name]):
            kept[name], formats[name] = dates.learn(table[name], date_order, OR_CATEGORICAL)
        else:
            text = cells.as_levels(table[name])
            if name not in free or not _is_text_id(name, text, notes):
                kept[name] = text
    # A copy is one array, which pandas handles faster; a large table's columns stay on disk.
    result = type(table)(kept, index=table.index, copy=table.size <= _CELLS_TO_COPY)
    result.attrs = ({"dates": formats} if formats else {}) | (
        {"decimal": ","} if decimal == "," else {}
    )
    return result


def fit_encoder(
    table: Any, train: Any, units: NumberUnits | Auto, notes: list[str], steps: int | Auto = 0
) -> TableEncoder:
    """The encoder for the rows `train` of a typed table."""
    columns: list[TableColumn] = []
    # pandas would copy the attrs and the index for every column.
    written, table = table.attrs, type(table)(table.reset_index(drop=True), copy=False)
    constant = []
    for name, whole in table.items():
        is_date, numeric = whole.dtype.kind == "M", whole.dtype.kind in "fM"
        column = whole.to_numpy()[train] if numeric else whole.iloc[train]
        present = column[~np.isnan(column)] if numeric else column[column != ""].array
        varies = len(present) > 0 and (present != present[0]).any()
        has_gaps = 0 < len(present) < len(column)
        if is_date and (varies or has_gaps):
            format = written.get("dates", {}).get(name, dates.DateFormat())
            columns.append(Date.fit(name, dates.seconds(column), format, units))
            columns += [Gap(name=name)] if has_gaps else []
            notes += _warn_of_placeholders(name, present)
        elif varies:
            columns.append(Number.fit(name, column, units) if numeric else Category.fit(column))
            columns += [Gap(name=name)] if has_gaps else []
            notes += _warn_of_sentinels(name, present) if numeric else []
        elif has_gaps:
            columns.append(Category.fit(whole.iloc[train]))
        else:
            constant.append(name)
    if constant:
        notes.append(f"Dropped, as constant or empty: {listed(constant)}.")
    if not columns:
        raise DBNError("No column is left to learn from. Check data.drop and data.target.")
    notes += _describe(columns)
    for category in (column for column in columns if isinstance(column, Category)):
        notes += cells.warn_of_twins(category.levels, category.name)
    names = list(dict.fromkeys(column.name for column in columns))
    order = ("gaussian", "bernoulli", "softmax")
    columns.sort(key=lambda column: order.index(column.block[0]))
    places = [n for n, c in enumerate(columns) if isinstance(c, Number) and not c.is_flag]
    steps = automatic_steps(len(places)) if steps == "auto" else steps
    for place in places if steps else ():
        number = cast(Number, columns[place])
        columns[place] = Steps.of(number, table[number.name].to_numpy()[train], steps)
    return TableEncoder(names=names, columns=columns, decimal=written.get("decimal", "."))


def require_distinct_names(names: list[str], file: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise DBNError(f"{file} has {count} columns named {name!r}. Give each its own name.")


def _is_numeric_id(name: str, numbers: Any, notes: list[str]) -> bool:
    if (numbers % 1 != 0).any():
        return False
    if len(distinct := np.unique(numbers)) < max(_ID_LIKE_SHARE * len(numbers), 2):
        return False
    if _ID_NAME.fullmatch(name):
        notes.append(f"Warning: dropped column {name!r}, which looks like an id.")
        return True
    if len(distinct) >= _FEWEST_ROWS_TO_TELL and np.ptp(distinct) < 1.1 * len(distinct):
        notes.append(f"Warning: column {name!r} looks like an id. If so, list it under data.drop.")
    return False


def _is_text_id(name: str, text: Any, notes: list[str]) -> bool:
    present = text[text != ""]
    if present.nunique() < max(_ID_LIKE_SHARE * len(present), _FEWEST_ROWS_TO_TELL):
        return False
    notes.append(
        f"Warning: dropped column {name!r}, which looks like an id, free text or dates of an "
        f"unknown form: nearly all its {len(present):,} values differ."
    )
    return True


def _warn_of_sentinels(name: str, present: Any) -> list[str]:
    distinct = np.unique(present)
    for far, rest in ((distinct[-1], distinct[:-1]), (distinct[0], distinct[1:])):
        if abs(far - rest[0]) > _SENTINEL_RANGES * (rest[-1] - rest[0]) > 0:
            return [
                f"Warning: in column {name!r}, {far:.15g} lies so far from all other values that "
                "it flattens them. If it stands for a missing value, empty those cells."
            ]
    return []


def _warn_of_placeholders(name: str, moments: Any) -> list[str]:
    far = moments[(moments < np.datetime64("1800")) | (moments > np.datetime64("2200"))]
    return [
        f"Warning: column {name!r} has the date {day}, which squeezes the trend of the others. If "
        "it stands for no date, leave such cells empty."
        for day in far[:1].astype("M8[D]")
    ]


def _describe(columns: list[TableColumn]) -> list[str]:
    kinds: dict[str, list[str]] = {}
    for column in columns:
        if isinstance(column, Gap):
            kind = "With missing cells"
        elif isinstance(column, Date):
            order = f", {column.format.order.replace('_', ' ')}" * (column.format.order != "auto")
            kind = f"Dates{order}, as {' + '.join(['trend', *column.cycles])}"
        elif isinstance(column, Number):
            kind = "Flags" if column.is_flag else "Numbers"
        elif column.pooled:
            kind = f"Categories with rare levels pooled as {OTHER}"
        else:
            kind = "Flags" if len(column.levels) == 2 else "Categories"
        kinds.setdefault(kind, []).append(column.name)
    return [f"{kind} ({len(names)}): {listed(names)}." for kind, names in kinds.items()]


def listed(names: list[str]) -> str:
    return ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
