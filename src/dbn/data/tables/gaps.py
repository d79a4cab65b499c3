"""Putting guesses into a table's missing cells, in the form of the cells around them."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from dbn.data.tables import cells, dates, decimals
from dbn.errors import DBNError


def filled(table: Any, guesses: dict[str, list[str]], numbers: list[str]) -> tuple[Any, bool]:
    """The table with all other cells as they were, and whether it has decimal commas."""
    amounts = set(numbers)
    no_levels = [name for name in table.columns if name in amounts or name not in guesses]
    has_commas = decimals.has_commas(table, no_levels) or decimals.has_commas(table, numbers)
    columns = {name: column.array for name, column in table.reset_index(drop=True).items()}
    for name, guessed in guesses.items():
        text, is_amount = cells.as_levels(table[name]), name in amounts
        if (gaps := text.eq("").to_numpy()).any():
            new, around = pd.Series(guessed, dtype="str")[gaps], text[~gaps]
            new = _like_amounts(new, around, has_commas) if is_amount else _like_dates(new, around)
            columns[name] = _replaced(columns[name], gaps, new.tolist(), is_amount)
    return pd.DataFrame(columns), has_commas


def _like_amounts(new: Any, around: Any, has_commas: bool) -> Any:
    if is_percent := around.str.contains("%").any():
        new = new.map(lambda share: f"{100 * float(share):.7g}")
    new = decimals.unmistakable(new) + "%" * bool(is_percent)
    return new.str.replace(".", ",") if has_commas else new


def _like_dates(new: Any, around: Any) -> Any:
    """Guessed dates stay in ISO form unless the others show their order of day and month."""
    if not new.str.match(r"\d{4}-\d\d-\d\d").all() or around.empty:
        return new
    with suppress(DBNError):
        if (order := dates.learn(around)[1].order) in ("day_first", "month_first"):
            with warnings.catch_warnings(action="ignore"):
                pattern = guess_datetime_format(around.iloc[0], dayfirst=order == "day_first")
            if pattern and pattern.startswith("%d" if order == "day_first" else "%m"):
                return pd.to_datetime(new, format="ISO8601").dt.strftime(pattern)
    return new


def _replaced(column: Any, gaps: Any, new: list[str], is_amount: bool) -> Any:
    """In the column's own type if that holds the guesses, else in one that loses no digit."""
    old = pa.array(
        np.asarray(column, object) if isinstance(column, pd.Categorical) else column,
        from_pandas=True,
    )
    if pa.types.is_decimal(old.type) and is_amount:
        new = [f"{float(number.replace(',', '.')):.{old.type.scale}f}" for number in new]
    guesses = pa.array(new)
    if pa.types.is_temporal(old.type) and dates.holds_dates(text := pd.Series(new)):
        guesses = pa.array(dates.learn(text)[0])

    def cast_to(kind: Any) -> Any:
        return pc.replace_with_mask(old.cast(kind), gaps, guesses.cast(kind)).to_pandas().array

    for kind in [old.type, pa.float64()] if is_amount else [old.type]:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cast_to(kind)
    return cast_to(pa.string())
