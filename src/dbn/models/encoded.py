"""Running a model over raw rows, a piece at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.data.encoder import ArrayEncoder, TableEncoder
from dbn.data.raw import chunks

_WIDEST_LAYER_TO_EXPECT = 2000


@torch.no_grad()
def apply(
    function: Callable[[Tensor], Tensor], encoder: ArrayEncoder | TableEncoder, raw: Any
) -> NDArray[np.float64]:
    """In float64, so that a row's answer does not depend on the rows beside it."""
    pieces = chunks(raw, width=max(encoder.width, _WIDEST_LAYER_TO_EXPECT))
    encoded = (torch.from_numpy(encoder.encode(piece)).double() for piece in pieces)
    return np.concatenate([function(rows).numpy() for rows in encoded])
