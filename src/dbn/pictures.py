"""Rows as pictures. Stages use this and not the report's plots, so restyling retrains nothing."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.encoder import TableEncoder

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GAP = 2
_LEAST_WIDTH = 600


def rows_picture(rows: Any, encoder: ArrayEncoder | TableEncoder, columns: int) -> Image.Image:
    """Encoded rows as a grid of images, or as a heat map if they are not images."""
    if isinstance(encoder, TableEncoder) or encoder.image_shape is None:
        return _grid(_signed_brightness(np.asarray(rows)[None]), 1)
    return _grid(brightness(np.asarray(rows), encoder), columns)


def features_picture(weights: Any, shape: tuple[int, ...] | None, columns: int = 16) -> Image.Image:
    """Up to four lines of units' weights: mid-grey is zero, and each is scaled on its own."""
    shown = _signed_brightness(np.asarray(weights)[: 4 * columns])
    if not shape:
        return _grid(shown[None], 1)
    images = shown.reshape(-1, *shape)
    _, down, across, *_ = (images != 0.5).nonzero()
    if len(down):  # filters cover a part of the image only
        images = images[:, down.min() : down.max() + 1, across.min() : across.max() + 1]
    return _grid(images, columns)


def brightness(rows: NDArray[Any], encoder: ArrayEncoder) -> NDArray[np.float64]:
    """Images in [0, 1]."""
    if encoder.scaler.units == "bernoulli":
        return rows.reshape(-1, *encoder.shape).astype(float)
    low, high = encoder.scaler.range
    return np.asarray(((encoder.decode(rows) - low) / ((high - low) or 1)).clip(0, 1))


def _signed_brightness(values: NDArray[Any]) -> NDArray[Any]:
    largest = np.abs(values).reshape(len(values), -1).max(1).clip(min=1e-12)
    return np.asarray(0.5 + values / (2 * largest.reshape(-1, *[1] * (values.ndim - 1))))


def _grid(images: NDArray[Any], columns: int) -> Image.Image:
    count, height, width = images.shape[:3]
    columns = min(columns, count)
    size = (math.ceil(count / columns) * (height + _GAP) - _GAP, columns * (width + _GAP) - _GAP)
    sheet = np.full((*size, *images.shape[3:]), 255, np.uint8)
    for number, image in enumerate(images):
        top, left = number // columns * (height + _GAP), number % columns * (width + _GAP)
        sheet[top : top + height, left : left + width] = np.round(image.clip(0, 1) * 255)
    zoom = max(1, math.ceil(_LEAST_WIDTH / max(size)))
    return Image.fromarray(sheet.repeat(zoom, 0).repeat(zoom, 1))
