"""Noisy rectified units (Nair and Hinton, 2010).

Their sampler is an approximation that matches no energy, so they have no likelihood. The mean,
energy and normaliser are those of the most probable state, max(0, field).
"""

from torch import Tensor, nn

from dbn.compute.noise import Noise
from dbn.rbm.units.base import Units


class Rectified(Units):
    exact, bounded, rectifies = False, False, True
    onnx, pooled_as = "Relu", "max_pooled"

    def mean(self, field: Tensor) -> Tensor:
        return field.relu()

    def log_normaliser(self, field: Tensor) -> Tensor:
        return field.relu().square().sum(-1) / 2

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return field.addcmul(noise.normal(field.shape), field.sigmoid().sqrt_()).relu_()

    def energy(self, states: Tensor) -> Tensor:
        return states.square().sum(-1) / 2

    def activation(self) -> nn.Module:
        return nn.ReLU()
