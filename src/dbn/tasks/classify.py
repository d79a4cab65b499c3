"""Predicting a class. Targets are class numbers, (rows, 1)."""

from collections import Counter
from typing import Any, Self

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from dbn.compute.rows import Index, Rows
from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import Encoder
from dbn.data.raw import UNLABELLED, RawData
from dbn.data.tables import cells
from dbn.data.target import FEWEST_ROWS_OF_A_CLASS, Target
from dbn.errors import DBNError
from dbn.finetune.network import Network
from dbn.tasks.base import Task, could_be_amounts, distinct_labels, require_variety

MAX_CLASSES = 1000
_IMBALANCED_FROM = 2.0


class Classify(Task):
    """With a `balanced` target every class counts the same, in the loss and in the metric."""

    labels_are, supervised, has_classes = "classes", True, True

    def __init__(self, target: Target, encoder: Encoder, weights: Tensor | None = None) -> None:
        super().__init__(target, encoder)
        self.outputs = len(target.classes)
        self.metric = "balanced_error" if target.balanced else "error"
        self.class_weights = weights

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        return not could_be_amounts(raw) or len(distinct_labels(raw)) <= 2

    @classmethod
    def target_for(cls, raw: RawData, train: Index) -> tuple[Target, list[str]]:
        require_variety(raw, train)
        name, counts = raw.target_name, Counter(x for x in raw.labels[train] if x != UNLABELLED)
        if len(counts) > MAX_CLASSES:
            raise DBNError(
                f"The target {name!r} has {len(counts):,} classes, over the limit of "
                f"{MAX_CLASSES:,}. Check data.target, or set data.task: regress."
            )
        by_value = all(label.removeprefix("-").isdecimal() for label in counts)
        classes = sorted(sorted(counts), key=int) if by_value else sorted(counts)
        sizes = sorted(counts.values(), reverse=True)
        sizes = sizes[:2] + [size for size in sizes[2:] if size >= FEWEST_ROWS_OF_A_CLASS]
        balanced = sizes[0] >= _IMBALANCED_FROM * sizes[-1]  # a stray label decides nothing

        totals = Counter(raw.labels)
        listed = ", ".join(f"{x} ({totals[x]:,})" for x in classes[:30]) + ", …" * (
            len(counts) > 30
        )
        weighed = " They are imbalanced, so each counts equally." * balanced
        notes = [f"Task: classify {name!r} into {len(classes)} classes: {listed}.{weighed}"]
        if rare := [x for x in classes if totals[x] < FEWEST_ROWS_OF_A_CLASS]:
            notes += [
                f"Warning: {len(rare)} class(es) have too few rows to learn, such as {rare[0]!r}."
            ]
        target = Target(task="classify", name=name, classes=classes, balanced=balanced)
        return target, notes + cells.warn_of_twins(classes, name)

    def fitted_to(self, targets: Rows) -> Self:
        if not self.target.balanced:
            return self
        return type(self)(self.target, self.encoder, self._balancing(targets.take()[:, 0].long()))

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        classes = targets[:, 0].long()
        losses = cross_entropy(outputs, classes, label_smoothing=smoothing, reduction="none")
        return losses if self.class_weights is None else losses * self.class_weights[classes]

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1)

    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor:
        return (predictions.argmax(-1) != targets[:, 0]).float()

    def row_scores(self, losses: Tensor, targets: Rows) -> Tensor:
        if not self.target.balanced:
            return losses
        classes = targets.take()[:, 0].long().cpu()
        weights = self._balancing(classes)[classes]
        class_error = classes.bincount(losses) / classes.bincount().clamp(min=1)
        return (weights * losses).mean() + weights * (losses - class_error[classes])

    def row_notes(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"truth": targets[:, 0].short(), "guess": predictions.argmax(1).short()}

    def section(self, findings: dict[str, Any], baseline: str) -> dict[str, Any]:
        counts = {arm: np.zeros((self.outputs, self.outputs), int) for arm in findings}
        for arm, found in findings.items():
            np.add.at(counts[arm], (found["truth"], found["guess"]), 1)
        recalls = {arm: each.diagonal() / each.sum(1).clip(min=1) for arm, each in counts.items()}
        return {"confusion": counts[baseline], "recalls": recalls}

    def answer(self, network: Network, raw: Any) -> dict[str, Any]:
        chances, classes = apply(self.model(network), self.encoder, raw), self.target.classes
        columns = {f"probability_{name}": chances[:, n] for n, name in enumerate(classes)}
        return {"prediction": np.array(classes, dtype=object)[chances.argmax(1)]} | columns

    def export(self, graph: Any, outputs: str, code: str) -> None:
        winner = graph("ArgMax", outputs, axis=1, keepdims=0)
        labels = graph("Gather", np.array(self.target.classes, dtype=object), winner)
        graph.output("prediction", labels, object)
        graph.output("probabilities", graph("Softmax", outputs), np.float32, self.outputs)

    def _balancing(self, classes: Tensor) -> Tensor:
        counts = classes.bincount(minlength=self.outputs)
        return len(classes) / (counts.count_nonzero() * counts.clamp(min=1))
