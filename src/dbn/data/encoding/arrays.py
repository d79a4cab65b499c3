"""The encoder of rows of numbers, and of images."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data import raw
from dbn.data.encoding.contrast import Contrast, Images
from dbn.data.encoding.scaler import Floats, NumberUnits, Scaler
from dbn.errors import DBNError
from dbn.settings import Auto

_CACHED_CELLS = 100_000  # chunks that stay in the CPU's cache are several times faster to sum


class ArrayEncoder(BaseModel):
    """For rows of numbers, (n, columns), and images, (n, height, width[, 3])."""

    kind: Literal["array"] = "array"
    shape: tuple[int, ...]
    scaler: Scaler
    threshold: bool = False
    contrast: Contrast | None = None
    format: str = "auto"
    one_row_each: ClassVar[bool] = True
    image_depth: str | None = None  # models stored without one saw image files cut to 8 bits

    @classmethod
    def fit(
        cls,
        features: Any,
        index: NDArray[np.intp] | None = None,
        units: NumberUnits | Auto = "auto",
        pooled: bool = False,
    ) -> Self:
        """Images always have one scale for all pixels; `pooled` asks the same for columns."""
        shape = tuple(features.shape[1:])
        scaler = Scaler.fit(
            lambda: (_flat(rows) for rows in raw.chunks(features, index, cells=_CACHED_CELLS)),
            units,
            pooled or len(shape) > 1,
        )
        return cls(shape=shape, scaler=scaler, image_depth=raw.ARRAYS)

    def adopt_depth(self, image_depth: str) -> None:
        """Note the training files' depth. Their pixels are no probabilities, even if below 1."""
        self.image_depth, (low, high) = image_depth, self.scaler.range
        if image_depth != raw.ARRAYS and self.scaler.units == "bernoulli" and high > low:
            self.scaler.offset, self.scaler.scale = [low] * self.width, [high - low] * self.width

    def adopt_contrast(self, sample: Any, window: int) -> None:
        """All pixels get one offset, as a filter should see the same wherever it looks."""
        self.scaler.offset = [float(np.mean(self.scaler.fill))] * self.width
        self.contrast = Contrast.fit(self._images(self.encode(sample)), window)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def layout(self) -> list[tuple[str, int]]:
        return [(self.scaler.units, self.width)]

    @property
    def cell_of_unit(self) -> NDArray[np.intp]:
        return np.arange(self.width)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        return self.shape if len(self.shape) > 1 else None

    @property
    def leaves_unchanged(self) -> bool:
        """Whether the training rows were probabilities already."""
        low, high = self.scaler.range
        return self.scaler.units == "bernoulli" and 0 <= low <= high <= 1 and not self.threshold

    @property
    def takes(self) -> str:
        return f"rows of shape {self.shape}, as in a .npy or .npz file"

    def blank(self) -> Any:
        return np.zeros((1, *self.shape))

    def doubts(self, rows: Any) -> list[str]:
        """What the user should check in new rows."""
        (low, high), sample = self.scaler.range, next(raw.chunks(rows, cells=_CACHED_CELLS))
        far = self.scaler.far_outside(sample.astype(float))
        doubt = f"The input has values far outside the training range, {low:g} to {high:g}."
        return [doubt] if far.mean() > 0.05 else []

    def known(self, rows: Any) -> NDArray[np.bool_]:
        return ~np.isnan(self._checked(rows))

    def encode(self, rows: Any) -> NDArray[np.float32]:
        encoded = self.scaler.encode(self._checked(rows))
        if self.contrast:
            return self.contrast.apply(self._images(encoded)).reshape(encoded.shape)
        return (encoded > 0.5).astype(np.float32) if self.threshold else encoded

    def decode(self, encoded: Floats) -> NDArray[np.float64]:
        return self.scaler.decode(encoded).reshape(-1, *self.shape)

    @property
    def has_steps(self) -> bool:
        return False

    @property
    def plain(self) -> Self:
        return self

    def collapse(self, encoded: Floats) -> Floats:
        return encoded

    def with_constants(self, encoded: Floats) -> Floats:
        """Binary units that were always off, or always on, are that again."""
        usual = self.scaler.encode(np.array(self.scaler.fill))
        constant = np.isin(usual, (0, 1)) & (self.scaler.units == "bernoulli") & self.one_row_each
        return np.where(constant, usual, encoded)

    def _images(self, encoded: NDArray[np.float32]) -> Images:
        return encoded.reshape(len(encoded), *(*self.shape, 1)[:3])

    def _checked(self, rows: Any) -> Floats:
        rows = np.asarray(rows)
        if rows.shape[1:] not in (self.shape, (self.width,)):
            raise DBNError(
                f"The model takes rows of shape {self.shape}, not {rows.shape[1:]}. "
                "Give it data like that it was trained on."
            )
        return _flat(rows)


def _flat(rows: NDArray[Any]) -> Floats:
    flat = rows.reshape(len(rows), -1).astype(np.float64)
    if np.isinf(flat).any():
        raise DBNError(
            "The data holds infinite values. Replace them, with NaN if they are unknown."
        )
    return flat
