"""Writing a command's result in the format that the file's ending names."""

import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from dbn.data.tables.cells import NUMBER
from dbn.errors import DBNError
from dbn.store import files

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_FORMULA = re.compile(
    rf"(?!{NUMBER}$|\+[\d ()-]+$)[=+\-@\t\r]."
)  # numbers and phone numbers are not


def require_writable(out: Path, suffixes: tuple[str, ...], source: Path | None = None) -> None:
    if out.suffix.lower() not in suffixes:
        raise DBNError(f"--out {out}: end the name in {' or '.join(suffixes)}.")
    if source is not None and out.resolve() == source.resolve():
        raise DBNError(f"--out {out} would overwrite the input. Choose another name.")


def write_table(out: Path, columns: Any) -> None:
    table = pd.DataFrame(columns)
    if out.suffix.lower() == ".parquet":
        content = table.to_parquet(index=False)
    else:
        text = table.select_dtypes(exclude="number").columns
        table[text] = table[text].map(_inert)
        separator = "\t" if out.suffix.lower() == ".tsv" else ","
        table = table.rename(columns=_inert)
        content = table.to_csv(index=False, sep=separator, float_format="%.10g").encode()
    write(out, content, f"{len(table):,} rows")


def write_array(out: Path, array: Any) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array)
    write(out, buffer.getvalue(), f"an array of shape {array.shape}")


def write_pieces(out: Path, rows: int, pieces: Iterator[Any]) -> None:
    """A float32 array that is never in memory whole."""
    first = next(pieces)
    out.parent.mkdir(parents=True, exist_ok=True)
    with files.drafting(out) as draft:
        files.write_rows(
            draft, (rows, first.shape[1]), np.float32, itertools.chain([first], pieces)
        )
    print(f"Wrote {rows:,} rows to {out}")


def write_image(out: Path, image: Image.Image) -> None:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    write(out, buffer.getvalue(), "a sheet of images")


def write(out: Path, content: bytes, what: str) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    files.write_bytes(out, content)
    print(f"Wrote {what} to {out}")


def _inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
