"""A prepared data set on disk. Dense tables are .npy files, and sparse ones .npz."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dbn.data.dataset import DataInfo, Dataset
from dbn.store import files

INFO, ROWS = "data.json", "rows.npy"


def save_dataset(folder: Path, data: Dataset) -> None:
    for name, table in (("rows", data.rows), ("targets", data.targets)):
        if hasattr(table, "toarray"):
            from scipy.sparse import save_npz

            save_npz(folder / f"{name}.npz", table)
        elif name == "rows":
            shape = sum(data.info.counts), data.info.encoder.width
            files.write_rows(folder / ROWS, shape, np.float32, table)
        else:
            np.save(folder / "targets.npy", table)
    np.save(folder / "groups.npy", data.groups)
    files.write_json(folder / INFO, data.info)


def load_dataset(folder: Path) -> Dataset:
    info = files.read_json(folder / INFO, DataInfo)
    return Dataset(info, *(load_table(folder, name) for name in ("rows", "targets", "groups")))


def load_table(folder: Path, name: str = "rows") -> Any:
    if not (sparse := folder / f"{name}.npz").exists():
        return files.read_rows(folder / f"{name}.npy")
    from scipy.sparse import load_npz  # slow to import, and most stages do without

    try:
        return load_npz(sparse)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise files.damaged(sparse) from error
