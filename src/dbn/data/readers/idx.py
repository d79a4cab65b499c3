"""IDX files, the format of MNIST and its relatives."""

import gzip
import math
from pathlib import Path
from typing import Any

import numpy as np

from dbn.data.raw import TEST, TRAIN, RawData
from dbn.data.readers.arrays import from_arrays
from dbn.data.readers.base import Reader, Source, joined
from dbn.errors import DBNError

_UNSIGNED_BYTES = b"\0\0\x08"
_BEST_GZIP_RATIO = 1032


class IDX(Reader):
    def recognises(self, path: Path) -> bool:
        return TRAIN in _image_files(path) if path.is_dir() else "idx3-ubyte" in path.name

    def read(self, path: Path, source: Source) -> RawData:
        files, pieces = _image_files(path) if path.is_dir() else {TRAIN: path}, []
        for part, images in sorted(files.items()):
            name = images.name.replace("images", "labels").replace("idx3", "idx1")
            if not (labels := images.with_name(name)).exists():
                raise DBNError(f"{images} has no labels beside it. Add {name}.")
            pieces.append(from_arrays(read_idx(images), read_idx(labels), images))
            pieces[-1].parts[:] = part
        return joined(pieces, [files[part] for part in sorted(files)])[0]

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        return from_arrays(read_idx(path), None, path)


def _image_files(folder: Path) -> dict[int, Path]:
    """The folder's image file for each part; an unpacked one is preferred to its archive."""
    files = sorted(filter(Path.is_file, folder.glob("*images?idx3-ubyte*")), reverse=True)
    return {TRAIN if "train" in file.name else TEST: file for file in files}


def read_idx(path: Path) -> Any:
    packed = path.suffix == ".gz"
    with gzip.open(path) if packed else path.open("rb") as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:3] != _UNSIGNED_BYTES:
            raise DBNError(f"{path} is not an IDX file of unsigned bytes. Download it again.")
        shape = tuple(int.from_bytes(file.read(4)) for _ in range(magic[3]))
        claimed = math.prod(shape)
        room = (
            path.stat().st_size * _BEST_GZIP_RATIO if packed else path.stat().st_size - file.tell()
        )
        if 0 < claimed <= room:
            if not packed:
                return np.memmap(path, np.uint8, "r", file.tell(), shape)
            if len(content := file.read(claimed)) == claimed:
                return np.frombuffer(content, np.uint8).reshape(shape)
    raise DBNError(
        f"{path}: the header claims {claimed:,} bytes of shape {shape}, which the file does not "
        "hold. Download it again."
    )
