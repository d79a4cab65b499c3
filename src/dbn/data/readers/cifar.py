"""The binary edition of CIFAR-10, as an archive or a folder. The Python edition is a pickle."""

import tarfile
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from dbn.data.raw import TEST, TRAIN, RawData
from dbn.data.readers.base import Reader, Source, joined
from dbn.data.readers.pixels import EIGHT_BIT
from dbn.errors import DBNError

_CLASSES = np.array("airplane automobile bird cat deer dog frog horse ship truck".split(), object)  # noqa: SIM905
_BATCHES = "*_batch*.bin"
_RECORD = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes


class CIFAR(Reader):
    def recognises(self, path: Path) -> bool:
        if path.is_dir():
            return any(path.glob(_BATCHES))
        return fnmatch(path.name, _BATCHES) or fnmatch(path.name, "cifar-10-binary.t*")

    def read(self, path: Path, source: Source) -> RawData:
        if path.is_dir() or path.suffix == ".bin":
            paths = path.glob(_BATCHES) if path.is_dir() else [path]
            batches = {file: file.read_bytes() for file in paths}
        else:
            with tarfile.open(path) as archive:
                files = ((x.name, archive.extractfile(x)) for x in archive)
                batches = {
                    path / x: file.read() for x, file in files if file and fnmatch(x, _BATCHES)
                }
        if not batches:
            raise DBNError(f"{path} has no file like data_batch_1.bin. Give the binary edition.")
        return joined([_batch(x, batches[x]) for x in sorted(batches)], sorted(batches))[0]


def _batch(path: Path, content: bytes) -> RawData:
    values = np.frombuffer(content, np.uint8)
    if not content or len(content) % _RECORD or values[::_RECORD].max() >= len(_CLASSES):
        raise DBNError(f"{path} is no whole batch of CIFAR-10. Download it again.")
    records = values.reshape(-1, _RECORD)
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    raw = RawData.of(
        images, _CLASSES[records[:, 0]], labels_are_classes=True, image_depth=EIGHT_BIT
    )
    raw.parts[:] = TEST if path.name.startswith("test") else TRAIN
    return raw
