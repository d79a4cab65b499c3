"""One way to score any model, net or not, on a prepared data set."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.rows import Index, Rows
from dbn.data.dataset import Dataset
from dbn.finetune.tasks import Examples, Task
from dbn.models.predictor import task_for

_MOST_CELLS = 10_000_000


@dataclass(frozen=True)
class Problem:
    dataset: Dataset

    @cached_property
    def task(self) -> Task:
        return task_for(self.dataset.info.target, self.dataset.info.encoder.layout)

    def examples(self, index: Index) -> Examples:
        rebuilds_rows = self.dataset.info.target.task == "reconstruct"
        targets = self.dataset.rows if rebuilds_rows else self.dataset.targets
        return Examples(Rows(self.dataset.rows, index), Rows(targets, index))

    def held_out(self, limit: int) -> Rows:
        """Rows that pretraining did not see or, where there are none, training rows."""
        info = self.dataset.info
        rows = Rows.of(self.dataset.rows).subset(info.test if info.holds_out_rows else info.train)
        return rows.spread(min(limit, _MOST_CELLS // info.encoder.width))


class TestScores:
    """Gathers the test rows of one or more folds."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.index: list[Index] = []
        self.losses: list[Tensor] = []
        self.sides: list[dict[str, Tensor]] = []
        target = problem.dataset.info.target
        classes = len(target.classes) if target.task == "classify" else 0
        self.confusion = np.zeros((classes, classes), np.int64)

    def add(self, index: Index, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """`batches` are the predictions and targets for the rows `index`."""
        self.index.append(index)
        for predictions, targets in batches:
            self.losses.append(self.problem.task.row_losses(predictions, targets))
            self.sides.append(self.problem.task.side_scores(predictions, targets))
            if self.confusion.size:
                cells = targets[:, 0].long().numpy(), predictions.argmax(1).numpy()
                np.add.at(self.confusion, cells, 1)

    def metrics(self) -> dict[str, float]:
        scores = {self.problem.task.metric: self.row_scores()}
        for name in self.sides[0]:
            scores[name] = torch.cat([side[name] for side in self.sides]).numpy()
        return {f"test_{name}": float(rows.mean(dtype=float)) for name, rows in scores.items()}

    def row_scores(self) -> NDArray[np.float64]:
        targets = self.problem.examples(np.concatenate(self.index)).targets
        return self.problem.task.row_scores(torch.cat(self.losses).double(), targets).numpy()
