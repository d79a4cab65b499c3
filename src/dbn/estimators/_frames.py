"""DataFrames with text, categories, dates or gaps, which go through the pipeline's own encoder."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from dbn.data.encoding import schema
from dbn.data.encoding.encoder import TableEncoder
from dbn.errors import DBNError


def is_mixed(X: Any) -> bool:
    """A frame of numbers alone is taken as the array that it holds."""
    if not isinstance(X, pd.DataFrame):
        return False
    numeric = all(dtype.kind in "biuf" for dtype in X.infer_objects().dtypes)
    return not numeric or bool(X.isna().any(axis=None))


def as_table(X: Any) -> Any:
    """With text for names, and rows numbered by position for messages."""
    if not isinstance(X, pd.DataFrame):
        raise DBNError("This model was fitted on a DataFrame with text or gaps. Give it one.")
    if X.empty:
        raise DBNError(f"X has shape {X.shape}. Give it rows and columns.")
    schema.require_distinct_names(list(map(str, X.columns)), "X")
    return X.rename(columns=str).reset_index(drop=True)


def encoder_for(table: Any, units: Any) -> TableEncoder:
    notes: list[str] = []
    categorical = set(table.select_dtypes("category").columns)
    typed = schema.typed(table, categorical, notes)
    encoder = schema.fit_encoder(typed, np.arange(len(table)), units, notes)
    warn(note.removeprefix("Warning: ") for note in notes if note.startswith("Warning"))
    return encoder


def warn(notes: Any) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=5)


def decoded(encoder: TableEncoder, rows: Any) -> Any:
    return pd.DataFrame(encoder.decode(rows)).astype(dict.fromkeys(encoder.number_names, float))
