"""Tables: CSV, TSV and Parquet, with the target and group columns set apart."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from dbn.data.encoding import schema
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.raw import UNLABELLED, RawData, Texts
from dbn.data.readers.base import Reader, Source
from dbn.data.tables import cells
from dbn.data.tables.decimals import with_decimal_points
from dbn.data.tables.delimited import read_delimited
from dbn.data.tables.layout import Hints
from dbn.data.tables.spill import gather
from dbn.data.tables.totals import refusing_totals
from dbn.errors import DBNError

_PART_SUFFIXES = (".train", ".tra", ".trn", ".valid", ".val", ".test", ".tes", ".tst")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".parquet", *_PART_SUFFIXES)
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
            for_model=True,
            verbatim=encoder.levels,
            keep_row_names=as_written,
        )
        numbers = [] if as_written else encoder.number_names
        named = (_named_by_width(block, encoder, path) for block in read_blocks(path, hints))
        table = gather((with_decimal_points(block, numbers) for block in named), numbers)
        notes = [note for note in hints.notes if "no header" not in note or not encoder.headerless]
        return RawData.of(table, notes=notes)


def read_blocks(path: Path, hints: Hints) -> Iterator[Any]:
    is_parquet = path.suffix.lower() == ".parquet"
    blocks = _read_parquet(path) if is_parquet else read_delimited(path, hints)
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
    notes: list[str] = []
    known = {settings.target} if isinstance(settings.target, str) else set()
    hints = Hints(settings.header, known, settings.separator, notes=notes)
    blocks = read_blocks(paths[0], hints)
    first = next(blocks)
    if settings.target is not None:
        require_columns(first, paths[0])
    target, group = (
        None if column is None else schema.column_name(first, column, f"data.{key} ({paths[0]})")
        for key, column in (("target", settings.target), ("group", settings.group))
    )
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
    amounts = numbers + [str(target)] * (
        target not in categorical and settings.labels_are != "classes"
    )
    every = itertools.chain([first], blocks, later_parts())
    pointed = (with_decimal_points(block, amounts) for block in every)
    table = gather(pointed, numbers, schema.OR_CATEGORICAL)
    files = table.index.get_level_values(0)
    if dropped:
        notes.append(f"Dropped, as asked: {', '.join(sorted(dropped))}.")
    raw = RawData.of(
        schema.typed(table[features], categorical, notes),
        None if target is None else _labels(table[target], target in categorical, settings, notes),
        groups=None if group is None else cells.as_ids(table[group], notes).to_numpy(object),
        target_name=target or "label",
        labels_are_classes=target in categorical,
        notes=notes,
    )
    if names == [f"column_{number}" for number in range(len(names))]:
        raw.headerless = [names, [name for name in names if name != target]]
    if raw.features.columns.empty:
        raise DBNError(f"{paths[0]} has no column to learn from. Check data.drop and data.target.")
    return raw, [int((files == str(path)).sum()) for path in paths]


def _labels(column: Any, categorical: bool, settings: Source, notes: list[str]) -> Texts:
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
