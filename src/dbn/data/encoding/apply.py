"""Running a model over raw rows, a piece at a time."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.raw import chunks

_WIDEST_LAYER_TO_EXPECT = 2000


@torch.no_grad()
def apply(
    function: Callable[[Tensor], Tensor], encoder: ArrayEncoder | TableEncoder, raw: Any
) -> NDArray[np.float64]:
    """In float64, so that a row's answer does not depend on the rows beside it."""
    pieces = chunks(raw, width=max(encoder.width, _WIDEST_LAYER_TO_EXPECT))
    encoded = (torch.from_numpy(encoder.encode(piece)).double() for piece in pieces)
    answers = (function(rows).numpy() for rows in encoded)
    first = next(answers)
    # Filled in place: small pieces kept for later would stop the large ones' memory being reused.
    whole, done = np.empty((raw.shape[0], *first.shape[1:]), first.dtype), 0
    for answer in itertools.chain([first], answers):
        whole[done : done + len(answer)] = answer
        done += len(answer)
    return whole
