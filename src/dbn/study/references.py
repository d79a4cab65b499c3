"""Simpler models to hold the nets against. Each picks its own settings on validation rows."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits
from torch import Tensor

from dbn.core.rows import Rows
from dbn.finetune.tasks import Classify, Examples, Reconstruct, Task
from dbn.settings import Labels
from dbn.store.records import Run
from dbn.study.scoring import Problem, TestScores

MAX_ROWS = 50_000
_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
_WIDEST_FOR_BOOSTING = 200
_COMPONENTS_FOR_BOOSTING = 40
_MOST_TREES = 300

Model = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Fit:
    """Rows in memory, and the task that judges a model of them."""

    task: Task
    inputs: Tensor
    targets: Tensor
    validation: tuple[Tensor, Tensor]

    @classmethod
    def of(cls, task: Task, train: Examples, validation: Examples, limit: int) -> "Fit":
        held = validation.inputs.spread(limit).take(), validation.targets.spread(limit).take()
        return cls(
            task, train.inputs.spread(limit).take(), train.targets.spread(limit).take(), held
        )

    def validation_score(self, model: Model) -> float:
        inputs, targets = self.validation
        losses = self.task.row_losses(model(inputs), targets)
        return float(self.task.row_scores(losses, Rows.of(targets.numpy())).mean())

    def class_weight(self) -> str | None:
        return "balanced" if isinstance(self.task, Classify) and self.task.balanced else None

    def model(self, estimator: Any, prepare: Callable[[Tensor], Any]) -> Model:
        """A scikit-learn estimator, answering as the task's nets do."""

        def predict(rows: Tensor) -> Tensor:
            answers = torch.from_numpy(estimator.predict(prepare(rows))).float()[:, None]
            if isinstance(self.task, Classify):
                return (answers == torch.arange(self.task.outputs)).float()
            return answers

        return predict


def constant(fit: Fit) -> Model:
    if isinstance(fit.task, Classify):
        guess = fit.targets[:, 0].long().bincount(minlength=fit.task.outputs).float()
    else:
        guess = fit.targets.mean(0)
    return lambda rows: guess.expand(len(rows), -1)


def linear(fit: Fit) -> Model:
    """Logistic or ridge regression. The penalty is relaxed until validation gets worse."""
    if len(fit.targets.unique()) < 2:
        return constant(fit)
    centre, spread = (
        fit.inputs.mean(0),
        fit.inputs.var(0, correction=0).mean().sqrt().clamp(min=1e-9),
    )

    def prepare(rows: Tensor) -> Any:
        return ((rows - centre) / spread).numpy()

    def fitted(penalty: float) -> Model:
        if isinstance(fit.task, Classify):
            estimator = LogisticRegression(C=1 / penalty, class_weight=fit.class_weight(), tol=1e-3)
        else:
            estimator = Ridge(penalty)
        # numpy's, scipy's and torch's thread pools would only fight over the cores.
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            return fit.model(estimator.fit(prepare(fit.inputs), fit.targets[:, 0].numpy()), prepare)

    return _best_before_worse(fit, map(fitted, _PENALTIES))


def boosting(fit: Fit) -> Model:
    """Stops early on the validation rows. Wide rows are first cut to principal components."""
    if len(fit.targets.unique()) < 2:
        return constant(fit)
    prepare: Callable[[Tensor], Any] = Tensor.numpy
    if fit.inputs.shape[1] > _WIDEST_FOR_BOOSTING:
        project = _principal_components(fit, _COMPONENTS_FOR_BOOSTING).transform
        prepare = lambda rows: project(rows.numpy())  # noqa: E731
    leaf = min(20, max(2, len(fit.inputs) // 50))
    shared = {"max_iter": _MOST_TREES, "min_samples_leaf": leaf, "random_state": 0, "max_bins": 64}
    inputs, targets = fit.validation
    if isinstance(fit.task, Classify):
        estimator = HistGradientBoostingClassifier(class_weight=fit.class_weight(), **shared)
        seen = torch.isin(targets[:, 0], fit.targets)
        inputs, targets = inputs[seen], targets[seen]
    else:
        estimator = HistGradientBoostingRegressor(**shared)
    estimator.set_params(early_stopping=True, l2_regularization=1.0, max_features=0.5)
    held = {"X_val": prepare(inputs), "y_val": targets[:, 0].numpy()}
    return fit.model(estimator.fit(prepare(fit.inputs), fit.targets[:, 0].numpy(), **held), prepare)


def pca(fit: Fit, components: int) -> Model:
    fitted = _principal_components(fit, components)
    return lambda rows: torch.from_numpy(fitted.inverse_transform(fitted.transform(rows.numpy())))


def score_references(problem: Problem, code_size: int, labels: Labels, seeds: range) -> list[Run]:
    """With all labels every seed would give the same fit, so one is made."""
    task, width = problem.task, problem.dataset.info.encoder.width
    fitters: dict[str, Callable[[Fit], Model]] = {"constant guess": constant}
    if isinstance(task, Reconstruct):
        components = min(code_size, width, problem.dataset.info.counts[0])
        fitters[f"PCA, {components} components"] = partial(pca, components=components)
    else:
        reduced = f" on {_COMPONENTS_FOR_BOOSTING} components" * (width > _WIDEST_FOR_BOOSTING)
        fitters |= {"linear model": linear, f"gradient boosting{reduced}": boosting}
    seeds = seeds[:1] if labels == "all" else seeds
    return [_score(problem, name, fitter, labels, seeds) for name, fitter in fitters.items()]


def _score(
    problem: Problem, name: str, fitter: Callable[[Fit], Model], labels: Labels, seeds: range
) -> Run:
    validation, tests = [], []
    for seed in seeds:
        test = TestScores(problem)
        for fold in problem.dataset.folds(labels, seed):
            parts = problem.examples(fold.train), problem.examples(fold.validation)
            fit = Fit.of(problem.task, *parts, MAX_ROWS)
            model = fitter(fit)
            validation.append(fit.validation_score(model))
            test.add(fold.test, ((model(x), y) for x, y in problem.examples(fold.test).in_order()))
        tests.append(test.row_scores().mean())
    metric = problem.task.metric
    scores = {f"best_validation_{metric}": np.mean(validation), f"test_{metric}": np.mean(tests)}
    return Run(name=name, metrics=scores)


def _principal_components(fit: Fit, components: int) -> Any:
    return PCA(min(components, *fit.inputs.shape), random_state=0).fit(fit.inputs.numpy())


def _best_before_worse(fit: Fit, models: Iterable[Model]) -> Model:
    scored: list[tuple[float, Model]] = []
    for model in models:
        scored.append((fit.validation_score(model), model))
        if len(scored) > 2 and scored[-1][0] > min(score for score, _ in scored):
            break
    return min(scored, key=lambda pair: pair[0])[1]
