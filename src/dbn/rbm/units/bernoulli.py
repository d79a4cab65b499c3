"""Binary units."""

from torch import Tensor, nn

from dbn.compute.noise import Noise
from dbn.rbm.units.base import RAREST, Units


class Bernoulli(Units):
    binary = True
    onnx, pooled_as = "Sigmoid", "pooled"

    def mean(self, field: Tensor) -> Tensor:
        return field.sigmoid()

    def log_normaliser(self, field: Tensor) -> Tensor:
        # Softplus, by operations that a CPU runs several times faster than torch's own.
        return (field.maximum(field.new_zeros(())) - field.abs().sigmoid().log()).sum(-1)

    def sample(self, field: Tensor, noise: Noise) -> Tensor:
        return noise.coins(field.sigmoid())

    def realise(self, values: Tensor, noise: Noise) -> Tensor:
        return noise.coins(values)

    def around(self, mean: Tensor, noise: Noise) -> Tensor:
        return noise.coins(mean)

    def field_for(self, mean: Tensor) -> Tensor:
        return mean.logit(eps=RAREST)

    def activation(self) -> nn.Module:
        return nn.Sigmoid()
