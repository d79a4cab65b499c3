"""Writing a command's result in the format that the file's ending names."""

import io
import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from dbn.data.tables.formulas import escaped
from dbn.errors import DBNError
from dbn.project.params import PARAMS
from dbn.project.yaml_files import load_yaml
from dbn.store import files

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")


def require_writable(out: Path, suffixes: tuple[str, ...], source: Path | None = None) -> None:
    if out.suffix.lower() not in suffixes:
        raise DBNError(f"--out {out}: end the name in {' or '.join(suffixes)}.")
    protected = {"the input": source}
    with suppress(DBNError, OSError, KeyError, TypeError):  # there may be no project here
        protected["data.source"] = Path(load_yaml(PARAMS)["data"]["source"])
    places = (out, *out.resolve().parents) if out.exists() else ()
    for name, path in protected.items():
        if path and path.exists() and any(map(path.samefile, places)):
            raise DBNError(f"--out {out} would overwrite {name}. Choose another name.")


def write_table(out: Path, columns: Any, exact: bool = False, separator: str = ",") -> None:
    """Floats get ten digits, or with `exact` all of theirs. `separator` is that of a .csv."""
    table = pd.DataFrame(columns)
    if out.suffix.lower() == ".parquet":
        content = table.to_parquet(index=False)
    else:
        separator = "\t" if out.suffix.lower() == ".tsv" else separator
        digits = None if exact else "%.10g"
        content = _inert(table).to_csv(index=False, sep=separator, float_format=digits).encode()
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


def _inert(table: Any) -> Any:
    text = table.select_dtypes(exclude="number")
    # Not DataFrame.map, which would turn whole numbers with gaps into floats.
    escape = np.frompyfunc(lambda cell: escaped(cell) if isinstance(cell, str) else cell, 1, 1)
    safe = pd.DataFrame(escape(text.to_numpy(object)), text.index, text.columns, dtype=object)
    whole = pd.concat([table.drop(columns=text.columns), safe], axis=1)
    return whole[table.columns].rename(columns=escaped)
