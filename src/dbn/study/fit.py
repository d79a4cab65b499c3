"""What a reference model is fitted on, and how it is scored."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dbn.finetune.tasks import Examples, Task
from dbn.settings import Labels
from dbn.store.records import Run
from dbn.study.scoring import Problem, TestScores

MAX_ROWS = 50_000

Model = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Fit:
    """`inputs` and `targets` bring up to `limit` training rows into memory."""

    task: Task
    train: Examples
    validation: Examples
    limit: int = MAX_ROWS

    @cached_property
    def inputs(self) -> Tensor:
        return self.train.inputs.spread(self.limit).take()

    @cached_property
    def targets(self) -> Tensor:
        return self.train.targets.spread(self.limit).take()

    @cached_property
    def held(self) -> Examples:
        rows = self.validation.inputs, self.validation.targets
        return Examples(*(part.spread(self.limit) for part in rows))

    def validation_score(self, model: Model) -> float:
        losses = [self.task.row_losses(model(x), y) for x, y in self.held.in_order()]
        return float(self.task.row_scores(torch.cat(losses), self.held.targets).mean())

    def best_before_worse(self, models: Iterable[Model]) -> Model:
        """The best on validation. From the third on, one that is worse ends the search."""
        least, best = np.inf, None
        for tried, model in enumerate(models, start=1):
            cost = self.task.cost(self.validation_score(model))
            if best is None or cost < least:
                least, best = cost, model
            elif tried > 2 and cost > least:
                break
        assert best is not None
        return best


Fitter = Callable[[Fit], Model]


def score_fitter(problem: Problem, name: str, fitter: Fitter, labels: Labels, seeds: range) -> Run:
    """Means over the seeds, each of which draws its own labels."""
    validation, tests = [], []
    for seed in seeds:
        test = TestScores(problem)
        for fold in problem.dataset.folds(labels, seed):
            fit = Fit(problem.task, problem.examples(fold.train), problem.examples(fold.validation))
            model = fitter(fit)
            validation.append(fit.validation_score(model))
            test.add(fold.test, ((model(x), y) for x, y in problem.examples(fold.test).in_order()))
        tests.append(test.metrics())
    scores = {key: np.mean([test[key] for test in tests]) for key in tests[0]}
    scores[f"best_validation_{problem.task.metric}"] = np.mean(validation)
    return Run(name=name, metrics=scores)
