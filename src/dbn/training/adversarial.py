"""Adversarial rows."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def adversarial_rows(rows: Tensor, losses: Tensor, distance: float) -> Tensor:
    """Each row, moved a fixed distance in the direction that raises its loss fastest."""
    (slope,) = torch.autograd.grad(losses.sum(), rows)
    return rows.detach() + distance * normalize(slope, eps=1e-20)
