"""How plausible a row is under a model of the data, and which of its cells are to blame."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.rows import in_pieces
from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import TableEncoder
from dbn.rbm.mixture import Mixture
from dbn.stack.model import Stack

_BLAMED_COLUMNS, _LEAST_BLAME_NATS = 3, 1.0


def scorer(density: Stack) -> Callable[[Tensor], Tensor]:
    """From encoded rows to each one's score and log-probability.

    The latter is the first RBM's, up to a constant. On binary data it favours any row with few
    ones, so there the score asks how well the second RBM rebuilds the first's features.
    """
    first, *above = (rbm.double() for rbm in density.layers)

    def scores(rows: Tensor) -> Tensor:
        score = log_probability = -first.free_energy(rows)
        if above and first.visible.bounded:
            features = first.hidden_mean(rows)
            score = -(above[0].reconstruct(features) - features).square().sum(1)
        return torch.stack([score, log_probability], 1)

    return lambda rows: in_pieces(scores, rows, first.hidden.size)


def blame(mixture: Mixture, encoder: TableEncoder, raw: Any) -> dict[str, NDArray[Any]]:
    """The columns whose cells the rest of the row explains worst; blank where it does well."""
    names = np.array(encoder.names, object)
    masks = torch.from_numpy(np.arange(len(names))[:, None] == encoder.cell_of_unit)
    nats = apply(lambda rows: mixture.surprise(rows, masks), encoder, raw)
    worst = np.argsort(-nats, kind="stable")[:, :_BLAMED_COLUMNS]
    blamed = np.where(np.take_along_axis(nats, worst, 1) > _LEAST_BLAME_NATS, names[worst], "")
    return {f"blame_{rank}": column for rank, column in enumerate(blamed.T, start=1)}
