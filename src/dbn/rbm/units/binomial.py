"""Units that count two bits with the same weights, and so are 0, 1 or 2."""

import math
from typing import Any

from torch import Tensor
from torch.nn.functional import softplus

from dbn.compute.noise import Noise
from dbn.rbm.units.base import RAREST, Units


class Binomial(Units):
    def mean(self, field: Tensor) -> Tensor:
        return 2 * field.sigmoid()

    def log_normaliser(self, field: Tensor) -> Tensor:
        return 2 * softplus(field).sum(-1)

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return noise.coins(chance := field.sigmoid()).add_(noise.coins(chance))

    def energy(self, states: Tensor) -> Tensor:
        return -math.log(2) * (states * (2 - states)).sum(-1)  # there are two ways to count 1

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        return 2 * noise.coins(values / 2)  # data are one bit, twice

    def field_for(self, mean: Tensor) -> Tensor:
        return (mean / 2).logit(eps=RAREST)

    def export(self, graph: Any, field: str) -> str:
        return str(graph("Add", chance := graph("Sigmoid", field), chance))
