"""Predicting an amount. Each fit standardises the targets, (rows, 1), by its own labels."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from dbn.compute.rows import Index, Rows
from dbn.data.encoding.apply import apply
from dbn.data.raw import RawData
from dbn.data.tables import cells
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.finetune.network import Network
from dbn.finetune.objective import Batch, Examples
from dbn.tasks import measures
from dbn.tasks.base import distinct_labels
from dbn.tasks.measures import Measure, Outcomes
from dbn.tasks.supervised import Supervised

_MOST_AMBIGUOUS_VALUES = 20
_COVERAGE = 0.9


def could_be_classes(raw: RawData) -> bool:
    values = distinct_labels(raw)
    return len(values) <= _MOST_AMBIGUOUS_VALUES and not any(float(value) % 1 for value in values)


class Regress(Supervised):
    labels_are, metrics, outputs, ranked_by = "amounts", ("rmse", "mae"), 1, "prediction"
    centre, spread = 0.0, 1.0  # of the stored targets

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        if could_be_classes(raw):
            values = distinct_labels(raw)
            raise DBNError(
                f"The target {raw.target_name!r} holds {len(values)} distinct whole numbers, which "
                "could be classes or amounts. Set data.task to classify or regress."
            )
        return True

    @classmethod
    def prepare(cls, raw: RawData, source: Any) -> Any:
        cells.as_numbers(pd.Series(raw.labels, name=raw.target_name))
        return super().prepare(raw, source)

    @classmethod
    def target_for(cls, raw: RawData, train: Index) -> tuple[Target, list[str]]:
        cls.require_variety(raw, train)
        values, name = cells.as_numbers(pd.Series(raw.labels[train])), raw.target_name
        figures = f"mean {np.nanmean(values):.4g}, standard deviation {np.nanstd(values):.4g}"
        return Target(task="regress", name=name), [f"Task: regress {name!r} ({figures})."]

    def fitted_to(self, targets: Rows) -> Self:
        values, old = targets.table[targets.index, 0], self.target
        centre, spread = float(values.mean()), float(values.std()) or 1.0
        scaling = {"mean": old.mean + old.scale * centre, "scale": old.scale * spread}
        task = type(self)(old.model_copy(update=scaling), self.encoder)
        task.centre, task.spread = centre, spread
        return task

    def examples(self, inputs: Rows, targets: Rows) -> Examples:
        def standardised(rows: Tensor) -> Tensor:
            return torch.cat([(rows[:, :1] - self.centre) / self.spread, rows[:, 1:]], 1)

        return Examples(inputs, targets.then(standardised))

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        return self.weighed((outputs - targets)[:, 0].square(), targets)

    def decoded(self, predictions: Tensor, targets: Tensor) -> Batch:
        return self._amounts(predictions), torch.cat(
            [self._amounts(targets[:, :1]), targets[:, 1:]], 1
        )

    def calibrated(self, predictions: Tensor, targets: Tensor) -> Self:
        """Split conformal: of n residuals, the ⌈(n + 1) · coverage⌉th smallest is wide enough."""
        residuals = (predictions - targets)[:, 0].abs().sort().values.tolist()
        ranks = (-(-(len(residuals) + 1) * percent // 100) for percent in range(1, 100))
        return self.with_target(radii=[residuals[n - 1] for n in ranks if n <= len(residuals)])

    def judged(self, predictions: Tensor, targets: Tensor) -> Outcomes:
        rows = {"truth": targets[:, 0], "guess": predictions[:, 0]}
        radius = self._radius(_COVERAGE) if self.options() else torch.nan
        rows["radius"] = torch.full_like(rows["truth"], radius)
        return rows | ({"weight": targets[:, 1]} if targets.shape[1] > 1 else {})

    def measure(self, metric: str) -> Measure:
        return getattr(measures, metric)

    def side_scores(self, rows: Outcomes) -> dict[str, float]:
        scores, variance = super().side_scores(rows), float(rows["truth"].var(correction=0))
        scores |= {"r2": 1 - self.value(rows, "rmse") ** 2 / variance} if variance > 0 else {}
        covered = ((rows["guess"] - rows["truth"]).abs() <= rows["radius"]).double().mean()
        return scores | ({} if rows["radius"].isnan().any() else {"coverage": float(covered)})

    def in_own_units(self, network: Network, other: Self) -> Network:
        network, own, theirs = network.copy(), self.target, other.target
        *_, weight, bias = network.tensors().values()
        weight *= theirs.scale / own.scale
        bias.mul_(theirs.scale / own.scale).add_((theirs.mean - own.mean) / own.scale)
        return network

    def advice(self, found: dict[str, Any]) -> list[str]:
        if not self.options() or np.isnan(found["radius"]).any():
            return []
        covered = (np.abs(found["guess"] - found["truth"]) <= found["radius"]).mean()
        return [
            f"Its {_COVERAGE:.0%} intervals are the prediction ± {self._radius(_COVERAGE):.4g}. "
            f"Such intervals held {covered:.1%} of the test rows."
        ]

    def options(self) -> dict[str, float]:
        return {"coverage": _COVERAGE} if len(self.target.radii) >= 100 * _COVERAGE else {}

    def answer(self, network: Any, raw: Any, **options: float) -> dict[str, Any]:
        values = self._amounts(apply(network, self.encoder, raw))[:, 0]
        if not (coverage := (self.options() | options).get("coverage")):
            return {"prediction": values}
        radius = self._radius(coverage)
        return {"prediction": values, "lower": values - radius, "upper": values + radius}

    def export(self, graph: Any, outputs: str, code: str) -> None:
        value = graph.cast(graph("Reshape", outputs, [-1]), np.float64)
        value = graph("Add", graph("Mul", value, self.target.scale), self.target.mean)
        graph.output("prediction", value, np.float64)
        for name, step in (("lower", "Sub"), ("upper", "Add")) if self.options() else ():
            graph.output(name, graph(step, value, self._radius(_COVERAGE)), np.float64)

    def _amounts(self, standardised: Any) -> Any:
        return standardised * self.target.scale + self.target.mean

    def _radius(self, coverage: float) -> float:
        if not 0 < (percent := math.ceil(round(100 * coverage, 6))) <= len(self.target.radii):
            raise DBNError(
                f"This model's held-out rows allow a coverage of 0.01 to "
                f"{len(self.target.radii) / 100}, not {coverage}. Ask for one of those."
            )
        return self.target.radii[percent - 1]
