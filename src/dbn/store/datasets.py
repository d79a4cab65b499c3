"""A prepared data set on disk."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from dbn.data.dataset import DataInfo, Dataset
from dbn.store import files

INFO, ROWS = "data.json", "rows.npy"


def save_dataset(
    folder: Path, info: DataInfo, rows: Iterable[Any], targets: Any, groups: Any
) -> None:
    files.write_rows(folder / ROWS, (sum(info.counts), info.encoder.width), np.float32, rows)
    np.save(folder / "targets.npy", targets)
    np.save(folder / "groups.npy", groups)
    files.write_json(folder / INFO, info)


def load_dataset(folder: Path) -> Dataset:
    info = files.read_json(folder / INFO, DataInfo)
    arrays = (files.read_rows(folder / name) for name in (ROWS, "targets.npy", "groups.npy"))
    return Dataset(info, *arrays)
