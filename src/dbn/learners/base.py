"""What a learner is: it is fitted on given rows, and then predicts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from torch import Tensor

from dbn.compute.rows import Index, Rows, rows_that_fit
from dbn.finetune.objective import Examples, Model, Objective
from dbn.settings import Trials

_CELLS_IN_MEMORY = 100_000_000


@dataclass(frozen=True)
class Fold:
    """Row numbers. `pool` has all that a fit may train on, whether or not it has their labels."""

    train: Index
    validation: Index
    test: Index
    pool: Index


@dataclass(frozen=True)
class Fit:
    """All that one fit may see. `inputs` and `targets` bring up to `limit` rows into memory."""

    task: Objective
    train: Examples
    validation: Examples
    pool: Rows
    seed: int
    title: str = ""
    limit: int = 50_000
    choices: dict[str, float] = field(default_factory=dict)  # if other fits have made them

    @classmethod
    def of(cls, task: Objective, rows: Rows, targets: Rows, fold: Fold, seed: int) -> Self:
        task = task.fitted_to(targets.subset(fold.train))
        parts = map(task.examples(rows, targets).subset, (fold.train, fold.validation))
        limit = min(cls.limit, rows_that_fit(rows.width, _CELLS_IN_MEMORY))
        return cls(task, next(parts), next(parts), rows.subset(fold.pool), seed, limit=limit)

    @cached_property
    def inputs(self) -> Tensor:
        return self.train.inputs.spread(self.limit).take()

    @cached_property
    def targets(self) -> Tensor:
        return self.train.targets.spread(self.limit).take()

    def fitted(self, model: Model, **details: Any) -> "Fitted":
        held = self.validation.spread(self.limit)
        return Fitted(model, self.task.validation_score(model, held) if held else np.nan, **details)

    def then(self, features: Model) -> Self:
        return replace(
            self, train=self.train.then(features), validation=self.validation.then(features)
        )

    def best(self, candidates: Iterable["Fitted"]) -> "Fitted":
        """On validation; the earlier of two that tie."""
        return min(candidates, key=lambda fitted: self.task.cost(fitted.validation))

    def best_before_worse(self, candidates: Iterable["Fitted"]) -> "Fitted":
        """The best on validation. From the third on, one that is worse ends the search."""
        least, best = np.inf, None
        for tried, fitted in enumerate(candidates, start=1):
            cost = self.task.cost(fitted.validation)
            if best is None or cost < least:
                least, best = cost, fitted
            elif tried > 2 and cost > least:
                break
        assert best is not None
        return best


@dataclass(frozen=True)
class Fitted:
    """`choices` are the settings that validation picked. `network` is the model as it is stored."""

    predict: Model
    validation: float
    curves: dict[str, list[float]] = field(default_factory=dict)
    choices: dict[str, float] = field(default_factory=dict)
    network: Any = None


class Learner(Protocol):
    @property
    def seeded(self) -> bool:
        """If not, the same rows give the same model."""

    @property
    def shares_cores(self) -> bool:
        """If so, its seeds are fitted side by side."""

    @property
    def fit(self) -> Callable[[Fit], Fitted]: ...


@dataclass
class Reference:
    """A function that fits a simple model, as a learner."""

    fit: Callable[[Fit], Fitted]
    stored_as: str = ""  # the name by which commands can use its model
    seeded: bool = False
    shares_cores = False


@dataclass
class Repeated:
    """A learner for each repeat, made of its own stack. The seed tells which is meant."""

    each: Sequence[Learner]
    trials: Trials
    stored_as: str = ""

    @property
    def seeded(self) -> bool:
        return len(self.each) > 1 or self.each[0].seeded

    @property
    def shares_cores(self) -> bool:
        return self.each[0].shares_cores

    def fit(self, fit: Fit) -> Fitted:
        return self.each[self.trials.repeat_of(fit.seed)].fit(fit)
