"""What is to be predicted, as stored with a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.raw import UNLABELLED, Texts
from dbn.data.tables import cells
from dbn.errors import DBNError

FEWEST_ROWS_OF_A_CLASS = 5


class Calibration(BaseModel):
    """Probabilities are softmax(slopes · log p + offsets). The class with the largest `weights` ·
    probability is predicted, so the decision changes no probability."""

    slopes: list[float]
    offsets: list[float]
    weights: list[float]


class Target(BaseModel):
    """An amount is `mean` + `scale` times the number that stands for it, and `radii` are the half
    widths of its intervals for a coverage of 1%, 2% and so on. `positive` is the rarest class."""

    task: str
    name: str = "label"
    classes: list[str] = []
    balanced: bool = False
    mean: float = 0.0
    scale: float = 1.0
    metric: str = "auto"
    positive: int = -1
    calibration: Calibration | None = None
    radii: list[float] = []

    def encode(self, labels: Texts, amounts: bool) -> NDArray[Any]:
        """(rows, 1) of class numbers or amounts; NaN where there is no label."""
        encoded, given = np.full((len(labels), 1), np.nan), labels != UNLABELLED
        if amounts:
            encoded[given, 0] = labels[given].astype(float)
        elif self.classes:
            number = {label: n for n, label in enumerate(self.classes)}
            if unknown := sorted(set(labels[given]) - set(number)):
                twins = cells.near_twins(unknown, self.classes)
                named = [
                    f"{x!r}" + f" (training has {twins.get(x)!r})" * (x in twins) for x in unknown
                ]
                raise DBNError(
                    f"The validation or test rows have classes that training lacks: "
                    f"{', '.join(named[:10])}. Spell them alike, or add some to the training part."
                )
            encoded[given, 0] = [number[label] for label in labels[given]]
        return encoded
