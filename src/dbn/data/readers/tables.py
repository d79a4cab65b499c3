"""Tables: CSV, TSV and Parquet, with the target and group columns set apart."""

from pathlib import Path
from typing import Any

import pandas as pd

from dbn.data import cells, schema
from dbn.data.raw import UNLABELLED, RawData, Texts
from dbn.data.readers.delimited import read_delimited
from dbn.errors import DBNError
from dbn.settings import Auto, DataSettings

SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".parquet")


def is_table_file(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def read_frame(path: Path, header: bool | Auto, known: set[str], notes: list[str]) -> Any:
    if path.suffix.lower() != ".parquet":
        return read_delimited(path, header, known, notes)
    table = pd.read_parquet(path).rename(columns=str)
    table.index = pd.MultiIndex.from_product([[str(path)], range(1, len(table) + 1)])
    return table


def read_tables(paths: list[Path], settings: DataSettings) -> tuple[RawData, list[int]]:
    """The files end to end, and how many rows each gave. The first one decides the columns."""
    notes: list[str] = []
    known = {settings.target} if isinstance(settings.target, str) else set()
    frames = [read_frame(paths[0], settings.header, known, notes)]
    first = frames[0]
    target, group = (
        None if column is None else schema.column_name(first, column, f"data.{key} ({paths[0]})")
        for key, column in (("target", settings.target), ("group", settings.group))
    )
    dropped = {schema.column_name(first, column, "data.drop") for column in settings.drop}
    categorical = {schema.column_name(first, c, "data.categorical") for c in settings.categorical}
    features = [name for name in first.columns if name not in {target, group, *dropped}]
    for path in paths[1:]:
        frames.append(read_frame(path, settings.header, set(first.columns), notes))
        if absent := [name for name in features if name not in frames[-1].columns]:
            raise DBNError(f"{path} lacks the column {absent[0]!r} that {paths[0]} has. Add it.")
    table = pd.concat(frames)
    if dropped:
        notes.append(f"Dropped, as asked: {', '.join(sorted(dropped))}.")
    raw = RawData.of(
        schema.typed(table[features], categorical, notes),
        None if target is None else _labels(table[target], target in categorical, settings, notes),
        groups=None if group is None else cells.as_text(table[group]).to_numpy(object),
        target_name=target or "label",
        labels_are_classes=target in categorical,
        notes=notes,
    )
    if raw.features.columns.empty:
        raise DBNError(f"{paths[0]} has no column to learn from. Check data.drop and data.target.")
    return raw, [len(frame) for frame in frames]


def _labels(column: Any, categorical: bool, settings: DataSettings, notes: list[str]) -> Texts:
    text = cells.as_text(column)
    may_be_amounts = not categorical and settings.task != "classify"
    if settings.task == "regress" or (may_be_amounts and cells.holds_numbers(column)):
        cells.as_numbers(column, "; if the labels are classes, set data.task: classify")
        text = cells.as_levels(column)
    elif doubtful := sorted(set(text[text.str.lower().isin(cells.MISSING)]) - {UNLABELLED, "?"}):
        notes.append(f"Warning: {doubtful[0]!r} is taken as a class. For no label, leave it empty.")
    labels: Texts = text.mask(text == "?", UNLABELLED).to_numpy(object)
    return labels
