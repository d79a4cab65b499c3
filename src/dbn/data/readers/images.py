"""Folders of images. A subfolder is a class; loose images and `unlabelled/` have no label."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from dbn.data.raw import UNLABELLED, UNLABELLED_NAMES, RawData
from dbn.data.readers.base import Reader, Source
from dbn.errors import DBNError
from dbn.settings import MAX_UNITS

_LARGEST_NATIVE_SIDE = 64
_FALLBACK_SIDE = 32


class Images(Reader):
    shape: tuple[int, ...] | None = None  # the first part decides it

    def recognises(self, path: Path) -> bool:
        return bool(_image_paths(path))

    def read(self, path: Path, source: Source) -> RawData:
        self.shape = self.shape or _shape_for(_image_paths(path), source.image_size, source.colour)
        return _read_images(path, self.shape)

    def read_new(self, path: Path, encoder: Any, as_written: bool = False) -> RawData:
        if encoder.image_shape is None:
            raise DBNError(f"The model takes no images. Give it {encoder.takes}.")
        raw = _read_images(path, encoder.image_shape)
        if 0 <= encoder.scaler.range[0] <= encoder.scaler.range[1] <= 1:
            raw.features = raw.features / np.float32(255)
        return raw


def _image_paths(source: Path) -> list[Path]:
    from torchvision.datasets.folder import is_image_file

    if source.is_file():
        return [source] if is_image_file(source.name) else []
    return [
        path
        for path in sorted(source.rglob("*"))
        if (is_image_file(path.name) or path.suffix.lower() == ".gif")
        and not any(part.startswith((".", "__")) for part in path.relative_to(source).parts)
    ]


def _shape_for(paths: list[Path], size: int | None, colour: bool) -> tuple[int, ...]:
    """Small images of one size keep it; others become 32 x 32 unless a size is given."""
    if size is None:
        sizes = {_open(path).size for path in paths[:100]}
        native = len(sizes) == 1 and max(max(sizes)) <= _LARGEST_NATIVE_SIDE
        width, height = sizes.pop() if native else (_FALLBACK_SIDE, _FALLBACK_SIDE)
    else:
        width = height = size
    if height * width * (3 if colour else 1) > MAX_UNITS:
        raise DBNError(
            f"data.image_size: {size} is over the limit of {MAX_UNITS:,} units. Lower it."
        )
    return (height, width, 3) if colour else (height, width)


def _read_images(source: Path, shape: tuple[int, ...]) -> RawData:
    paths = _image_paths(source)
    if not paths:
        raise DBNError(f"{source} holds no images. Give a folder of PNG or JPEG files.")
    names = [path.relative_to(source if source.is_dir() else source.parent) for path in paths]
    classes = [name.parts[0] if len(name.parts) > 1 else UNLABELLED for name in names]
    labels = [UNLABELLED if label.lower() in UNLABELLED_NAMES else label for label in classes]
    return RawData.of(
        np.stack([_pixels(path, shape) for path in paths]),
        labels,
        labels_are_classes=True,
        names={"file": [name.as_posix() for name in names]},
    )


def _open(path: Path) -> Image.Image:
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            return ImageOps.exif_transpose(image)
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise DBNError(
            f"{path} is over the limit of {Image.MAX_IMAGE_PIXELS:,} pixels. Shrink it."
        ) from error
    except OSError as error:
        raise DBNError(f"{path} cannot be read as an image. Replace or remove it.") from error


def _pixels(path: Path, shape: tuple[int, ...]) -> Any:
    from torchvision.transforms.functional import resize

    image = _open(path)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit values, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(resize(image.convert("RGB" if len(shape) == 3 else "L"), list(shape[:2])))
