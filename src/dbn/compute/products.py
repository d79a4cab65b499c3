"""Matrix products that skip the zeros of sparse rows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_DENSEST = 0.25  # beyond this share of non-zeros, the dense product is faster
_FEWEST_WEIGHTS = 50_000


def product(rows: Tensor, weight: Tensor) -> Tensor:
    """rows @ weight, taken in the weight's precision.

    For mostly zero rows, like digits or likes, it adds up only the weights that they select.
    """
    rows = rows.to(weight.dtype)
    can_select = weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous()
    can_select &= not weight.requires_grad  # selecting would hide `rows` from autograd
    if can_select and rows.dim() == 2 and weight.numel() >= _FEWEST_WEIGHTS:
        values = rows.detach().numpy().ravel()
        if 0 < np.count_nonzero(used := values != 0) <= _DENSEST * len(values):
            cells, width = np.flatnonzero(used), len(weight)
            starts = cells.searchsorted(np.arange(0, len(values), width))
            columns = cells - cells // width * width  # numpy's % is several times slower
            units, bags, factors = map(torch.from_numpy, (columns, starts, values[cells]))
            return embedding_bag(units, weight, bags, mode="sum", per_sample_weights=factors)
    return rows @ weight
