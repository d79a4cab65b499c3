"""Local contrast normalisation (Jarrett et al., 2009): what is left of an image without its
lighting. Each pixel loses its neighbourhood's mean, and is divided by its spread."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

Images = NDArray[np.float32]  # (rows, height, width, channels)


class Contrast(BaseModel):
    """A neighbourhood is a Gaussian, `window` pixels wide, over all channels.

    No spread counts as less than `floor`, so that flat areas stay flat. `gain` then gives the
    training images a variance of 1.
    """

    window: int
    floor: float = 1.0
    gain: float = 1.0

    @classmethod
    def fit(cls, images: Images, window: int) -> Self:
        contrast = cls(window=window)
        contrast.floor = float(contrast._parts(images)[1].mean()) or 1.0
        contrast.gain = 1 / (float(contrast.apply(images).std()) or 1.0)
        return contrast

    def apply(self, images: Images) -> Images:
        centred, spread = self._parts(images)
        return centred * (np.float32(self.gain) / spread.clip(min=np.float32(self.floor)))

    def export(self, graph: Any, rows: str, shape: tuple[int, ...]) -> str:
        down, across = map(self._blur, shape[:2])

        def local_mean(maps: str) -> str:
            grey = graph("ReduceMean", maps, axes=[1])
            return str(graph("MatMul", graph("MatMul", down, grey), across.T))

        centred = graph("Sub", maps := graph.as_maps(rows, shape), local_mean(maps))
        spread = graph("Sqrt", local_mean(graph("Mul", centred, centred)))
        factor = graph("Div", np.float32(self.gain), graph("Max", spread, np.float32(self.floor)))
        return str(graph.as_rows(graph("Mul", centred, factor)))

    def _parts(self, images: Images) -> tuple[Images, Images]:
        down, across = map(self._blur, images.shape[1:3])

        def local_mean(values: Images) -> Images:
            return (down @ values.mean(3) @ across.T)[..., None]

        centred = images - local_mean(images)
        return centred, np.sqrt(local_mean(np.square(centred)))

    def _blur(self, side: int) -> NDArray[np.float32]:
        """Each row of the matrix sums to 1, so the border needs no padding."""
        apart = np.abs(np.arange(side)[:, None] - np.arange(side)) / self.window
        weights = np.exp(-8 * apart**2) * (apart <= 0.5)
        return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
