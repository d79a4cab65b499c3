"""A linear model on TF-IDF as it is stored: tensors, which need no scikit-learn to answer."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize


class TfidfLinear(nn.Module):
    def __init__(self, words: int, outputs: int) -> None:
        super().__init__()
        self.idf = nn.Buffer(torch.zeros(words))
        self.weight = nn.Buffer(torch.zeros(outputs, words))
        self.bias = nn.Buffer(torch.zeros(outputs))

    def holding(self, idf: Tensor, weight: Tensor, bias: Tensor) -> Self:
        self.load_state_dict({"idf": idf, "weight": weight, "bias": bias})
        return self

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.named_buffers())

    def forward(self, counts: Tensor) -> Tensor:
        damped = counts.clamp(min=1).log_().add_(counts.sign())
        return linear(normalize(damped * self.idf), self.weight, self.bias)
