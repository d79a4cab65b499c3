"""Predicting a class. Targets are class numbers, (rows, 1)."""

from collections import Counter
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from dbn.compute.rows import Index, Rows
from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import Encoder
from dbn.data.raw import UNLABELLED, RawData
from dbn.data.tables import cells
from dbn.data.target import FEWEST_ROWS_OF_A_CLASS, Target
from dbn.errors import DBNError
from dbn.finetune.objective import Batch, Examples, Model
from dbn.tasks import measures
from dbn.tasks.base import could_be_amounts, distinct_labels
from dbn.tasks.calibration import best_f1_threshold, fit_calibration
from dbn.tasks.measures import Measure, Outcomes
from dbn.tasks.supervised import Supervised

MAX_CLASSES = 1000
_IMBALANCED_FROM = 2.0
_OF_ONE_CLASS = ("roc_auc", "average_precision", "f1")
_UNDECIDED = ("roc_auc", "average_precision", "log_loss")  # these ask for no decision


class Classify(Supervised):
    """Under the balanced error, the default for imbalanced classes, the loss is balanced too."""

    labels_are, has_classes = "classes", True
    metrics = ("error", "balanced_error", "roc_auc", "average_precision", "log_loss", "f1")

    def __init__(self, target: Target, encoder: Encoder, weights: Tensor | None = None) -> None:
        super().__init__(target, encoder)
        self.metric = (
            "balanced_error" if target.metric == "auto" and target.balanced else self.metric
        )
        self.outputs, self.class_weights = len(target.classes), weights
        self.positive = target.positive % self.outputs
        self.ranked_by = f"probability_{target.classes[self.positive]}"

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        return not could_be_amounts(raw) or len(distinct_labels(raw)) <= 2

    @classmethod
    def target_for(cls, raw: RawData, train: Index) -> tuple[Target, list[str]]:
        cls.require_variety(raw, train)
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
        weighed = " They are imbalanced, so by default each counts equally." * balanced
        notes = [f"Task: classify {name!r} into {len(classes)} classes: {listed}.{weighed}"]
        if rare := [x for x in classes if totals[x] < FEWEST_ROWS_OF_A_CLASS]:
            notes += [
                f"Warning: {len(rare)} class(es) have too few rows to learn, such as {rare[0]!r}."
            ]
        target = Target(task="classify", name=name, classes=classes, balanced=balanced)
        target.positive = classes.index(min(reversed(classes), key=counts.__getitem__))
        return target, notes + cells.warn_of_twins(classes, name)

    def fitted_to(self, targets: Rows) -> Self:
        if self.metric != "balanced_error":
            return self
        counts = targets.take()[:, 0].long().bincount(minlength=self.outputs)
        weights = len(targets) / (counts.count_nonzero() * counts.clamp(min=1))
        return type(self)(self.target, self.encoder, weights)

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        classes = targets[:, 0].long()
        losses = cross_entropy(outputs, classes, label_smoothing=smoothing, reduction="none")
        losses = losses if self.class_weights is None else losses * self.class_weights[classes]
        return self.weighed(losses, targets)

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1)

    def decoded(self, predictions: Tensor, targets: Tensor) -> Batch:
        return predictions.clamp(min=measures.LEAST_CHANCE).log(), targets

    def calibrated(self, predictions: Tensor, targets: Tensor) -> Self:
        """The decision is the best one for the metric, if the calibrated probabilities are true."""
        costs = None if self.class_weights is None else self.class_weights.cpu().double().numpy()
        weights = self.weighed(torch.ones(len(targets)).double(), targets).numpy()
        lean = None if costs is None else np.log(costs.clip(min=measures.LEAST_CHANCE))
        calibration = fit_calibration(
            predictions.numpy(), targets[:, 0].long().numpy(), weights, lean
        )
        task = self.with_target(calibration=calibration)
        chances = task.chances(predictions).numpy()
        if self.metric == "f1" and self.outputs == 2:
            calibration.weights = self._weights_for(best_f1_threshold(chances[:, self.positive]))
        elif self.metric == "balanced_error" or (
            self.target.balanced and self.metric in _UNDECIDED
        ):
            shares = np.average(chances, 0, weights).clip(min=1 / (2 * len(chances)))
            calibration.weights = (1 / shares).tolist()
        elif costs is not None:
            calibration.weights = costs.tolist()
        return task

    def chances(self, logs: Tensor) -> Tensor:
        if (fitted := self.target.calibration) is not None:
            logs = logs * logs.new_tensor(fitted.slopes) + logs.new_tensor(fitted.offsets)
        return logs.softmax(1)

    def decide(self, chances: Tensor, threshold: float | None = None) -> Tensor:
        weights = self._weights if threshold is None else self._weights_for(threshold)
        return (
            (chances * chances.new_tensor(weights)).round(decimals=12).argmax(1)
        )  # ties stay ties

    def judged(self, predictions: Tensor, targets: Tensor) -> Outcomes:
        chances = self.chances(predictions)
        rows = {"truth": targets[:, 0].short(), "guess": self.decide(chances).short()}
        return (
            rows
            | {"chances": chances}
            | ({"weight": targets[:, 1]} if targets.shape[1] > 1 else {})
        )

    def validation_score(self, model: Model, examples: Examples) -> float:
        held = self.held_out(model, examples)
        unaffected = self.metric == "error" and self.outputs > 2 and self.class_weights is None
        return self.value((self if unaffected else self.calibrated(*held)).judged(*held))

    def measure(self, metric: str) -> Measure:
        """Those of one class are of the rarer of two, or else the mean over the classes present."""
        measure = getattr(measures, metric)
        if metric not in _OF_ONE_CLASS:
            return measure

        def mean_over_classes(rows: Outcomes, weights: Tensor) -> Tensor:
            classes = [self.positive] if self.outputs == 2 else rows["truth"].unique().tolist()
            return torch.stack([measure(rows, weights, number) for number in classes]).mean()

        return mean_over_classes

    def side_scores(self, rows: Outcomes) -> dict[str, float]:
        """The calibration error is that of the rarer of two classes, or else of the likeliest."""
        chances = rows["chances"]
        judged = (
            torch.full((len(chances),), self.positive) if self.outputs == 2 else chances.argmax(1)
        )
        gap = measures.calibration_error(
            chances[range(len(judged)), judged], rows["truth"] == judged
        )
        return super().side_scores(rows) | {"calibration_error": gap}

    def advice(self, found: dict[str, Any]) -> list[str]:
        if not self.options():
            return []
        actual, flagged = found["truth"][0] == self.positive, found["best_guess"] == self.positive
        hits, name = (actual & flagged).sum(), self.target.classes[self.positive]
        return [
            f"It says {name!r} above a probability of {self.options()['threshold']:.2f}. On test "
            f"rows, {actual.mean():.0%} of which are {name!r}, that flags {flagged.mean():.0%} and "
            f"finds {hits / max(actual.sum(), 1):.0%} of them; {hits / max(flagged.sum(), 1):.0%} "
            "of those flagged are right."
        ]

    def section(self, findings: dict[str, Any], best: str) -> dict[str, Any]:
        counts = {name: np.zeros((self.outputs, self.outputs), int) for name in findings}
        for name, found in findings.items():
            np.add.at(counts[name], (found["truth"], found["guess"]), 1)
        recalls = {name: x.diagonal() / x.sum(1).clip(min=1) for name, x in counts.items()}
        curves = {name: self._curves(found) for name, found in findings.items()}
        return {"confusion": counts[best], "recalls": recalls, "curves": curves}

    def options(self) -> dict[str, float]:
        weights = self._weights
        return {"threshold": 1 - weights[self.positive] / sum(weights)} if self.outputs == 2 else {}

    def answer(self, network: Any, raw: Any, **options: float) -> dict[str, Any]:
        def calibrated(rows: Tensor) -> Tensor:
            return self.chances(self.decoded(self.predict(network(rows)), rows)[0])

        chances, classes = apply(calibrated, self.encoder, raw), self.target.classes
        guesses = self.decide(torch.from_numpy(chances), options.get("threshold")).numpy()
        columns = {f"probability_{name}": chances[:, n] for n, name in enumerate(classes)}
        return {"prediction": np.array(classes, dtype=object)[guesses]} | columns

    def export(self, graph: Any, outputs: str, code: str) -> None:
        if (fitted := self.target.calibration) is not None:
            logs = graph(
                "Max", graph("LogSoftmax", outputs), np.float32(np.log(measures.LEAST_CHANCE))
            )
            slopes, offsets = np.array([fitted.slopes, fitted.offsets], np.float32)
            outputs = graph("Add", graph("Mul", logs, slopes), offsets)
        chances = graph("Softmax", outputs)
        winner = graph(
            "ArgMax", graph("Mul", chances, np.float32(self._weights)), axis=1, keepdims=0
        )
        labels = graph("Gather", np.array(self.target.classes, dtype=object), winner)
        graph.output("prediction", labels, object)
        graph.output("probabilities", chances, np.float32, self.outputs)

    @property
    def _weights(self) -> Any:
        return self.target.calibration.weights if self.target.calibration else [1.0] * self.outputs

    def _weights_for(self, threshold: float) -> list[float]:
        return [1 - threshold if n == self.positive else threshold for n in range(2)]

    def _curves(self, found: dict[str, Any]) -> dict[str, Any]:
        """Of the rarer of two classes, or else of all pairs of a row and a class."""
        from sklearn.calibration import calibration_curve
        from sklearn.metrics import precision_recall_curve, roc_curve

        shown = [self.positive] if self.outputs == 2 else np.arange(self.outputs)
        actual, chances = (
            (found["truth"][0][:, None] == shown).ravel(),
            found["chances"][:, shown].ravel(),
        )
        precision, recall, _ = precision_recall_curve(actual, chances)
        bins = "quantile" if self.outputs == 2 else "uniform"
        return {
            "roc": roc_curve(actual, chances)[:2],
            "precision": (recall[:-1], precision[:-1]),
            "calibration": calibration_curve(actual, chances, n_bins=10, strategy=bins)[::-1],
        }
