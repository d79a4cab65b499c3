"""Where the arithmetic runs, and in which number format the matrix products are taken."""

import os
from dataclasses import dataclass
from typing import Self

import torch

from dbn.compute.ranks import ALONE, Ranks
from dbn.errors import DBNError
from dbn.settings import Device, Precision


@dataclass(frozen=True)
class Compute:
    """Weights and sums are always float32; `dtype` is for the products alone.

    With `fuses`, compiled kernels take over where they apply. They sum in float32, and if
    `kernel_rounds` they read one factor of each product as bfloat16, which needs no hardware.
    """

    device: torch.device
    dtype: torch.dtype
    ranks: Ranks = ALONE
    fuses: bool = False
    kernel_rounds: bool = False

    @classmethod
    def resolve(cls, device: Device = "auto", precision: Precision = "auto") -> Self:
        ranks = Ranks.current()
        here = min(ranks.world_size, int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        name = choose_device(device, here, ranks.world_size)
        fuses, rounds = name == "cpu" and ranks == ALONE, precision != "float32"
        fuses &= torch.get_default_dtype() == torch.float32
        if precision == "auto":
            precision = "bfloat16" if _multiplies_bfloat16(name) else "float32"
        return cls(torch.device(name), getattr(torch, precision), ranks, fuses, rounds)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def describe(self) -> dict[str, str]:
        precision = str(self.dtype).removeprefix("torch.")
        if self.fuses and self.kernel_rounds and self.dtype == torch.float32:
            precision += " (bfloat16 in kernels)"
        return {
            "device": self.device.type,
            "precision": precision,
            "ranks": str(self.ranks.world_size),
        }


CPU = Compute(torch.device("cpu"), torch.float32)


def choose_device(device: Device, ranks_here: int, ranks_in_all: int) -> str:
    """The kind of device that this machine's ranks can train on together."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available() and ranks_in_all == 1,
        "cpu": True,
    }
    name = next(name for name in present if present[name]) if device == "auto" else device
    if name == "mps" and ranks_in_all > 1:
        raise DBNError(
            "device: torch cannot average mps tensors over several processes. Use auto or cpu, or "
            "set distributed.processes and distributed.nodes to 1."
        )
    if not present[name]:
        raise DBNError(f"device: torch finds no {name} device here. Use auto or cpu.")
    if name == "cuda" and ranks_here > (gpus := torch.cuda.device_count()):
        raise DBNError(
            f"distributed.processes: each of the {ranks_here} needs a GPU of its own, and torch "
            f"finds {gpus} here. Lower it to {gpus}, or set device to cpu."
        )
    return name


def _multiplies_bfloat16(device: str) -> bool:
    """Whether the hardware does it; emulated bfloat16 is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()
