"""What tasks with a label to predict share: a choice of metrics, and references."""

import copy
from abc import abstractmethod
from typing import Any, Self

import torch
from torch import Tensor

from dbn.compute.rows import Index
from dbn.data.dataset import Dataset
from dbn.data.encoding.documents import DocumentEncoder
from dbn.data.raw import UNLABELLED, RawData
from dbn.data.readers.base import Source
from dbn.errors import DBNError
from dbn.finetune.objective import Batch, Examples, Model
from dbn.learners.base import Learner
from dbn.learners.problem import Problem
from dbn.tasks.base import Task, distinct_labels
from dbn.tasks.measures import Measure, Outcomes, linearised


class Supervised(Task):
    """Targets are (rows, 1). A second column, if there is one, weighs each row."""

    supervised = True

    @classmethod
    def prepare(cls, raw: RawData, source: Source) -> Dataset:
        if (raw.labels == UNLABELLED).all():
            raise DBNError(f"data.task is {source.task}, but no row has a label. Set data.target.")
        return super().prepare(raw, source)

    @staticmethod
    def require_variety(raw: RawData, train: Index) -> None:
        if len(distinct_labels(raw, train)) < 2:
            raise DBNError(
                f"The target {raw.target_name!r} has fewer than two distinct values in the "
                "training rows. Label more rows, or check data.target."
            )

    @abstractmethod
    def measure(self, metric: str) -> Measure: ...

    @abstractmethod
    def decoded(self, predictions: Tensor, targets: Tensor) -> Batch: ...

    @abstractmethod
    def judged(self, predictions: Tensor, targets: Tensor) -> Outcomes:
        """The outcomes of decoded predictions."""

    def outcomes(self, predictions: Tensor, targets: Tensor) -> Outcomes:
        return self.judged(*self.decoded(predictions.cpu().double(), targets.cpu().double()))

    @torch.no_grad()
    def held_out(self, model: Model, examples: Examples) -> Batch:
        predictions = torch.cat([model(inputs) for inputs, _ in examples.in_order()])
        return self.decoded(predictions.cpu().double(), examples.targets.take().cpu().double())

    def with_target(self, **changes: Any) -> Self:
        task = copy.copy(self)
        task.target = self.target.model_copy(update=changes)
        return task

    def weighed(self, losses: Tensor, targets: Tensor) -> Tensor:
        return losses * targets[:, 1] if targets.shape[1] > 1 else losses

    def row_scores(self, rows: Outcomes) -> Tensor:
        return linearised(self.measure(self.metric), rows)

    def value(self, rows: Outcomes, metric: str = "") -> float:
        weights = rows.get("weight", torch.ones(len(rows["truth"]))).double()
        return float(self.measure(metric or self.metric)(rows, weights))

    def side_scores(self, rows: Outcomes) -> dict[str, float]:
        return {name: self.value(rows, name) for name in self.metrics if name != self.metric}

    def references(self, problem: Problem[Any], code_size: int) -> dict[str, Learner]:
        if isinstance(self.encoder, DocumentEncoder):
            from dbn.learners.references import documents

            return documents.supervised_references(problem.training_rows)
        from dbn.learners.references import supervised

        return supervised.references(self.encoder)
