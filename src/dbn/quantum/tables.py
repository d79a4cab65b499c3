"""The text files that a card names: outcomes, bases and amplitudes."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dbn import console
from dbn.errors import DBNError
from dbn.quantum.tomography import BASES, Measurements

MAX_BYTES = 50_000_000
MAX_TURNED = 10
_CELL = re.compile(r"""[^\s,;|"'\[\]]+""")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's #REF!


def read_measurements(path: Path, bases_file: Path | None, spins: int) -> Measurements:
    each = f"one for each of the card's {spins} spins"
    values, lines = _read(path, _outcome, "0, 1 or -1", spins, each)
    zeros, negatives = ((values == value).any(1) for value in (0, -1))
    if zeros.any() and negatives.any():
        raise DBNError(
            f"{path}: line {lines[zeros.argmax()]} has a 0 and line {lines[negatives.argmax()]} a "
            "-1. Write all outcomes as 0 and 1, or all as +1 and -1."
        )
    if not (zeros.any() or negatives.any()):
        raise DBNError(f"{path} has only 1s, which may be bits or spins. Add more measurements.")
    outcomes = values == (-1 if negatives.any() else 1)
    bases = np.zeros_like(values)
    if bases_file:
        bases, lines = _read(
            bases_file, lambda x: [*BASES].index(x.upper()), "X, Y or Z", spins, each
        )
        if len(bases) != len(values):
            raise DBNError(
                f"{bases_file} has {len(bases):,} rows, but {path} has {len(values):,}. Give the "
                "bases of every measurement, in the same order."
            )
        if (turned := (bases > 0).sum(1)).max() > MAX_TURNED:
            raise DBNError(
                f"{bases_file}, line {lines[turned.argmax()]}: {turned.max()} spins are in X or Y, "
                f"over the limit of {MAX_TURNED}. Leave such measurements out."
            )
    return Measurements(*(torch.from_numpy(x.astype(np.uint8)) for x in (outcomes, bases)))


def read_state(path: Path, spins: int) -> NDArray[Any]:
    """Normalised amplitudes, from a row for each configuration."""
    parts, _ = _read(path, _finite, "a number", 2, "a real and an imaginary part")
    if len(parts) != 2**spins or not parts.any():
        raise DBNError(
            f"{path} has {len(parts):,} amplitudes. For the card's {spins} spins give {2**spins}, "
            "not all zero."
        )
    return parts @ [1, 1j] / np.linalg.norm(parts)


def _outcome(cell: str) -> int:
    return (-1, 0, 1).index(_finite(cell)) - 1


def _finite(cell: str) -> float:
    if not math.isfinite(number := float(cell.replace("−", "-"))):
        raise ValueError(cell)
    return number


def _read(
    path: Path, convert: Callable[[str], float], kind: str, width: int, columns: str
) -> tuple[NDArray[Any], list[int]]:
    """The rows, and the line of each. Headings come first, and have no cell that converts."""
    if path.stat().st_size > MAX_BYTES:
        raise DBNError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Use fewer rows.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise DBNError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error

    @cache
    def value_of(cell: str) -> float | None:
        with suppress(ValueError):
            return convert(cell)
        return None

    rows, lines = list[Any](), []
    for number, line in enumerate(text.split("\n"), 1):
        cells = _CELL.findall(_COMMENT.sub("", line))
        if len(cells) == 1 and None not in map(value_of, cells[0]):
            cells = list(cells[0])  # 0110 or ZXXZ
        row = list(map(value_of, cells))
        if row.count(None) == len(row) and not (row and rows):
            if row:
                console.warn(
                    f"{path}, line {number} is left out as a heading. Columns count in order."
                )
            continue
        if None in row:
            column = row.index(None)
            raise DBNError(
                f"{path}, line {number}, column {column + 1}: {cells[column][:20]!r} is not "
                f"{kind}. Correct it, or begin the line with #."
            )
        if len(row) != width:
            raise DBNError(f"{path}, line {number} has {len(row)} values. Give {columns}.")
        rows.append(row)
        lines.append(number)
    if not rows:
        raise DBNError(f"{path} has no rows of values that are {kind}. Check the file.")
    return np.array(rows), lines
