"""Seeded random numbers that never touch a global generator."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Noise:
    """The stream named by a seed and some keys, such as `("epoch", 3)`.

    Each epoch draws from a stream of its own, so a checkpoint needs no generator state.
    """

    def __init__(self, seed: int, *keys: int | str, device: torch.device | None = None) -> None:
        self.device = device or torch.device("cpu")
        words = [zlib.crc32(key.encode()) if isinstance(key, str) else key for key in keys]
        self.host = np.random.Generator(
            np.random.SFC64(np.random.SeedSequence(seed, spawn_key=words))
        )
        self.generator = torch.Generator(self.device).manual_seed(int(self.host.integers(2**63)))

    def uniform(self, shape: Sequence[int]) -> Tensor:
        """Float32 in [0, 1), whatever the precision: bfloat16 is too coarse for rare events."""
        if self.device.type != "cpu":
            return torch.rand(shape, generator=self.generator, device=self.device)
        # Raw bits cost far less than torch's generator. Each number has 16 of its own and 8 finer
        # ones that the whole draw shares, so each alone is uniform to float32's full 24 bits.
        count = math.prod(shape)
        words = self.host.bit_generator.random_raw(count // 4 + 2).view(np.uint16)
        numbers = words[:count] * np.float32(2**-16)
        numbers += int(words[-1] & 255) * 2.0**-24
        return torch.from_numpy(numbers.reshape(shape))

    def normal(self, shape: Sequence[int]) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def coins(self, probabilities: Tensor) -> Tensor:
        """Ones with these probabilities, else zeros."""
        return self.uniform(probabilities.shape).lt_(probabilities)

    def drop_out(self, rows: Tensor, rate: float) -> Tensor:
        """Zeros at this rate, and the rest scaled up to keep the mean."""
        if not rate:
            return rows
        return rows * self.uniform(rows.shape).ge_(rate).div_(1 - rate).to(rows.dtype)
