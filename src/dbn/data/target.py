"""What is to be predicted, and its translation between the user's labels and the net's."""

from collections import Counter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.raw import UNLABELLED, Texts
from dbn.errors import DBNError
from dbn.settings import TaskName

MAX_CLASSES = 1000
FEWEST_ROWS_OF_A_CLASS = 5
_IMBALANCED_FROM = 2.0


class Target(BaseModel):
    task: TaskName
    name: str = "label"
    classes: list[str] = []
    balanced: bool = False
    mean: float = 0.0
    scale: float = 1.0

    @property
    def supervised(self) -> bool:
        return self.task in ("classify", "regress")

    @classmethod
    def fit(cls, task: TaskName, name: str, labels: Texts) -> Self:
        """From the labels of the training rows."""
        labels = labels[labels != UNLABELLED]
        if task == "reconstruct":
            return cls(task=task)
        counts = Counter(labels)
        if len(counts) < 2:
            raise DBNError(
                f"The target {name!r} has fewer than two distinct values in the training rows. "
                "Label more rows, or check data.target."
            )
        if task == "regress":
            values = labels.astype(float)
            return cls(task=task, name=name, mean=values.mean(), scale=values.std() or 1.0)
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
        return cls(task=task, name=name, classes=classes, balanced=balanced)

    def encode(self, labels: Texts) -> NDArray[np.float32]:
        """(rows, 1) of class numbers or standardised values; NaN where there is no label."""
        encoded = np.full((len(labels), 1), np.nan, np.float32)
        given = labels != UNLABELLED
        if self.task == "regress":
            encoded[given, 0] = (labels[given].astype(float) - self.mean) / self.scale
        elif self.classes:
            number = {label: n for n, label in enumerate(self.classes)}
            if unknown := sorted(set(labels[given]) - set(number)):
                raise DBNError(
                    f"The class {unknown[0]!r} has validation or test rows but no training rows. "
                    "Add some to the training part, or correct the label."
                )
            encoded[given, 0] = [number[label] for label in labels[given]]
        return encoded

    def decode(self, predictions: NDArray[Any]) -> NDArray[Any]:
        if self.task == "regress":
            return predictions[:, 0].astype(float) * self.scale + self.mean
        return np.array(self.classes, dtype=object)[predictions.argmax(1)]
