"""Tables: CSV, TSV, Excel and Parquet, with the target, group and time columns set apart."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import parquet

from dbn.data.encoding import schema
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.raw import UNLABELLED, RawData, Texts
from dbn.data.readers.base import Reader, Source
from dbn.data.tables import cells, dates, decimals, sheets
from dbn.data.tables.delimited import read_delimited
from dbn.data.tables.layout import Hints
from dbn.data.tables.spill import gather
from dbn.data.tables.totals import refusing_totals
from dbn.errors import DBNError
from dbn.settings import DataSettings

_PART_SUFFIXES = (".train", ".tra", ".trn", ".valid", ".val", ".test", ".tes", ".tst")
SUFFIXES: tuple[str, ...] = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", *_PART_SUFFIXES)
SUFFIXES += (".parquet", *sheets.SUFFIXES)
_PARQUET_BLOCK_CELLS = 8_000_000


class Tables(Reader):
    serves = "table"

    def recognises(self, path: Path) -> bool:
        return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)

    def read(self, path: Path, source: Source) -> RawData:
        return _read_tables([path], source)[0]

    def read_parts(self, paths: list[Path], source: Source) -> tuple[RawData, list[int]]:
        return _read_tables(paths, source)

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        hints = Hints(
            False if encoder.headerless else "auto",
            set(encoder.names),
            encoder.separator,
            encoder.encoding,
            encoder.sheet,
            for_model=True,
            verbatim=encoder.levels,
            keep_row_names=as_written,
        )
        numbers = [] if as_written else encoder.number_names
        named = (_named_by_width(block, encoder, path) for block in read_blocks(path, hints))
        plain = (decimals.with_decimal_points(block, numbers, encoder.decimal) for block in named)
        table = gather(plain, numbers)
        notes = [note for note in hints.notes if "no header" not in note or not encoder.headerless]
        for column in () if as_written else encoder.dates:
            if column.name in table:  # read whole, as any row may show the order of day and month
                moments, found = dates.read(table[column.name], column.format)
                table[column.name] = pd.DatetimeIndex(moments, tz="UTC" if found.zoned else None)
        return RawData.of(table, notes=notes)


def hints_of(settings: DataSettings, known: set[str]) -> Hints:
    return Hints(settings.header, known, settings.separator, settings.encoding, settings.sheet)


def read_blocks(path: Path, hints: Hints) -> Iterator[Any]:
    if path.suffix.lower() in sheets.SUFFIXES:
        blocks = sheets.read_sheet(path, hints)
    elif hints.sheet is not None and not hints.for_model:
        raise DBNError(f"data.sheet is for an .xlsx file, which {path} is not. Remove it.")
    elif path.suffix.lower() == ".parquet":
        blocks = _read_parquet(path)
    else:
        blocks = read_delimited(path, hints)
    return refusing_totals((_respelt(block, hints) for block in blocks), hints.known)


def _respelt(block: Any, hints: Hints) -> Any:
    """A column that is asked for but absent may be there as a near twin: `Age` for `age`."""
    names = set(block.columns.tolist())
    if not (absent := hints.known - names):
        return block
    twins = cells.near_twins(sorted(absent), sorted(names - hints.known))
    for name, twin in list(twins.items())[:1]:
        if (note := f"The column {twin!r} is taken for {name!r}.") not in hints.notes:
            hints.notes.append(note)
    return block.rename(columns={twin: name for name, twin in twins.items()})


def require_columns(table: Any, path: Path) -> None:
    if table.shape[1] == 1:
        raise DBNError(
            f"{path} reads as one column, which starts with {str(table.iloc[0, 0])[:40]!r}. "
            "Set data.separator to what separates its columns, or add the others."
        )


def _read_parquet(path: Path) -> Iterator[Any]:
    file, start = parquet.ParquetFile(path), 1
    if not file.metadata.num_rows:
        raise DBNError(f"{path} has no rows. Add the data.")
    for batch in file.iter_batches(max(1, _PARQUET_BLOCK_CELLS // file.metadata.num_columns)):
        block = batch.to_pandas(integer_object_nulls=True).rename(columns=str)  # floats would round
        block = block.reset_index(drop=block.index.names == [None])
        block.index = pd.MultiIndex.from_product([[str(path)], range(start, start + len(block))])
        start += len(block)
        yield block


def _read_tables(paths: list[Path], settings: Source) -> tuple[RawData, list[int]]:
    """The files end to end, and how many rows each gave. The first one decides the columns."""
    known = {settings.target} if isinstance(settings.target, str) else set()
    hints = hints_of(settings, known)
    blocks, notes = read_blocks(paths[0], hints), hints.notes
    first = next(blocks)
    if settings.target is not None:
        require_columns(first, paths[0])
    roles = {"target": settings.target, "group": settings.group, "time": settings.time}
    target, group, time = (
        None if column is None else schema.column_name(first, column, f"data.{key} ({paths[0]})")
        for key, column in roles.items()
    )
    if time is not None and time == target:
        raise DBNError("data.time and data.target must name different columns.")
    dropped = {schema.column_name(first, column, "data.drop") for column in settings.drop}
    categorical = {schema.column_name(first, c, "data.categorical") for c in settings.categorical}
    names, apart = first.columns.tolist(), {target, group, *dropped}
    features = [name for name in names if name not in apart]

    def later_parts() -> Iterator[Any]:
        for path in paths[1:]:
            for block in read_blocks(path, replace(hints, known=set(names))):
                if absent := [name for name in features if name not in block.columns]:
                    raise DBNError(f"{path} lacks the column {absent[0]!r} of {paths[0]}. Add it.")
                yield block

    numbers = [name for name in features if name not in categorical]
    amounts, decimal = [*numbers, *filter(None, [time])], settings.decimal
    if (
        target is not None
        and target not in categorical
        and _may_be_amounts(first[target], settings)
    ):
        amounts.append(target)

    def plain_blocks() -> Iterator[Any]:
        nonlocal decimal
        for block in itertools.chain([first], blocks, later_parts()):
            if decimal == settings.decimal:
                block, decimal = decimals.learn(block, amounts, decimal)
                yield block
            else:  # a part may come from another program than the first
                yield decimals.with_decimal_points(block, amounts, decimal)

    table = gather(plain_blocks(), numbers, schema.OR_CATEGORICAL)
    files = table.index.get_level_values(0)
    if dropped:
        notes.append(f"Dropped, as asked: {', '.join(sorted(dropped))}.")
    raw = RawData.of(
        schema.typed(table[features], categorical, notes, settings.date_order, decimal),
        None
        if target is None
        else labels_in(table[target], target in categorical, settings, notes),
        groups=None if group is None else cells.as_ids(table[group], notes).to_numpy(object),
        times=None if time is None else _times(table[time], settings),
        target_name=target or "label",
        labels_are_classes=target in categorical,
        notes=notes,
    )
    if names == [f"column_{number}" for number in range(len(names))]:
        raw.headerless = [names, [name for name in names if name != target]]
    if raw.features.columns.empty:
        raise DBNError(f"{paths[0]} has no column to learn from. Check data.drop and data.target.")
    return raw, [int((files == str(path)).sum()) for path in paths]


def _may_be_amounts(target: Any, settings: Source) -> bool:
    """Two or three prices or rates are names of classes, unless the task says otherwise."""
    if settings.labels_are != "unknown":
        return settings.labels_are == "amounts"
    levels = pd.Series(cells.as_levels(target).unique())
    return len(levels) > 3 or not levels.str.contains(cells.UNIT).any()


def _times(column: Any, settings: Source) -> Any:
    times: Any
    if dates.holds_dates(column):
        times = dates.learn(column, settings.date_order)[0]
    else:
        times = cells.as_numbers(column, "; data.time needs a column of dates or numbers")
    if (missing := np.isnan(times)).any():
        raise DBNError(
            f"{cells.place(column.index[missing.argmax()])}, column {column.name!r}: data.time "
            "needs a time in every row. Fill it in, or remove the row."
        )
    return times


def labels_in(column: Any, categorical: bool, settings: Source, notes: list[str]) -> Texts:
    text = cells.as_text(column)
    amounts = cells.holds_numbers(column) and not (categorical or text.str.match(cells.CODE).any())
    present = cells.as_levels(column)
    measured = settings.labels_are == "amounts"
    if measured or (amounts and settings.task == "auto" and present.nunique() > 3):
        cells.as_numbers(column, "; if the labels are classes, set data.task: classify")
    if measured or (amounts and present[present != ""].nunique() > 1):
        text = text.mask(present == "", UNLABELLED)
        text = present if present.nunique() < text.nunique() else text  # 1 and 1.0 are one label
    elif doubtful := sorted(set(text[text.str.lower().isin(cells.MISSING)]) - {UNLABELLED, "?"}):
        notes.append(f"Warning: {doubtful[0]!r} is taken as a class. For no label, leave it empty.")
    labels: Texts = text.mask(text == "?", UNLABELLED).to_numpy(object)
    return labels


def _named_by_width(block: Any, encoder: TableEncoder, path: Path) -> Any:
    """Without a header, only its width tells whether a file has the target column."""
    by_position = all(name.removeprefix("column_").isdecimal() for name in block.columns)
    if not (encoder.headerless and by_position):
        return block
    for names in encoder.headerless:
        if len(names) == block.shape[1]:
            return block.set_axis(names, axis=1)
    raise DBNError(
        f"{path} has {block.shape[1]} columns. Give the {len(encoder.headerless[0])} that the "
        "training file had, in their order; only the target may be left out."
    )
