"""Tasks: the head that a net gets, the loss that trains it and the metric that judges it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from dbn.compute.noise import Noise
from dbn.compute.rows import Index, Rows
from dbn.finetune.network import Dense, pretrained_decoder, random_layers
from dbn.metrics import METRICS, RECOMMENDED
from dbn.rbm.units import Layout, make_units
from dbn.stack.model import Stack

_RULED_OUT = -1e4  # not -inf, which a target of 0 would turn into NaN


@dataclass(frozen=True)
class Examples:
    inputs: Rows
    targets: Rows

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, positions: Index) -> Self:
        return type(self)(self.inputs.subset(positions), self.targets.subset(positions))

    def to(self, device: torch.device) -> Self:
        return type(self)(self.inputs.to(device), self.targets.to(device))

    def in_order(self, size: int = 1000) -> Iterator[tuple[Tensor, Tensor]]:
        for start in range(0, len(self), size):
            batch = slice(start, start + size)
            yield self.inputs.take(batch), self.targets.take(batch)


class Task(ABC):
    """A net's *outputs* become *predictions*; each row then has a *loss* under the metric."""

    metric: str
    outputs: int

    def cost(self, score: float) -> float:
        return METRICS[self.metric].cost(score)

    def dropout(self, data: Layout) -> tuple[float, float]:
        """The default rates for inputs and hidden units.

        Wide binary inputs, like pixels, are redundant; a table's are not.
        """
        units = make_units(data)
        return 0.2 if units.bounded and units.size >= 100 else 0.0, 0.1

    def head(self, layouts: list[Layout], stack: Stack | None, noise: Noise) -> tuple[Dense, ...]:
        """The layers above a body with these layouts; `stack` is given if it is pretrained."""
        return (Dense.random(make_units(layouts[-1]).size, self.outputs, None, noise),)

    def fitted_to(self, targets: Rows) -> Self:
        """The task as trained on these targets."""
        return self

    def corrupt(
        self, inputs: Tensor, targets: Tensor, dropout: float, noise: Noise
    ) -> tuple[Tensor, Tensor]:
        """A training batch as the net is to meet it."""
        return noise.drop_out(inputs, dropout), targets

    @abstractmethod
    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor: ...

    @abstractmethod
    def predict(self, outputs: Tensor) -> Tensor: ...

    @abstractmethod
    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor: ...

    def row_scores(self, losses: Tensor, targets: Rows) -> Tensor:
        """Each row's linearised part in the metric: their mean is the metric, and their spread
        gives its sampling error."""
        return losses

    def side_scores(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Each row's part in further figures, which are reported but decide nothing."""
        return {}


@dataclass(frozen=True)
class Classify(Task):
    """Targets are class numbers, (rows, 1). `balanced` gives every class the same weight."""

    outputs: int
    balanced: bool = False
    class_weights: Tensor | None = None

    @property
    def metric(self) -> str:  # type: ignore[override]
        return "balanced_error" if self.balanced else "error"

    def fitted_to(self, targets: Rows) -> Self:
        if not self.balanced:
            return self
        return type(self)(self.outputs, True, self._weights(targets.take()[:, 0].long()))

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        classes = targets[:, 0].long()
        losses = cross_entropy(outputs, classes, label_smoothing=smoothing, reduction="none")
        return losses if self.class_weights is None else losses * self.class_weights[classes]

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1)

    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor:
        return (predictions.argmax(-1) != targets[:, 0]).float()

    def row_scores(self, losses: Tensor, targets: Rows) -> Tensor:
        if not self.balanced:
            return losses
        classes = targets.take()[:, 0].long().cpu()
        weights = self._weights(classes)[classes]
        class_error = classes.bincount(losses) / classes.bincount().clamp(min=1)
        return (weights * losses).mean() + weights * (losses - class_error[classes])

    def _weights(self, classes: Tensor) -> Tensor:
        counts = classes.bincount(minlength=self.outputs)
        return len(classes) / (counts.count_nonzero() * counts.clamp(min=1))


@dataclass(frozen=True)
class Regress(Task):
    """Targets are standardised, (rows, 1); `scale` puts the metric back in the user's units."""

    scale: float = 1.0
    metric = "rmse"
    outputs = 1

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        return self.row_losses(outputs, targets)

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs

    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor:
        return (predictions - targets)[:, 0].square()

    def row_scores(self, losses: Tensor, targets: Rows) -> Tensor:
        rmse = losses.mean().sqrt()
        return self.scale * (rmse + (losses - losses.mean()) / (2 * rmse).clamp(min=1e-12))


class Reconstruct(Task):
    """Targets are the inputs. The head is a decoder, and the loss is -log p(row | code)."""

    metric = "squared_error"

    def __init__(self, data: Layout, device: torch.device | None = None) -> None:
        self.units = make_units(data, device)
        self.outputs = self.units.size

    def dropout(self, data: Layout) -> tuple[float, float]:
        return 0.0, 0.0

    def head(self, layouts: list[Layout], stack: Stack | None, noise: Noise) -> tuple[Dense, ...]:
        if stack is not None:
            return pretrained_decoder(stack)
        hidden = random_layers(make_units(layouts[-1]).size, layouts[-2:0:-1], noise)
        return hidden + super().head(layouts[:2], None, noise)

    def fitted_to(self, targets: Rows) -> Self:
        return type(self)(self.units.layout(), targets.device)

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        return -self.units.log_probability(targets, outputs)

    def predict(self, outputs: Tensor) -> Tensor:
        return self.units.mean(outputs)

    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor:
        return (predictions - targets).square().sum(-1)


class Recommend(Reconstruct):
    """An autoencoder that must find some of a user's likes from the others.

    Predictions rank the items. Targets are 1 for a like to find, and -1 for an item not to rank.
    """

    metric = "ndcg_at_10"

    def dropout(self, data: Layout) -> tuple[float, float]:
        return 0.5, 0.0

    def corrupt(
        self, inputs: Tensor, targets: Tensor, dropout: float, noise: Noise
    ) -> tuple[Tensor, Tensor]:
        """Only the hidden likes are to be found, so copying the input earns nothing."""
        shown = noise.drop_out(inputs, dropout)
        return shown, targets.masked_fill(shown > 0, -1) if dropout else targets

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        candidates = outputs.masked_fill(targets < 0, _RULED_OUT)
        return cross_entropy(candidates, targets.clamp(min=0), reduction="none")

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs

    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor:
        hits, likes = self._hits(predictions, targets)
        discount = 1 / torch.arange(2, hits.shape[1] + 2, device=hits.device).log2()
        return 1 - hits @ discount / discount.cumsum(0)[likes.clamp(max=len(discount)) - 1]

    def row_scores(self, losses: Tensor, targets: Rows) -> Tensor:
        return 1 - losses

    def side_scores(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        hits, likes = self._hits(predictions, targets)
        return {"recall_at_10": hits.sum(1) / likes}

    def _hits(self, predictions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Which of the top places hold a like, and how many likes there were to find."""
        ranked = predictions.masked_fill(targets < 0, -torch.inf).topk(RECOMMENDED)
        return targets.gather(1, ranked.indices).clamp(min=0), (targets > 0).sum(1)
