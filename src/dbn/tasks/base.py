"""What a task is. One that has a part in the report keeps its template beside it."""

import re
from abc import abstractmethod
from typing import Any, ClassVar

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
    format = "auto"  # the reader that it needs
    top_units = "auto"
    shows_reconstructions = True

    def __init__(self, target: Target, encoder: Encoder) -> None:
        super().__init__()
        self.target, self.encoder = target, encoder

    @classmethod
    def check(cls, settings: DataSettings) -> None:
        """Refuse settings that contradict each other."""

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        return False

    @classmethod
    def prepare(cls, raw: RawData, source: Source) -> Dataset:
        from dbn.data.prepare import prepare  # pandas is slow to import

        if cls.supervised and (raw.labels == UNLABELLED).all():
            raise DBNError(f"data.task is {source.task}, but no row has a label. Set data.target.")
        return prepare(raw, source, cls.target_for)

    @classmethod
    def target_for(cls, raw: RawData, train: Index) -> tuple[Target, list[str]]:
        """The target, as the rows `train` show it, and some sentences about it."""
        raise NotImplementedError  # only a task with its own `prepare` does without

    def references(self, problem: Problem[Any], code_size: int) -> dict[str, Learner]:
        from dbn.learners.references import supervised

        return supervised.references(self.encoder.width)

    def stack_references(self, stack: Stack) -> dict[str, Learner]:
        """Those that are made of the pretrained stack."""
        return {}

    def warnings(self, code_size: int) -> list[str]:
        return []

    def findings(self, network: Network, problem: Problem[Any]) -> dict[str, Any]:
        """Arrays about an arm's model, which the task's template gets beside the row notes."""
        return {}

    def section(self, findings: dict[str, Any], baseline: str) -> dict[str, Any]:
        """The values for the task's template, from each arm's findings."""
        return {}

    def features(self, network: Network, rows: Tensor, depth: int) -> Tensor:
        return network.features(rows, depth)

    @abstractmethod
    def answer(self, network: Network, raw: Any) -> dict[str, Any]:
        """The columns that `dbn predict` writes and a served model returns."""

    @abstractmethod
    def export(self, graph: Any, outputs: str, code: str) -> None:
        """Add to an ONNX graph the answer that follows from the net's outputs or its code."""


def task_for(target: Target, encoder: Encoder) -> Task:
    return registry.load(target.task, TASKS, Task)(target, encoder)


def problem_of(dataset: Dataset, trials: Trials) -> Problem[Task]:
    return Problem(dataset, task_for(dataset.info.target, dataset.info.encoder), trials)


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


def require_variety(raw: RawData, train: Index) -> None:
    if len(distinct_labels(raw, train)) < 2:
        raise DBNError(
            f"The target {raw.target_name!r} has fewer than two distinct values in the training "
            "rows. Label more rows, or check data.target."
        )
