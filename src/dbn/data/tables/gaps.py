"""Putting guesses into a table's missing cells, in the form of the cells around them."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbn.data.tables import cells, decimals


def filled(table: Any, guesses: dict[str, list[str]], numbers: list[str]) -> tuple[Any, bool]:
    """The table with all other cells as they were, and whether it has decimal commas."""
    amounts = set(numbers)
    no_levels = [name for name in table.columns if name in amounts or name not in guesses]
    has_commas = bool(decimals.first_comma(table, no_levels)) and not decimals.first_point(
        table, numbers
    )
    columns = {name: column.array for name, column in table.reset_index(drop=True).items()}
    values = cells.numbers_by_name(decimals.with_decimal_points(table, numbers), numbers)
    for name, guessed in guesses.items():
        is_amount = name in amounts
        gaps = (
            np.isnan(values[name]) if is_amount else cells.as_levels(table[name]).eq("").to_numpy()
        )
        if gaps.any():
            new = [guessed[row] for row in np.flatnonzero(gaps)]
            new = list(map(_with_comma, new)) if is_amount and has_commas else new
            columns[name] = _replaced(columns[name], gaps, new, is_amount)
    return pd.DataFrame(columns), has_commas


def _with_comma(number: str) -> str:
    number = number.replace(".", ",")
    return f"{number}0" if re.fullmatch(decimals.MAY_BE_THOUSANDS, number) else number


def _replaced(column: Any, gaps: Any, new: list[str], is_amount: bool) -> Any:
    """In the column's own type if that holds the guesses, else in one that loses no digit."""
    old = pa.array(
        np.asarray(column, object) if isinstance(column, pd.Categorical) else column,
        from_pandas=True,
    )
    if pa.types.is_decimal(old.type) and is_amount:
        new = [f"{float(number.replace(',', '.')):.{old.type.scale}f}" for number in new]

    def cast_to(kind: Any) -> Any:
        return (
            pc.replace_with_mask(old.cast(kind), gaps, pa.array(new).cast(kind)).to_pandas().array
        )

    for kind in [old.type, pa.float64()] if is_amount else [old.type]:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cast_to(kind)
    return cast_to(pa.string())
