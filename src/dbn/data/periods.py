"""Splitting by time: training rows first, then validation, then test."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.encoding.columns import Number
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.raw import PART_NAMES, TEST, TRAIN, VALIDATION, RawData
from dbn.errors import DBNError
from dbn.settings import DataSettings


def split_by_time(
    raw: RawData, times: Any, labelled: NDArray[np.bool_], settings: DataSettings, notes: list[str]
) -> NDArray[np.int8]:
    """Labelled rows set the cuts. Unlabelled ones follow them, so pretraining sees no later row."""
    if settings.folds not in ("auto", 1):
        raise DBNError(
            "data.folds: cross-validation would train on rows later than those it tests, against "
            "data.time. Remove one of the two keys."
        )
    shares = {VALIDATION: settings.validation, TEST: settings.test}
    wanted = {part: share for part, share in shares.items() if not (raw.parts == part).any()}
    if list(wanted) == [TEST]:
        raise DBNError(
            "data.time: the source has a validation part but no test part to follow it. Name that "
            "part `test`, or add one."
        )
    parts, open_rows = raw.parts.copy(), raw.parts == TRAIN
    distinct, counts = np.unique(times[open_rows & labelled], return_counts=True)
    if len(distinct) <= len(wanted):
        raise DBNError(
            f"data.time: the labelled rows have only {len(distinct)} distinct time(s), but each "
            "split needs its own. Name a finer column, or remove the key."
        )
    share_from = 1 - (np.cumsum(counts) - counts) / counts.sum()
    later, end = 0.0, len(distinct)
    for earlier_parts, part in reversed(list(enumerate(wanted, 1))):
        later += wanted[part]
        end = earlier_parts + int(np.abs(share_from[earlier_parts:end] - later).argmin())
        parts[(parts == TRAIN) & (times >= distinct[end])] = part
    _require_whole_groups(raw, parts, open_rows)
    notes += _describe(times, parts, labelled)
    return parts


def hold_counters(encoder: TableEncoder, table: Any, times: Any, train: NDArray[np.intp]) -> None:
    """A number that only rises with time is a trend. Like a date's, it stops at its range."""
    for column in encoder.columns:
        if isinstance(column, Number):
            values = table[column.name].to_numpy()[train]
            column.held = bool((np.diff(values[np.lexsort((values, times[train]))]) >= 0).all())


def _require_whole_groups(raw: RawData, parts: Any, open_rows: Any) -> None:
    if raw.groups is not None:
        rows = open_rows & (raw.groups != "")
        spread = pd.Series(parts[rows]).groupby(raw.groups[rows]).nunique()
        if len(divided := spread.index[spread > 1]):
            raise DBNError(
                f"data.time would divide {len(divided):,} group(s) of data.group, such as "
                f"{divided[0]!r}. To test on later rows, move that column from data.group to "
                "data.drop; to test on new groups, remove data.time."
            )


def _describe(times: Any, parts: Any, labelled: Any) -> list[str]:
    periods = {
        name: (own.min(), own.max())
        for part, name in enumerate(PART_NAMES)
        if len(own := times[labelled & (parts == part)])
    }
    spans = (f"{name} {_shown(first)} to {_shown(last)}" for name, (first, last) in periods.items())
    notes = [f"Split by time: {', '.join(spans)}."]
    for earlier, later in itertools.pairwise(periods):
        if periods[later][0] <= periods[earlier][1]:
            notes.append(
                f"Warning: the given {later} rows are not all later than the {earlier} rows, as "
                "data.time would have them."
            )
    if unseen := (~labelled & (parts != TRAIN)).sum():
        notes.append(f"{unseen:,} unlabelled rows are too late for pretraining, and go unused.")
    return notes


def _shown(time: Any) -> str:
    is_date = isinstance(time, np.datetime64)
    return str(pd.Timestamp(time)).removesuffix(" 00:00:00") if is_date else f"{time:.15g}"
