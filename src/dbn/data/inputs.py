"""Reading new rows for a trained model."""

from pathlib import Path
from typing import Any

import numpy as np

from dbn.data.encoding.columns import Category
from dbn.data.encoding.encoder import ArrayEncoder, LikesEncoder, TableEncoder
from dbn.data.raw import RawData
from dbn.data.readers import arrays, idx, images, ratings, tables
from dbn.data.source import reading
from dbn.data.tables import cells
from dbn.data.tables.decimals import with_decimal_points
from dbn.data.tables.delimited import Hints
from dbn.data.tables.spill import gather
from dbn.errors import DBNError


def read_inputs(
    path: Path, encoder: ArrayEncoder | TableEncoder, as_written: bool = False
) -> RawData:
    """Its notes say what the user should check. `as_written` keeps all of a table as text."""
    with reading(path):
        if isinstance(encoder, TableEncoder):
            return _read_table(path, encoder, as_written)
        if isinstance(encoder, LikesEncoder):
            return ratings.histories(ratings.read_ratings(path, encoder.columns, []), encoder.items)
        raw = _read_array(path, encoder)
    low, high = encoder.scaler.range
    sample = np.asarray(raw.features[:100], float)
    if (np.abs(sample - (low + high) / 2) > 2 * (high - low)).mean() > 0.05:
        raw.notes.append(f"{path} has values far outside the training range, {low:g} to {high:g}.")
    return raw


def _read_array(path: Path, encoder: ArrayEncoder) -> RawData:
    if path.suffix.lower() in arrays.SUFFIXES:
        return RawData.of(arrays.read_arrays(path).features)
    if "idx3-ubyte" in path.name:
        return arrays.from_arrays(idx.read_idx(path), None, path)
    if encoder.image_shape is None or tables.is_table_file(path):
        raise DBNError(f"The model takes rows of shape {encoder.shape}. Give a .npy or .npz file.")
    raw = images.read_images(path, encoder.image_shape)
    if 0 <= encoder.scaler.range[0] <= encoder.scaler.range[1] <= 1:
        raw.features = raw.features / np.float32(255)
    return raw


def _read_table(path: Path, encoder: TableEncoder, as_written: bool) -> RawData:
    if not tables.is_table_file(path):
        raise DBNError(f"The model takes a table, which {path} is not. Give a CSV file.")
    hints = Hints(False if encoder.headerless else "auto", set(encoder.names), as_written)
    blocks = (
        with_decimal_points(_named_by_width(block, encoder, path), encoder.number_names)
        for block in tables.read_blocks(path, hints)
    )
    table = gather(blocks, [] if as_written else encoder.number_names)
    notes = [note for note in hints.notes if "no header" not in note or not encoder.headerless]
    for column in encoder.columns:
        if not isinstance(column, Category) or column.name not in table:
            continue
        if new := sorted(set(cells.as_levels(table[column.name])) - {"", *column.levels}):
            notes.append(
                f"Column {column.name!r} has {len(new)} value(s) that training did not, such as "
                f"{new[0]!r}. They are taken as unknown."
            )
    return RawData.of(table, notes=notes)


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
