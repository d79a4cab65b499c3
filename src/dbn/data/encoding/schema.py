"""What a table's columns are: numbers, categories, or nothing to learn from."""

import re
from collections import Counter
from typing import Any

import numpy as np

from dbn.data.encoding.columns import Category, Gap, Number
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.encoding.scaler import NumberUnits
from dbn.data.tables import cells
from dbn.errors import DBNError
from dbn.settings import Auto, Column

MAX_LEVELS = 1000
OR_CATEGORICAL = "; if the column holds categories, list it under data.categorical"
_ID_NAME = re.compile(r"(?i:(.*[_ .])?id|index|unnamed: 0)|.*[a-z]I[dD]")
_ID_LIKE_SHARE = 0.9
_CELLS_TO_COPY = 8_000_000
_FEWEST_ROWS_TO_TELL = 20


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


def typed(table: Any, categorical: set[str], notes: list[str]) -> Any:
    """The table with floats in its number columns, text in the others, and no identifiers."""
    names = table.columns.tolist()
    parsed = cells.numbers_by_name(table, set(names) - categorical, OR_CATEGORICAL, skip_words=True)
    kept = {}
    for name in names:
        if (numbers := parsed.get(name)) is not None:
            if _is_numeric_id(name, numbers, notes):
                continue
            is_constant = np.fmin.reduce(numbers) == np.fmax.reduce(numbers)
            is_checkbox = is_constant and np.isnan(numbers).any()
            kept[name] = cells.as_levels(table[name]) if is_checkbox else numbers
        else:
            text = cells.as_levels(table[name])
            if name not in categorical and _is_text_id(name, text, notes):
                continue
            if (levels := text.nunique()) > MAX_LEVELS:
                raise DBNError(
                    f"Column {name!r} has {levels:,} distinct values, over the limit of "
                    f"{MAX_LEVELS:,} for categories. List it under data.drop, or merge its values."
                )
            kept[name] = text
    # A copy is one array, which pandas handles faster; a large table's columns stay on disk.
    return type(table)(kept, index=table.index, copy=table.size <= _CELLS_TO_COPY)


def fit_encoder(
    table: Any, train: Any, units: NumberUnits | Auto, notes: list[str]
) -> TableEncoder:
    """The encoder for the rows `train` of a typed table."""
    columns: list[Number | Category | Gap] = []
    constant = []
    for name, whole in table.items():
        numeric = whole.dtype.kind == "f"
        column = whole.to_numpy()[train] if numeric else whole.iloc[train]
        present = column[~np.isnan(column)] if numeric else column[column != ""].array
        varies = len(present) > 0 and (present != present[0]).any()
        has_gaps = 0 < len(present) < len(column)
        if varies:
            columns.append(Number.fit(name, column, units) if numeric else Category.fit(column))
            columns += [Gap(name=name)] if has_gaps else []
        elif has_gaps:
            columns.append(Category.fit(whole.iloc[train]))
        else:
            constant.append(name)
    if constant:
        notes.append(f"Dropped, as constant or empty: {_listed(constant)}.")
    if not columns:
        raise DBNError("No column is left to learn from. Check data.drop and data.target.")
    notes += _describe(columns)
    for category in (column for column in columns if isinstance(column, Category)):
        notes += cells.warn_of_twins(category.levels, category.name)
    names = list(dict.fromkeys(column.name for column in columns))
    order = ("gaussian", "bernoulli", "softmax")
    return TableEncoder(names=names, columns=sorted(columns, key=lambda c: order.index(c.block[0])))


def require_distinct_names(names: list[str], file: str) -> None:
    name, count = Counter(names).most_common(1)[0]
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
        f"Warning: dropped column {name!r}, which looks like an id, a date or free text: nearly "
        f"all its {len(present):,} values differ (the limit for categories is {MAX_LEVELS:,})."
    )
    return True


def _describe(columns: list[Number | Category | Gap]) -> list[str]:
    kinds: dict[str, list[str]] = {}
    for column in columns:
        if isinstance(column, Gap):
            kind = "With missing cells"
        elif isinstance(column, Number):
            kind = "Flags" if column.whole and column.scaler.range == (0, 1) else "Numbers"
        else:
            kind = "Flags" if len(column.levels) == 2 else "Categories"
        kinds.setdefault(kind, []).append(column.name)
    return [f"{kind} ({len(names)}): {_listed(names)}." for kind, names in kinds.items()]


def _listed(names: list[str]) -> str:
    return ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
