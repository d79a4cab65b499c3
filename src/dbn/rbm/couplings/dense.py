"""Every visible unit joined to every hidden one, by a (hidden, visible) matrix."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, dtype, nn
from torch.nn.functional import embedding_bag

from dbn.errors import DBNError
from dbn.settings import MAX_WEIGHTS

_DENSEST = 0.25  # beyond this share of non-zeros, the dense product is faster
_FEWEST_WEIGHTS = 50_000


class Dense:
    geometry = None

    def zeros(self, visible: int, hidden: int) -> Tensor:
        if visible * hidden > MAX_WEIGHTS:
            raise DBNError(
                f"A layer of {visible:,} x {hidden:,} is over the limit of {MAX_WEIGHTS:,} "
                "weights. Lower its `hidden`, or give it fewer inputs."
            )
        return torch.zeros(visible, hidden).T  # so that `product` can skip inputs

    def up(self, visible: Tensor, weight: Tensor) -> Tensor:
        return product(visible, weight.T)

    def down(self, hidden: Tensor, weight: Tensor) -> Tensor:
        return product(hidden, weight)

    def add_gradient(self, total: Tensor, kept: float, h: Tensor, v: Tensor, at: dtype) -> None:
        if at == total.dtype:
            total.addmm_(h.T, v, beta=kept)
        else:  # transposed, as the weights are in memory
            torch.add((v.to(at).T @ h.to(at)).float().T, total, alpha=kept, out=total)

    def transposed(self, weight: Tensor) -> tuple[Self, Tensor]:
        return self, weight.T

    def tied(self, values: Tensor, hidden: bool) -> Tensor:
        return values

    def features(self, weight: Tensor) -> Tensor:
        return weight

    def module(self, weight: Tensor, bias: Tensor) -> nn.Module:
        with torch.random.fork_rng(devices=[]):  # its own start would use the global generator
            linear = nn.Linear(weight.shape[1], len(weight))
        linear.load_state_dict({"weight": weight, "bias": bias})
        return linear

    def export(self, graph: Any, rows: str, weight: Any, bias: Any) -> str:
        return str(graph("Gemm", rows, weight, bias, transB=1))


DENSE = Dense()


def product(rows: Tensor, weight: Tensor) -> Tensor:
    """rows @ weight, taken in the weight's precision.

    For mostly zero rows, like digits or likes, it adds up only the weights that they select.
    """
    rows = rows.to(weight.dtype)
    can_select = weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous()
    can_select &= not (weight.requires_grad or rows.requires_grad)  # selecting hides from autograd
    if can_select and rows.dim() == 2 and weight.numel() >= _FEWEST_WEIGHTS:
        values = rows.detach().numpy().ravel()
        if 0 < np.count_nonzero(used := values != 0) <= _DENSEST * len(values):
            cells, width = np.flatnonzero(used), len(weight)
            starts = cells.searchsorted(np.arange(0, len(values), width))
            columns = cells - cells // width * width  # numpy's % is several times slower
            units, bags, factors = map(torch.from_numpy, (columns, starts, values[cells]))
            return embedding_bag(units, weight, bags, mode="sum", per_sample_weights=factors)
    return rows @ weight
