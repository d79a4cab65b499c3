"""Tables: CSV, TSV and Parquet, with the target and group columns set apart."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from dbn.data import cells, schema
from dbn.data.raw import UNLABELLED, RawData, Texts
from dbn.data.readers.delimited import read_delimited
from dbn.data.readers.spill import gather
from dbn.errors import DBNError
from dbn.settings import Auto, DataSettings

SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".parquet")
_PARQUET_BLOCK_CELLS = 8_000_000


def is_table_file(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def read_blocks(
    path: Path, header: bool | Auto, known: set[str], notes: list[str]
) -> Iterator[Any]:
    if path.suffix.lower() != ".parquet":
        yield from read_delimited(path, header, known, notes)
        return
    file, start = parquet.ParquetFile(path), 1
    if not file.metadata.num_rows:
        raise DBNError(f"{path} has no rows. Add the data.")
    for batch in file.iter_batches(max(1, _PARQUET_BLOCK_CELLS // file.metadata.num_columns)):
        block = batch.to_pandas().rename(columns=str)
        block = block.reset_index(drop=block.index.names == [None])
        block.index = pd.MultiIndex.from_product([[str(path)], range(start, start + len(block))])
        start += len(block)
        yield block


def read_tables(paths: list[Path], settings: DataSettings) -> tuple[RawData, list[int]]:
    """The files end to end, and how many rows each gave. The first one decides the columns."""
    notes: list[str] = []
    known = {settings.target} if isinstance(settings.target, str) else set()
    blocks = read_blocks(paths[0], settings.header, known, notes)
    first = next(blocks)
    target, group = (
        None if column is None else schema.column_name(first, column, f"data.{key} ({paths[0]})")
        for key, column in (("target", settings.target), ("group", settings.group))
    )
    dropped = {schema.column_name(first, column, "data.drop") for column in settings.drop}
    categorical = {schema.column_name(first, c, "data.categorical") for c in settings.categorical}
    features = [name for name in first.columns if name not in {target, group, *dropped}]

    def later_parts() -> Iterator[Any]:
        for path in paths[1:]:
            for block in read_blocks(path, settings.header, set(first.columns), notes):
                if absent := [name for name in features if name not in block.columns]:
                    raise DBNError(f"{path} lacks the column {absent[0]!r} of {paths[0]}. Add it.")
                yield block

    numbers = [n for n in features if n not in categorical and cells.holds_numbers(first[n])]
    table = gather(itertools.chain([first], blocks, later_parts()), numbers, schema.OR_CATEGORICAL)
    files = table.index.get_level_values(0)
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
    return raw, [int((files == str(path)).sum()) for path in paths]


def _labels(column: Any, categorical: bool, settings: DataSettings, notes: list[str]) -> Texts:
    text = cells.as_text(column)
    are_names = categorical or settings.task == "classify" or text.str.match(cells.CODE).any()
    may_be_amounts = not are_names and cells.as_levels(column).nunique() > 2
    if settings.task == "regress" or (may_be_amounts and cells.holds_numbers(column)):
        cells.as_numbers(column, "; if the labels are classes, set data.task: classify")
        text = cells.as_levels(column)
    elif doubtful := sorted(set(text[text.str.lower().isin(cells.MISSING)]) - {UNLABELLED, "?"}):
        notes.append(f"Warning: {doubtful[0]!r} is taken as a class. For no label, leave it empty.")
    labels: Texts = text.mask(text == "?", UNLABELLED).to_numpy(object)
    return labels
