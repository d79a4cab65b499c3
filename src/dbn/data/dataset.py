"""A prepared data set, and which of its rows each fit trains on, selects on and is scored on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.encoding.encoder import Encoder
from dbn.data.splits import deal, quantile_strata
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.settings import Binarize, Labels

Index = NDArray[np.intp]

_VALIDATION_SHARE_OF_FEW_LABELS = 0.2


class DataInfo(BaseModel):
    """Rows are stored in the order train, validation, test; `counts` has the three sizes."""

    encoder: Encoder
    target: Target
    counts: tuple[int, int, int]
    folds: int
    binarize: Binarize
    notes: list[str]

    @property
    def holds_out_rows(self) -> bool:
        """Whether there are whole rows that pretraining does not see."""
        return self.folds == 1 and self.target.task != "recommend"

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
class Fold:
    train: Index
    validation: Index
    test: Index


@dataclass(frozen=True)
class Dataset:
    """`rows` and `targets` are float32: mapped arrays, or CSR matrices."""

    info: DataInfo
    rows: Any
    targets: Any
    groups: NDArray[np.int64]

    def folds(self, labels: Labels = "all", seed: int = 0) -> list[Fold]:
        """One fold for a plain split, several for cross-validation.

        The seed only chooses which labels a limited budget buys; test rows never change.
        """
        folds = [self._holdout()] if self.info.folds == 1 else self._cross_validation()
        if labels == "all" or not self.info.target.supervised:
            return folds
        return [self._within_budget(fold, labels, seed) for fold in folds]

    def label_count(self, labels: Labels) -> int:
        """How many labels a fit sees under this budget."""
        fold = self.folds(labels)[0]
        return len(fold.train) + len(fold.validation)

    def final_rows(self, labels: Labels, seed: int) -> Index:
        """The rows of the refit that follows cross-validation."""
        usable = self._usable(slice(None))
        return usable if labels == "all" else self._draw(usable, labels, seed)

    def pool(self, fold: Fold) -> Index:
        """The rows that a fit may train on, whether or not it has their labels."""
        rows = np.arange(len(self.groups))[self.info.train]
        return np.union1d(np.setdiff1d(rows, np.r_[fold.validation, fold.test]), fold.train)

    def _usable(self, part: slice) -> Index:
        index = np.arange(len(self.groups))[part]
        if not self.info.target.supervised:
            return index
        return index[~np.isnan(self.targets[index, 0])]

    def _strata(self, index: Index) -> NDArray[np.intp]:
        values = self.targets[index, 0]
        return quantile_strata(values) if self.info.target.task == "regress" else values.astype(int)

    def _holdout(self) -> Fold:
        return Fold(*map(self._usable, (self.info.train, self.info.validation, self.info.test)))

    def _cross_validation(self) -> list[Fold]:
        index = self._usable(slice(None))
        fold_of_row = deal(self.groups[index], self._strata(index), [1.0] * self.info.folds)
        share = _VALIDATION_SHARE_OF_FEW_LABELS
        folds = []
        for number in range(self.info.folds):
            rest = index[fold_of_row != number]
            held = deal(self.groups[rest], self._strata(rest), [1 - share, share], number) == 1
            if held.all() or not held.any() or len(rest) == len(index):
                raise DBNError("The groups are too few or too uneven to divide. Check data.group.")
            folds.append(Fold(rest[~held], rest[held], index[fold_of_row == number]))
        return folds

    def _within_budget(self, fold: Fold, labels: int, seed: int) -> Fold:
        available, classes = len(fold.train) + len(fold.validation), len(self.info.target.classes)
        fewest = max(5, round(classes / (1 - _VALIDATION_SHARE_OF_FEW_LABELS) + 0.5))
        if not fewest <= labels <= available:
            raise DBNError(
                f"data.labels: {labels} does not fit this data. Give a number from {fewest} to "
                f"{available}, or all."
            )
        held = min(round(labels * _VALIDATION_SHARE_OF_FEW_LABELS), len(fold.validation))
        held = max(held, labels - len(fold.train))
        train = self._draw(fold.train, labels - held, seed)
        return Fold(train, self._draw(fold.validation, held, seed), fold.test)

    def _draw(self, index: Index, count: int, seed: int) -> Index:
        """`count` rows in the strata's proportions, with one of each as far as they go."""
        shuffled = np.random.default_rng(seed).permutation(index)
        strata = self._strata(shuffled)
        turn = np.empty(len(index))
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            turn[members] = np.arange(len(members)) / len(members)
        return np.sort(shuffled[np.argsort(turn, kind="stable")[:count]])
