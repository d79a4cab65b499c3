"""Replicated softmax (Salakhutdinov and Hinton, 2009): how often each word is in a document.

A document of D words is D draws from one softmax. The methods of `Softmax` are those of one draw.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from dbn.compute.noise import Noise
from dbn.rbm.units.base import Units
from dbn.rbm.units.softmax import Softmax


class ReplicatedSoftmax(Softmax):
    counts = True

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return documents(self.mean(field), field.new_ones(len(field)), noise)

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        return values

    @classmethod
    def merged(cls, neighbours: list[Units]) -> list[Units]:
        return neighbours


def documents(chances: Tensor, lengths: Tensor, noise: Noise) -> Tensor:
    """Counts of that many draws from each row. One running sum serves all the rows."""
    running = pad(chances.flatten(), (1, 0)).cumsum(0, dtype=torch.float64)
    ends, row = running[:: chances.shape[1]], torch.repeat_interleave(lengths.long())
    points = ends[row].lerp(ends[row + 1], noise.uniform(row.shape).double())
    cells = torch.searchsorted(running, points, right=True) - 1
    return cells.bincount(minlength=chances.numel()).view_as(chances).to(chances.dtype)
