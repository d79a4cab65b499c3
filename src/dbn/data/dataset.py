"""A prepared data set."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.encoding.encoder import Encoder
from dbn.data.target import Target
from dbn.settings import Binarize


class DataInfo(BaseModel):
    """Rows are stored in the order train, validation, test; `counts` has the three sizes."""

    FORMAT: ClassVar[int] = 2
    encoder: Encoder
    target: Target
    counts: tuple[int, int, int]
    folds: int
    binarize: Binarize
    notes: list[str]

    @property
    def holds_out_rows(self) -> bool:
        """Whether there are whole rows that pretraining does not see."""
        return self.folds == 1 and self.encoder.one_row_each

    @property
    def train(self) -> slice:
        return slice(self.counts[0])

    @property
    def validation(self) -> slice:
        return slice(self.counts[0], self.counts[0] + self.counts[1])

    @property
    def test(self) -> slice:
        return slice(self.counts[0] + self.counts[1], None)


@dataclass(frozen=True)
class Dataset:
    """`rows` and `targets` are mapped arrays or CSR matrices; before they are stored, dense
    rows are an iterator of chunks."""

    info: DataInfo
    rows: Any
    targets: Any
    groups: NDArray[np.int64]
