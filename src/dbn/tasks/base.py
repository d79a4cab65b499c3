"""What a task is. One that has a part in the report keeps its template beside it."""

import re
from abc import abstractmethod
from typing import Any, ClassVar, Self

from torch import Tensor

from dbn import registry
from dbn.compute.rows import Index
from dbn.data.dataset import Dataset
from dbn.data.encoding.encoder import Encoder
from dbn.data.raw import UNLABELLED, RawData
from dbn.data.readers.base import LabelKind, Source
from dbn.data.readers.source import read_source
from dbn.data.tables import cells
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.finetune.network import Network
from dbn.finetune.objective import Objective
from dbn.learners.base import Learner
from dbn.learners.problem import Problem
from dbn.settings import RATING_KEYS, DataSettings, Trials
from dbn.stack.model import Stack
from dbn.tasks import TASKS


class Task(Objective):
    labels_are: ClassVar[LabelKind] = "unknown"
    unused_keys: ClassVar[frozenset[str]] = RATING_KEYS  # of `data` and `finetune`
    metrics: ClassVar[tuple[str, ...]]  # the first is the default
    ranked_by: str | None = None  # the column of `answer` that puts rows in order of interest
    format = "auto"  # the reader that it needs
    top_units = "auto"
    shows_reconstructions = True

    def __init__(self, target: Target, encoder: Encoder) -> None:
        super().__init__()
        self.target, self.encoder, self.image_shape = target, encoder, encoder.image_shape
        self.metric = self.metrics[0] if target.metric == "auto" else target.metric
        if self.metric not in self.metrics:
            raise DBNError(
                f"finetune.metric: {self.metric} does not suit the task {target.task}. Use "
                f"{', '.join(self.metrics)} or auto."
            )

    @classmethod
    def check(cls, settings: DataSettings) -> None:
        """Refuse settings that contradict each other."""

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        return False

    @classmethod
    def prepare(cls, raw: RawData, source: Source) -> Dataset:
        from dbn.data.prepare import prepare  # pandas is slow to import

        return prepare(raw, source, cls.target_for)

    @classmethod
    def target_for(cls, raw: RawData, train: Index) -> tuple[Target, list[str]]:
        """The target, as the rows `train` show it, and some sentences about it."""
        raise NotImplementedError  # only a task with its own `prepare` does without

    @abstractmethod
    def references(self, problem: Problem[Any], code_size: int) -> dict[str, Learner]: ...

    def stack_references(self, stack: Stack) -> dict[str, Learner]:
        """Those that are made of the pretrained stack."""
        return {}

    def warnings(self, code_size: int) -> list[str]:
        return []

    def findings(self, network: Any, problem: Problem[Any]) -> dict[str, Any]:
        """Arrays about an arm's model, which the task's template gets beside the row notes."""
        return {}

    def section(self, findings: dict[str, Any], best: str) -> dict[str, Any]:
        """The values for the task's template, from the findings of each stored model."""
        return {}

    def features(self, network: Network, rows: Tensor, depth: int) -> Tensor:
        return network.features(rows, depth)

    def in_own_units(self, network: Network, other: Self) -> Network:
        """A net that was fitted under `other`, with outputs as this task reads them."""
        return network

    def advice(self, found: dict[str, Any]) -> list[str]:
        """What the stored model's answers come to in practice, from its findings."""
        return []

    def options(self) -> dict[str, float]:
        """The shares between 0 and 1 that `answer` takes as keywords, with their defaults."""
        return {}

    @abstractmethod
    def answer(self, network: Any, raw: Any, **options: float) -> dict[str, Any]:
        """The columns that `dbn predict` writes and a served model returns."""

    @abstractmethod
    def export(self, graph: Any, outputs: str, code: str) -> None:
        """Add to an ONNX graph the answer that follows from the net's outputs or its code."""


def task_for(target: Target, encoder: Encoder) -> Task:
    return registry.load(target.task, TASKS, Task)(target, encoder)


def problem_of(dataset: Dataset, trials: Trials) -> Problem[Task]:
    target = dataset.info.target.model_copy(update={"metric": trials.metric})
    return Problem(dataset, task_for(target, dataset.info.encoder), trials)


def prepare_source(settings: DataSettings) -> Dataset:
    def source_for(task: type[Task]) -> Source:
        reader = settings.format if task.format == "auto" else task.format
        return Source.model_validate(dict(settings, format=reader, labels_are=task.labels_are))

    task = Task if settings.task == "auto" else registry.load(settings.task, TASKS, Task)
    raw = read_source(source_for(task))
    if task is Task:
        task = next(t for name in TASKS if (t := registry.load(name, TASKS)).suits(raw))
    return task.prepare(raw, source_for(task))


def distinct_labels(raw: RawData, rows: Index | slice = slice(None)) -> set[str]:
    return set(raw.labels[rows]) - {UNLABELLED}


def could_be_amounts(raw: RawData) -> bool:
    return not raw.labels_are_classes and all(
        re.fullmatch(cells.NUMBER, label) and not re.match(cells.CODE, label)
        for label in distinct_labels(raw)
    )
