"""Joining a table's blocks. Beyond one block, number columns go to disk instead of memory."""

import itertools
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dbn.data.tables import cells


def gather(blocks: Iterator[Any], names: list[str], remedy: str = "") -> Any:
    """One frame. Those of these columns that hold numbers may come back as floats."""
    first, second = next(blocks), next(blocks, None)
    if second is None:
        return first
    numbers = cells.number_columns(first, names)
    if not numbers:
        return pd.concat([first, second, *blocks])
    others = []
    with tempfile.TemporaryFile(dir=".") as file:  # the usual temporary folder may be in memory
        for block in itertools.chain([first, second], blocks):
            values = cells.numbers_by_name(block, numbers, remedy)
            file.write(np.column_stack([values[name] for name in numbers]).data)
            others.append(block.drop(columns=numbers))
        file.flush()
        spilled = np.asarray(np.memmap(file, np.float64, "r")).reshape(-1, len(numbers))
    text = pd.concat(others)
    columns = dict(zip(numbers, spilled.T, strict=True)) | {name: text[name].array for name in text}
    order = dict.fromkeys([*first.columns, *text.columns])
    return pd.DataFrame({name: columns[name] for name in order}, index=text.index, copy=False)
