"""The three kinds of stored file: JSON with a format version, safetensors, and .npy rows."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.errors import DBNError

_RESTORE = "Restore it with `dvc checkout --force`, or make it anew with `dvc repro`."

Described = TypeVar("Described", bound=BaseModel)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """All or nothing: the file is complete before it takes its name."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content)


def _format(kind: Any) -> int:
    """Each kind of file has a version of its own."""
    return getattr(kind, "FORMAT", 1)


def as_json(description: BaseModel) -> bytes:
    content = {"format": _format(description), **description.model_dump(mode="json")}
    return (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()


def write_json(path: Path, description: BaseModel) -> None:
    write_bytes(path, as_json(description))


def read_json(path: Path, kind: type[Described]) -> Described:
    content = read_bytes(path)
    try:
        fields = json.loads(content)
        version = int(fields.pop("format"))
        if version <= _format(kind):
            return kind.model_validate_json(json.dumps(fields))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path) from error
    raise DBNError(
        f"{path} has format {version}, but this release reads up to format {_format(kind)}. "
        "Upgrade dbn-pipeline."
    )


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise DBNError(f"{path} does not exist. Run `dvc repro` or `dvc pull`, or check the path.")
    return path.read_bytes()


def write_rows(path: Path, shape: tuple[int, int], dtype: type, chunks: Iterable[Any]) -> None:
    """A .npy file written piece by piece. A memory map would crash on a full disk."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk, dtype).data)


def read_rows(path: Path) -> NDArray[Any]:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (ValueError, EOFError, FileNotFoundError) as error:
        raise damaged(path) from error


def digest(paths: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:32]


def damaged(path: Path) -> DBNError:
    return DBNError(f"{path} is damaged, or is not the kind of file expected. {_RESTORE}")
