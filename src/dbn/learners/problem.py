"""A data set with its task: which rows each fit trains on, selects on and is scored on."""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from dbn.compute.rows import Index, Rows
from dbn.data.dataset import Dataset
from dbn.data.splits import deal, quantile_strata
from dbn.errors import DBNError
from dbn.finetune.objective import Examples, Model, Objective
from dbn.learners.base import Fit, Fold
from dbn.settings import Labels, Trials

_VALIDATION_SHARE_OF_FEW_LABELS = 0.2
_MOST_CELLS = 10_000_000

SomeTask = TypeVar("SomeTask", bound=Objective, covariant=True)


@dataclass(frozen=True)
class Problem(Generic[SomeTask]):
    """A budget's labels are drawn blind, unless `trials.stratified` allows a look at them all."""

    dataset: Dataset
    task: SomeTask
    trials: Trials

    @property
    def training_rows(self) -> Rows:
        return Rows.of(self.dataset.rows).subset(self.dataset.info.train)

    def folds(self, labels: Labels = "all", seed: int = 0) -> list[Fold]:
        """One fold for a plain split, several for cross-validation.

        The seed only chooses which labels a limited budget buys; test rows never change.
        """
        info = self.dataset.info
        parts = map(self._usable, (info.train, info.validation, info.test))
        folds = [self._fold(*parts)] if info.folds == 1 else self._cross_validation()
        if labels == "all" or not self.task.supervised:
            return folds
        return [self._within_budget(fold, labels, seed) for fold in folds]

    def label_count(self, labels: Labels) -> int:
        """How many labels a fit sees under this budget."""
        fold = self.folds(labels)[0]
        return len(fold.train) + len(fold.validation)

    def fit(self, fold: Fold, seed: int = 0) -> Fit:
        rows, targets = Rows.of(self.dataset.rows), Rows.of(self.dataset.targets)
        return Fit.of(self.task, rows, targets, fold, seed)

    def final_fit(self, seed: int) -> Fit:
        """The refit that follows cross-validation."""
        rows, labels = self._usable(slice(None)), self.trials.labels[-1]
        rows = rows if labels == "all" else self._draw(rows, labels, seed)
        return self.fit(self._fold(rows, rows[:0], rows[:0]), seed)

    def examples(self, index: Index, task: Objective) -> Examples:
        return task.examples(Rows(self.dataset.rows, index), Rows(self.dataset.targets, index))

    def held_out(self, limit: int) -> Rows:
        """Rows that pretraining did not see or, where there are none, training rows."""
        info = self.dataset.info
        rows = Rows.of(self.dataset.rows).subset(info.test if info.holds_out_rows else info.train)
        return rows.spread(min(limit, _MOST_CELLS // info.encoder.width))

    def rebuilt_by(self, model: Model) -> NDArray[Any]:
        """Sixteen held-out rows as rebuilt, and as the first column its squared error a row."""
        rebuilt = model(rows := self.held_out(1000).take())
        shown = rebuilt[torch.linspace(0, len(rows) - 1, min(len(rows), 16)).long()].numpy()
        return np.insert(shown, 0, float((rebuilt - rows).square().sum(1).mean()), axis=1)

    def _fold(self, train: Index, validation: Index, test: Index) -> Fold:
        pool = np.setdiff1d(np.arange(self.dataset.info.counts[0]), np.r_[validation, test])
        return Fold(train, validation, test, pool)

    def _usable(self, part: slice) -> Index:
        index = np.arange(len(self.dataset.groups))[part]
        return index[~np.isnan(self.dataset.targets[index, 0])] if self.task.supervised else index

    def _strata(self, index: Index) -> NDArray[np.intp]:
        values = self.dataset.targets[index, 0]
        return values.astype(int) if self.dataset.info.target.classes else quantile_strata(values)

    def _cross_validation(self) -> list[Fold]:
        index, groups = self._usable(slice(None)), self.dataset.groups
        count, share, folds = self.dataset.info.folds, _VALIDATION_SHARE_OF_FEW_LABELS, []
        classes = self.task.has_classes
        fold_of_row = deal(groups[index], self._strata(index), [1.0] * count, 0, classes)
        for number in range(count):
            rest = index[fold_of_row != number]
            held = deal(groups[rest], self._strata(rest), [1 - share, share], number, classes) == 1
            if held.all() or not held.any() or len(rest) == len(index):
                raise DBNError("The groups are too few or too uneven to divide. Check data.group.")
            folds.append(self._fold(rest[~held], rest[held], index[fold_of_row == number]))
        return folds

    def _within_budget(self, fold: Fold, labels: int, seed: int) -> Fold:
        available = len(fold.train) + len(fold.validation)
        classes = self.dataset.info.target.classes
        fewest = max(5, round(len(classes) / (1 - _VALIDATION_SHARE_OF_FEW_LABELS) + 0.5))
        if not fewest <= labels <= available:
            raise DBNError(
                f"data.labels: {labels} does not fit this data. Give a number from {fewest} to "
                f"{available}, or all."
            )
        held = min(round(labels * _VALIDATION_SHARE_OF_FEW_LABELS), len(fold.validation))
        held = max(held, labels - len(fold.train))
        train = self._draw(fold.train, labels - held, seed)
        return replace(fold, train=train, validation=self._draw(fold.validation, held, seed))

    def _draw(self, index: Index, count: int, seed: int) -> Index:
        shuffled, turn = np.random.default_rng(seed).permutation(index), np.zeros(len(index))
        if (
            self.trials.stratified
        ):  # in the strata's proportions, with one of each as far as they go
            for stratum in np.unique(strata := self._strata(shuffled)):
                members = np.flatnonzero(strata == stratum)
                turn[members] = np.arange(len(members)) / len(members)
        return np.sort(shuffled[np.argsort(turn, kind="stable")[:count]])
