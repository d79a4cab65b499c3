"""A prepared data set on disk. Dense tables are .npy files, and sparse ones .npz."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dbn.data.dataset import DataInfo, Dataset
from dbn.store import files

INFO, ROWS = "data.json", "rows.npy"


def save_dataset(folder: Path, info: DataInfo, rows: Any, targets: Any, groups: Any) -> None:
    """`rows` are a sparse matrix like `targets`, or else dense chunks."""
    if isinstance(targets, np.ndarray):
        files.write_rows(folder / ROWS, (sum(info.counts), info.encoder.width), np.float32, rows)
        np.save(folder / "targets.npy", targets)
    else:
        from scipy.sparse import save_npz

        save_npz(folder / "rows.npz", rows)
        save_npz(folder / "targets.npz", targets)
    np.save(folder / "groups.npy", groups)
    files.write_json(folder / INFO, info)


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
