"""How a reference sees encoded rows: as they are, one number a column, or as components."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dbn.data.encoding.encoder import Encoder


class View(NamedTuple):
    """rows · projection + shift; or the rows themselves if those are empty."""

    projection: Tensor
    shift: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        """Rounded, since a tree's threshold may be a training row's very value."""
        return (rows.double() @ self.projection + self.shift).float() if len(self.shift) else rows


def unchanged(width: int) -> View:
    return View(torch.zeros(width, 0), torch.zeros(0))


def without_steps(encoder: Encoder) -> View:
    if not encoder.has_steps:
        return unchanged(encoder.width)
    shift = encoder.collapse(np.zeros((1, width := encoder.width)))[0]
    identity = (np.eye(min(100, width - first), width, first) for first in range(0, width, 100))
    projection = np.vstack([encoder.collapse(rows) for rows in identity]) - shift
    return View(torch.from_numpy(projection), torch.from_numpy(shift))


def components(rows: Tensor, count: int) -> View:
    from dbn.learners.references.pca import principal_components  # scikit-learn is slow to import

    pca = principal_components(rows, count)
    projection = torch.from_numpy(pca.components_.T).double()
    return View(projection, -torch.from_numpy(pca.mean_).double() @ projection)
