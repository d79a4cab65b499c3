"""The generative DBN of Hinton, Osindero and Teh (2006): labels join the top RBM."""

from collections import deque
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dbn.compute.noise import Noise
from dbn.rbm.model import RBM
from dbn.stack.model import Stack
from dbn.stack.sampling import chain


@dataclass(frozen=True)
class LabelledDBN:
    """`recognition` is only used upwards and `generative` only downwards, so they may differ.

    The visible layer of `top` is the penultimate layer followed by a softmax over the classes.
    """

    recognition: Stack
    generative: Stack
    top: RBM

    @classmethod
    def from_stack(cls, stack: Stack, class_shares: Tensor) -> Self:
        """A copy of the stack, with label units that have no weights yet."""
        old, device = stack.layers[-1], class_shares.device
        layout = [*old.visible.layout(), ("softmax", len(class_shares))]
        top = RBM.zeros(layout, old.hidden.layout(), device)
        for name, tensor in old.tensors().items():
            top.tensors()[name][..., : tensor.shape[-1]] = tensor
        for bias in (top.visible_bias, top.base_bias):
            bias[old.visible.size :] = class_shares.clamp(min=1e-4).log()
        below = stack.lowest(len(stack) - 1)
        return cls(below.copy(device), below.copy(device), top)

    @property
    def classes(self) -> int:
        return self.top.visible.layout()[-1][1]

    def tensors(self) -> dict[str, Tensor]:
        parts = {"up": self.recognition, "down": self.generative, "top": Stack((self.top,))}
        return {
            f"{part}.{name}": tensor
            for part, stack in parts.items()
            for name, tensor in stack.tensors().items()
        }

    def copy(self) -> Self:
        """On the CPU."""
        return type(self)(self.recognition.copy(), self.generative.copy(), self.top.copy())

    def joined(self, penultimate: Tensor, labels: Tensor) -> Tensor:
        return torch.cat([penultimate, one_hot(labels.long(), self.classes).float()], 1)

    def class_probabilities(self, rows: Tensor) -> Tensor:
        return self.class_scores(rows).softmax(1)

    def class_scores(self, rows: Tensor) -> Tensor:
        """Minus the top RBM's free energy with each label in turn, up to a constant a row."""
        penultimate = self.recognition.up(rows)
        field = self.top.hidden_field(torch.nn.functional.pad(penultimate, (0, self.classes)))
        label_weights = self.top.weight[:, -self.classes :].T
        scores = [self.top.hidden.log_normaliser(field + weights) for weights in label_weights]
        return torch.stack(scores, 1) + self.top.visible_bias[-self.classes :]

    def sample(self, labels: Tensor, steps: int, noise: Noise) -> Tensor:
        """Means of the data units, for chains whose label units are held at `labels`."""
        width = self.top.visible.size - self.classes
        values = self.joined(self.top.weight.new_zeros(len(labels), width), labels)
        held = torch.arange(self.top.visible.size, device=labels.device) >= width
        (visible,) = deque(chain(self.top, len(labels), steps, noise, (values, held)), maxlen=1)
        means = self.top.visible_mean(self.top.sample_hidden(visible, noise))[:, :width]
        return self.generative.down(means)
