"""AdamW by torch's fused kernel. The optimiser class would cost each stage seconds of imports."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from dbn.compute.ranks import Ranks

BETAS, EPSILON = (0.9, 0.999), 1e-8
_NEGLIGIBLE, _STEPS_BETWEEN_FLUSHES = 1e-28, 128  # too few for a larger mean to turn subnormal


class AdamW:
    """Moves contiguous `parameters` in place. Each group is a slice of them and a rate factor."""

    def __init__(
        self,
        parameters: Sequence[Tensor],
        groups: Sequence[tuple[slice, float]],
        weight_decay: float,
        ranks: Ranks,
    ) -> None:
        self.groups, self.weight_decay, self.ranks = groups, weight_decay, ranks
        self.parameters = [tensor.requires_grad_() for tensor in parameters]
        self.means = [torch.zeros_like(tensor) for tensor in self.parameters]
        self.squares = [torch.zeros_like(tensor) for tensor in self.parameters]
        self.steps = [tensor.new_zeros(()) for tensor in self.parameters]

    def state(self) -> dict[str, Tensor]:
        tensors = [*self.means, *self.squares, *self.steps]
        return {f"adam.{number}": tensor for number, tensor in enumerate(tensors)}

    def factor_of(self, parameter: int) -> float:
        numbers = range(len(self.parameters))
        return next(factor for group, factor in self.groups if parameter in numbers[group])

    def flush(self) -> None:
        """The means of a dead unit decay into subnormal numbers, which are slow, and stay there."""
        if self.steps[0].is_cpu and self.steps[0] % _STEPS_BETWEEN_FLUSHES == 0:
            for mean in self.means:
                mean.masked_fill_(mean.abs() < _NEGLIGIBLE, 0)

    def descend(self, loss: Tensor, rate: float) -> None:
        self.follow(torch.autograd.grad(loss, self.parameters), rate)

    def follow(self, slopes: Sequence[Tensor], rate: float) -> None:
        gradients = [tensor.contiguous() for tensor in slopes]
        self.ranks.average(*gradients)
        self.flush()
        for group, factor in self.groups:
            with torch.no_grad():
                adamw(
                    self.parameters[group],
                    gradients[group],
                    self.means[group],
                    self.squares[group],
                    [],
                    self.steps[group],
                    fused=True,
                    amsgrad=False,
                    beta1=BETAS[0],
                    beta2=BETAS[1],
                    lr=rate * factor,
                    weight_decay=self.weight_decay,
                    eps=EPSILON,
                    maximize=False,
                )
