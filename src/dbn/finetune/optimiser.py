"""AdamW by torch's fused kernel. The optimiser class would cost each stage seconds of imports."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from dbn.core.team import Team
from dbn.finetune.network import Network
from dbn.settings import FinetuneSettings


class AdamW:
    def __init__(self, network: Network, settings: FinetuneSettings, team: Team) -> None:
        self.settings, self.team = settings, team
        self.parameters = [tensor.requires_grad_() for tensor in network.tensors().values()]
        self.means = [torch.zeros_like(tensor) for tensor in self.parameters]
        self.squares = [torch.zeros_like(tensor) for tensor in self.parameters]
        self.steps = [tensor.new_zeros(()) for tensor in self.parameters]
        pretrained = 2 * sum(layer.pretrained for layer in network.layers)  # they come first
        self.groups = [
            (slice(pretrained), settings.pretrained_rate),
            (slice(pretrained, None), 1.0),
        ]

    def state(self) -> dict[str, Tensor]:
        tensors = [*self.means, *self.squares, *self.steps]
        return {f"adam.{number}": tensor for number, tensor in enumerate(tensors)}

    def descend(self, loss: Tensor, rate: float) -> None:
        gradients = [tensor.contiguous() for tensor in torch.autograd.grad(loss, self.parameters)]
        self.team.average(*gradients)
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
                    beta1=0.9,
                    beta2=0.999,
                    lr=rate * factor,
                    weight_decay=self.settings.weight_decay,
                    eps=1e-8,
                    maximize=False,
                )
