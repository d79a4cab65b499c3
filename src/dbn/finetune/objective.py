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
from dbn.rbm.model import Sides
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.stack.blueprint import Blueprint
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

    def kept_on(self, device: torch.device) -> Self:
        return type(self)(self.inputs.kept_on(device), self.targets.kept_on(device))

    def in_order(self, size: int = 1000) -> Iterator[Batch]:
        for start in range(0, len(self), size):
            batch = slice(start, start + size)
            yield self.inputs.take(batch), self.targets.take(batch)


class Objective(nn.Module, ABC):
    """A net's *outputs* become *predictions*; each row then has an *outcome* to score."""

    metric: str
    outputs: int
    supervised = False  # targets are labels, which a row may lack and a budget limits
    has_classes = False
    image_shape: tuple[int, ...] | None = None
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

    def head(self, blueprint: Blueprint, stack: Stack | None, noise: Noise) -> list[Layer]:
        """The layers above a body with this blueprint; `stack` is given if it is pretrained."""
        sides = Sides(blueprint[-1].passes_up[0], [("gaussian", self.outputs)])
        return [Layer.random(sides, noise, linear=True)]

    def corrupt(self, inputs: Tensor, targets: Tensor, dropout: float, noise: Noise) -> Batch:
        """A training batch as the net is to meet it."""
        return noise.drop_out(inputs, dropout), targets

    @abstractmethod
    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor: ...

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs

    def model(self, network: nn.Module) -> Model:
        return lambda rows: self.predict(network(rows))

    def calibrated(self, predictions: Tensor, targets: Tensor) -> Self:
        """The objective that has learnt from these held-out rows how far to trust them."""
        return self

    @abstractmethod
    def outcomes(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """What the metrics need to know of each row."""

    def row_scores(self, rows: dict[str, Tensor]) -> Tensor:
        """Each row's linearised part in the metric: their mean is the metric, and their spread
        gives its sampling error."""
        return rows[self.metric].double()

    def value(self, rows: dict[str, Tensor]) -> float:
        return float(self.row_scores(rows).mean())

    def side_scores(self, rows: dict[str, Tensor]) -> dict[str, float]:
        """Further test figures, which are reported but decide nothing."""
        return {name: float(x.double().mean()) for name, x in rows.items() if name != self.metric}

    @torch.no_grad()
    def outcomes_of(self, model: Model, examples: Examples) -> dict[str, Tensor]:
        return joined([self.outcomes(model(x), y) for x, y in examples.in_order()])

    def held_out(self, model: Model, examples: Examples) -> Batch | None:
        """Predictions and targets for `calibrated`, in a form that different fits can share."""
        return None

    def validation_score(self, model: Model, examples: Examples) -> float:
        """The metric, for the model as these very rows would calibrate it."""
        return self.value(self.outcomes_of(model, examples))


def joined(pieces: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {key: torch.cat([piece[key].cpu() for piece in pieces]) for key in pieces[0]}
