"""What backprop needs to know of a task: a head, a loss and a metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from dbn.compute.noise import Noise
from dbn.compute.rows import Index, Rows
from dbn.finetune.network import Layer
from dbn.metrics import METRICS
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.stack.model import Stack

Batch = tuple[Tensor, Tensor]
Model = Callable[[Tensor], Tensor]  # from encoded rows to predictions


@dataclass(frozen=True)
class Examples:
    inputs: Rows
    targets: Rows

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, positions: Index) -> Self:
        return type(self)(self.inputs.subset(positions), self.targets.subset(positions))

    def spread(self, limit: int) -> Self:
        return type(self)(self.inputs.spread(limit), self.targets.spread(limit))

    def then(self, features: Model) -> Self:
        return type(self)(self.inputs.then(features), self.targets)

    def to(self, device: torch.device) -> Self:
        return type(self)(self.inputs.to(device), self.targets.to(device))

    def in_order(self, size: int = 1000) -> Iterator[Batch]:
        for start in range(0, len(self), size):
            batch = slice(start, start + size)
            yield self.inputs.take(batch), self.targets.take(batch)


class Objective(nn.Module, ABC):
    """A net's *outputs* become *predictions*; each row then has a *loss* under the metric."""

    metric: str
    outputs: int
    supervised = False  # targets are labels, which a row may lack and a budget limits
    has_classes = False
    class_weights: Tensor | None

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("class_weights", None)

    def cost(self, score: float) -> float:
        return METRICS[self.metric].cost(score)

    def fitted_to(self, targets: Rows) -> Self:
        """The objective of one fit, which may learn from these training targets alone."""
        return self

    def examples(self, inputs: Rows, targets: Rows) -> Examples:
        """Stored rows and targets, as the losses take them."""
        return Examples(inputs, targets)

    def dropout(self, data: Layout) -> tuple[float, float]:
        """The default rates for inputs and hidden units.

        Wide binary inputs, like pixels, are redundant; a table's are not.
        """
        units = make_units(data)
        return 0.2 if units.bounded and units.size >= 100 else 0.0, 0.1

    def head(self, layouts: list[Layout], stack: Stack | None, noise: Noise) -> list[Layer]:
        """The layers above a body with these layouts; `stack` is given if it is pretrained."""
        return [Layer.random(make_units(layouts[-1]).size, self.outputs, None, noise)]

    def corrupt(self, inputs: Tensor, targets: Tensor, dropout: float, noise: Noise) -> Batch:
        """A training batch as the net is to meet it."""
        return noise.drop_out(inputs, dropout), targets

    @abstractmethod
    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor: ...

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs

    @abstractmethod
    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor: ...

    def row_scores(self, losses: Tensor, targets: Rows) -> Tensor:
        """Each row's linearised part in the metric: their mean is the metric, and their spread
        gives its sampling error."""
        return losses

    def row_notes(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """What else to keep of each test row."""
        return {}

    def side_scores(self, losses: Tensor, notes: dict[str, Tensor]) -> dict[str, float]:
        """Further test figures, which are reported but decide nothing."""
        return {}

    def model(self, network: nn.Module) -> Model:
        return lambda rows: self.predict(network(rows))

    @torch.no_grad()
    def score(self, model: Model, examples: Examples) -> float:
        losses = torch.cat([self.row_losses(model(x), y) for x, y in examples.in_order()])
        return float(self.row_scores(losses.cpu(), examples.targets).mean())
