"""Where the arithmetic runs, and in which number format the matrix products are taken."""

from dataclasses import dataclass
from typing import Self

import torch

from dbn.compute.ranks import ALONE, Ranks
from dbn.errors import DBNError
from dbn.settings import Device, Precision


@dataclass(frozen=True)
class Compute:
    """Weights and sums are always float32; `dtype` is for the products alone."""

    device: torch.device
    dtype: torch.dtype
    ranks: Ranks = ALONE

    @classmethod
    def resolve(cls, device: Device = "auto", precision: Precision = "auto") -> Self:
        present = {
            "cuda": torch.cuda.is_available(),
            "mps": torch.backends.mps.is_available(),
            "cpu": True,
        }
        name = next(name for name in present if present[name]) if device == "auto" else device
        if not present[name]:
            raise DBNError(f"device: torch finds no {name} device here. Use auto or cpu.")
        if precision == "auto":
            precision = "bfloat16" if _multiplies_bfloat16(name) else "float32"
        return cls(torch.device(name), getattr(torch, precision), Ranks.current())

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def describe(self) -> dict[str, str]:
        precision = str(self.dtype).removeprefix("torch.")
        return {
            "device": self.device.type,
            "precision": precision,
            "ranks": str(self.ranks.world_size),
        }


CPU = Compute(torch.device("cpu"), torch.float32)


def _multiplies_bfloat16(device: str) -> bool:
    """Whether the hardware does it; emulated bfloat16 is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()
