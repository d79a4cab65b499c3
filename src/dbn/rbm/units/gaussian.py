"""Gaussian units. The variance is 1 unless it is learned."""

import math

import torch
from torch import Tensor, nn

from dbn.compute.noise import Noise
from dbn.rbm.units.base import Units

_VARIANCE_RANGE = (0.01, 2.0)


class Gaussian(Units):
    bounded, linear = False, True
    onnx = "Identity"

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.variance = nn.Buffer(torch.ones(size))

    def mean(self, field: Tensor) -> Tensor:
        return self.variance.to(field.dtype) * field

    def log_normaliser(self, field: Tensor) -> Tensor:
        return (self.variance * field.square() + (2 * math.pi * self.variance).log()).sum(-1) / 2

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return self.mean(field).addcmul_(noise.normal(field.shape), self.variance.sqrt())

    def energy(self, states: Tensor) -> Tensor:
        return (states.square() / self.variance).sum(-1) / 2

    def field_for(self, mean: Tensor) -> Tensor:
        return mean / self.variance

    def gain(self, field: Tensor) -> Tensor:
        return self.variance.expand_as(field)

    def statistic(self, states: Tensor) -> Tensor:
        return states.square()

    def learn(self, excess: Tensor, rate: float) -> None:
        by_log_variance = excess / (2 * self.variance)
        self.variance.mul_((rate * by_log_variance.clamp(-1, 1)).exp()).clamp_(*_VARIANCE_RANGE)

    def activation(self) -> nn.Module:
        return nn.Identity()
