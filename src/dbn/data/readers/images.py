"""Folders of images. A subfolder is a class; loose images and `unlabelled/` have no label."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dbn.data.raw import ARRAYS, RawData, class_of
from dbn.data.readers.base import Reader, Source, paths_in
from dbn.data.readers.pixels import (
    EIGHT_BIT,
    Header,
    deep_pixels,
    eight_bit_pixels,
    read_header,
    upright,
)
from dbn.errors import DBNError
from dbn.settings import MAX_UNITS

_LARGEST_NATIVE_SIDE = 64
_FALLBACK_SIDE = 32
_SAME_SCALE_WITHIN = 3  # a factor; 8 and 10 bits differ by 4
_LEAST_SHARE_OF_RANGE = 0.1
_BYTES_IN_MEMORY = 2**26


class Images(Reader):
    # The first part decides these.
    shape: tuple[int, ...] | None = None
    first: Header | None = None

    def recognises(self, path: Path) -> bool:
        return bool(_image_paths(path))

    def read(self, path: Path, source: Source) -> RawData:
        files = _headers(path)
        self.first = self.first or files[0]
        self.shape = self.shape or _shape_for(_image_paths(path), source.image_size, source.colour)
        _require_depth(files, self.first.depth, f"{self.first.path} has")
        raw = _read_images(path, files, self.shape, self.first.depth)
        raw.notes += [] if raw.image_depth == EIGHT_BIT else _doubts_of_range(files, raw.features)
        return raw

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        if (shape := encoder.image_shape) is None:
            raise DBNError(f"The model takes no images. Give it {encoder.takes}.")
        files, depth, (low, high) = _headers(path), encoder.image_depth, encoder.scaler.range
        if depth not in (None, ARRAYS):
            _require_depth(files, depth, "the model was trained on")
            return _read_images(path, files, shape, depth)
        if depth is None and 0 <= low <= high <= 255:  # beyond that range, it saw arrays
            raw = _read_images(path, files, shape, EIGHT_BIT)
            raw.notes += [
                f"{file.path} has {file.depth} pixels, which are cut to 8 bits for a model of an "
                "earlier release. Train again to use them in full."
                for file in files
                if file.depth != EIGHT_BIT
            ][:1]
        else:
            _require_depth(files, files[0].depth, f"{files[0].path} has")
            raw = _read_images(path, files, shape, files[0].depth)
        if raw.image_depth == EIGHT_BIT and 0 <= low <= high <= 1:
            raw.features = raw.features / np.float32(255)
        raw.notes += _doubts_of_scale(path, raw.features, low, high)
        return raw


def _doubts_of_range(files: list[Header], pixels: Any) -> list[str]:
    """One hot pixel would set the scale of all images."""
    least, low, high, most = np.nanquantile(pixels, [0, 0.001, 0.999, 1], method="nearest").tolist()
    if not 0 < high - low < _LEAST_SHARE_OF_RANGE * (most - least):
        return []
    stray = most if most - high > low - least else least
    return [
        f"Warning: nearly all pixels are from {low:g} to {high:g}, but "
        f"{files[np.argwhere(pixels == stray)[0, 0]].path} has {stray:g}, which makes the rest "
        "faint. Clip such pixels, or save them as NaN."
    ]


def _doubts_of_scale(path: Path, pixels: Any, low: float, high: float) -> list[str]:
    """Arrays do not say how they were scaled, so only the values can show a mismatch."""
    least, most = (float(end.reduce(pixels, axis=None)) for end in (np.fmin, np.fmax))
    smaller, larger = sorted((max(-least, most), max(-low, high)))
    doubt = (
        f"{path} has pixels from {least:g} to {most:g}, but the model was trained on {low:g} to "
        f"{high:g}. If the scales differ, give it a .npy array that is scaled as in training."
    )
    return [doubt] if larger > _SAME_SCALE_WITHIN * smaller else []


def _image_paths(source: Path) -> list[Path]:
    from torchvision.datasets.folder import is_image_file

    return [x for x in paths_in(source) if is_image_file(x.name) or x.suffix.lower() == ".gif"]


def _shape_for(paths: list[Path], size: int | None, colour: bool) -> tuple[int, ...]:
    """Small images of one size keep it; others become 32 x 32 unless a size is given."""
    if size is None:
        sizes = {upright(path).size for path in paths[:100]}
        native = len(sizes) == 1 and max(max(sizes)) <= _LARGEST_NATIVE_SIDE
        width, height = sizes.pop() if native else (_FALLBACK_SIDE, _FALLBACK_SIDE)
    else:
        width = height = size
    if height * width * (3 if colour else 1) > MAX_UNITS:
        raise DBNError(
            f"data.image_size: {size} is over the limit of {MAX_UNITS:,} units. Lower it."
        )
    return (height, width, 3) if colour else (height, width)


def _headers(source: Path) -> list[Header]:
    if not (paths := _image_paths(source)):
        raise DBNError(f"{source} holds no images. Give a folder of PNG, JPEG or TIFF files.")
    return [read_header(path) for path in paths]


def _require_depth(files: list[Header], depth: str, whose: str) -> None:
    """No factor converts depths: a 16-bit file's white may be 255, 4,095 or 65,535."""
    for file in files:
        if file.depth != depth:
            raise DBNError(
                f"{file.path} has {file.depth} pixels, but {whose} {depth} ones, and their scales "
                "may differ. Save the images with one depth and scale."
            )


def _read_images(source: Path, files: list[Header], shape: tuple[int, ...], depth: str) -> RawData:
    names = [file.path.relative_to(source if source.is_dir() else source.parent) for file in files]
    pixels = eight_bit_pixels if depth == EIGHT_BIT else deep_pixels
    stacks = [file.path for file in files if file.has_more_pages]
    return RawData.of(
        _on_disk((pixels(file.path, shape) for file in files), len(files)),
        list(map(class_of, names)),
        labels_are_classes=True,
        names={"file": [name.as_posix() for name in names]},
        image_depth=depth,
        notes=[
            f"Warning: {len(stacks):,} file(s) have several pages, such as {path}, and only the "
            "first is read. To use them all, save each page as a file."
            for path in stacks[:1]
        ],
    )


def _on_disk(images: Iterator[Any], count: int) -> Any:
    """One array of them, which is a mapped file unless it is small."""
    if (first := next(images)).nbytes * count <= _BYTES_IN_MEMORY:
        return np.stack([first, *images])
    with tempfile.TemporaryFile(dir=".") as file:  # the usual temporary folder may be in memory
        file.writelines(image.tobytes() for image in itertools.chain([first], images))
        file.flush()
        return np.asarray(np.memmap(file, first.dtype, "r", shape=(count, *first.shape)))
