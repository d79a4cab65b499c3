"""Predicting an amount. Each fit standardises the targets, (rows, 1), by its own labels."""

from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from dbn.compute.rows import Index, Rows
from dbn.data.encoding.apply import apply
from dbn.data.raw import RawData
from dbn.data.tables import cells
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.finetune.network import Network
from dbn.finetune.objective import Examples
from dbn.tasks.base import Task, distinct_labels, require_variety

_MOST_AMBIGUOUS_VALUES = 20


class Regress(Task):
    labels_are, supervised, metric, outputs = "amounts", True, "rmse", 1
    centre, spread = 0.0, 1.0  # of the stored targets

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        values = distinct_labels(raw)
        if len(values) <= _MOST_AMBIGUOUS_VALUES and not any(float(value) % 1 for value in values):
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
        require_variety(raw, train)
        values, name = cells.as_numbers(pd.Series(raw.labels[train])), raw.target_name
        figures = f"mean {np.nanmean(values):.4g}, standard deviation {np.nanstd(values):.4g}"
        return Target(task="regress", name=name), [f"Task: regress {name!r} ({figures})."]

    def fitted_to(self, targets: Rows) -> Self:
        values, old = targets.table[targets.index], self.target
        centre, spread = float(values.mean()), float(values.std()) or 1.0
        scaling = {"mean": old.mean + old.scale * centre, "scale": old.scale * spread}
        task = type(self)(old.model_copy(update=scaling), self.encoder)
        task.centre, task.spread = centre, spread
        return task

    def examples(self, inputs: Rows, targets: Rows) -> Examples:
        return Examples(inputs, targets.then(lambda values: (values - self.centre) / self.spread))

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        return (outputs - targets)[:, 0].square()

    def row_losses(self, predictions: Tensor, targets: Tensor) -> Tensor:
        return (self.target.scale * (predictions - targets)[:, 0].cpu().double()).square()

    def row_scores(self, losses: Tensor, targets: Rows) -> Tensor:
        rmse = losses.mean().sqrt()
        return rmse + (losses - losses.mean()) / (2 * rmse).clamp(min=1e-300)

    def row_notes(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"truth": self._amounts(targets.double())}

    def side_scores(self, losses: Tensor, notes: dict[str, Tensor]) -> dict[str, float]:
        variance = notes["truth"].var(correction=0)
        return {"r2": float(1 - losses.mean() / variance)} if variance > 0 else {}

    def answer(self, network: Network, raw: Any) -> dict[str, Any]:
        return {"prediction": self._amounts(apply(network, self.encoder, raw))}

    def export(self, graph: Any, outputs: str, code: str) -> None:
        value = graph.cast(graph("Reshape", outputs, [-1]), np.float64)
        value = graph("Add", graph("Mul", value, self.target.scale), self.target.mean)
        graph.output("prediction", value, np.float64)

    def _amounts(self, standardised: Any) -> Any:
        return standardised[:, 0] * self.target.scale + self.target.mean
