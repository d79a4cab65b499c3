"""One image file as numbers, with the precision that it was saved with."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps
from PIL.ExifTags import Base as Tag

from dbn.errors import DBNError

EIGHT_BIT = "8-bit"
_SIXTEEN_BIT = "16-bit"
_LUMA = (0.299, 0.587, 0.114)  # as Pillow turns 8-bit colour grey
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


@dataclass(frozen=True)
class Header:
    path: Path
    depth: str
    has_more_pages: bool


def read_header(path: Path) -> Header:
    with _opened(path) as image:
        # A camera's JPEG (MPO) has further pages only for previews.
        more_pages = getattr(image, "is_animated", False) and image.format != "MPO"
        return Header(path, _depth(image), more_pages)


def upright(path: Path) -> Image.Image:
    with _opened(path) as image:
        return ImageOps.exif_transpose(image)


def eight_bit_pixels(path: Path, shape: tuple[int, ...]) -> Any:
    """Deeper files are cut, exactly as they were for the models that store no depth."""
    from torchvision.transforms.functional import resize

    image = upright(path)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(resize(image.convert("RGB" if len(shape) == 3 else "L"), list(shape[:2])))


def deep_pixels(path: Path, shape: tuple[int, ...]) -> Any:
    """The file's own numbers, in floats that are wide enough for them."""
    with _opened(path) as image:
        grey = len(image.getbands()) == 1
        values = _grey_values(image)[..., None] if grey else _colour_values(image, path)
        if "transparency" in image.info and (values == image.info["transparency"]).all(-1).any():
            raise _transparent(path)
    if np.isinf(values).any():
        raise DBNError(f"{path} has infinite pixels. Replace them, with NaN if they are unknown.")
    kind = np.result_type(values, np.float32)
    if values.shape[:2] != shape[:2]:
        values = _resized(values, shape[:2])
    if len(shape) == 3:
        return np.broadcast_to(values, shape).astype(kind)
    return (values[..., 0] if grey else values @ _LUMA).astype(kind)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            yield image
    except DBNError:
        raise
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise DBNError(
            f"{path} is over the limit of {Image.MAX_IMAGE_PIXELS:,} pixels. Shrink it."
        ) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise DBNError(
            f"{path} cannot be read as an image. Replace or remove it. If it is a TIFF of 16- or "
            "64-bit floats, float colour or unusual channels, save the images as one .npy array."
        ) from error


def _depth(image: ImageFile.ImageFile) -> str:
    """Pillow's mode does not tell: it is RGB for 16-bit colour, and I for several integers."""
    if image.mode == "F":
        return "floating-point"
    if (bits := max(_tags(image).get(Tag.BitsPerSample, (1,)))) > 8:
        signed = 2 in _tags(image).get(Tag.SampleFormat, ())
        return f"{'signed ' if signed else ''}{max(bits, 16)}-bit"
    deep = image.mode.startswith("I") or _stated_white(image) > 255
    deep_png = image.format == "PNG" and ";16" in _layout(image)
    return _SIXTEEN_BIT if deep or deep_png else EIGHT_BIT


def _grey_values(image: ImageFile.ImageFile) -> Any:
    depth, white, tags = _depth(image), _stated_white(image), _tags(image)
    if image.tile[0][0] == "libtiff":  # it has put the bytes in order; Pillow would swap them again
        _unpack_as(image, re.sub(r"B(?=[FS]$)", "N", _layout(image)))
    values = np.asarray(ImageOps.exif_transpose(image))
    if white:  # Pillow stretches these to 65,535
        return np.rint(values * (white / 65535)).astype(np.uint16)
    if depth == _SIXTEEN_BIT and tags.get(Tag.PhotometricInterpretation) == 0:  # zero is white
        return 65535 - values
    return values.view(np.uint32) if depth == "32-bit" else values


def _colour_values(image: ImageFile.ImageFile, path: Path) -> Any:
    """Pillow keeps one byte of each 16-bit sample, so a second pass asks it for the other."""
    layout = _layout(image)
    in_planes = _tags(image).get(Tag.PlanarConfiguration) == 2
    if in_planes or not re.fullmatch(r"(RGB[AX]?|LA);16[BLN]", layout):
        raise DBNError(
            f"{path} has 16-bit colour in a layout that cannot be read in full. Save it as PNG."
        )
    high = np.asarray(ImageOps.exif_transpose(image))
    if (high[..., 3:] < 255).any():
        raise _transparent(path)
    with _opened(path) as again:
        grey = layout.startswith("LA")  # ARGB puts the second of its four bytes first
        _unpack_as(again, "ARGB" if grey else layout[:-1] + _OTHER_ORDER[layout[-1]])
        low = np.asarray(ImageOps.exif_transpose(again))
    return high[..., :3].astype(np.uint16) << 8 | low[..., : 1 if grey else 3]


def _transparent(path: Path) -> DBNError:
    return DBNError(
        f"{path} has transparent pixels, and at over 8 bits it is unclear what value they stand "
        "for. Save it on a background."
    )


def _tags(image: ImageFile.ImageFile) -> Any:
    return getattr(image, "tag_v2", {})


def _stated_white(image: ImageFile.ImageFile) -> int:
    """The greatest value that a PGM or PPM file's header allows, if Pillow rescales by it."""
    arguments = image.tile[0][3] if image.format == "PPM" and image.mode != "F" else None
    return int(arguments[-1]) if isinstance(arguments, tuple) else 0


def _layout(image: ImageFile.ImageFile) -> str:
    """How the file's bytes are to be unpacked: Pillow's raw mode."""
    arguments = image.tile[0][3]
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _unpack_as(image: ImageFile.ImageFile, layout: str) -> None:
    image.tile = [
        tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
        for tile in image.tile
    ]


def _resized(values: Any, size: tuple[int, ...]) -> Any:
    """Weighted means of the known pixels, so that a NaN does not spread."""
    import torch
    from torchvision.transforms.functional import resize

    planes = torch.from_numpy(values.astype(np.float64)).permute(2, 0, 1)
    known = resize((~planes.isnan()).double(), list(size))
    return (resize(planes.nan_to_num_(), list(size)) / known).permute(1, 2, 0).numpy()
