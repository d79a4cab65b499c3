"""Simpler models to hold the nets against. Each picks its own settings on validation rows."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits
from torch import Tensor

from dbn.finetune.tasks import Classify, Recommend, Reconstruct
from dbn.settings import Labels
from dbn.stack.model import Stack
from dbn.store.records import Run
from dbn.study.fit import Fit, Fitter, Model, score_fitter
from dbn.study.recommenders import recommenders
from dbn.study.scoring import Problem

_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
_WIDEST_FOR_BOOSTING = 200
_COMPONENTS_FOR_BOOSTING = 40
_MOST_TREES = 300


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
            estimator = LogisticRegression(C=1 / penalty, class_weight=_class_weight(fit), tol=1e-3)
        else:
            estimator = Ridge(penalty)
        # numpy's, scipy's and torch's thread pools would only fight over the cores.
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            return _as_model(
                fit, estimator.fit(prepare(fit.inputs), fit.targets[:, 0].numpy()), prepare
            )

    return fit.best_before_worse(map(fitted, _PENALTIES))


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
    inputs, targets = fit.held.inputs.take(), fit.held.targets.take()
    if isinstance(fit.task, Classify):
        estimator = HistGradientBoostingClassifier(class_weight=_class_weight(fit), **shared)
        seen = torch.isin(targets[:, 0], fit.targets)
        inputs, targets = inputs[seen], targets[seen]
    else:
        estimator = HistGradientBoostingRegressor(**shared)
    estimator.set_params(early_stopping=True, l2_regularization=1.0, max_features=0.5)
    held = {"X_val": prepare(inputs), "y_val": targets[:, 0].numpy()}
    return _as_model(
        fit, estimator.fit(prepare(fit.inputs), fit.targets[:, 0].numpy(), **held), prepare
    )


def pca(fit: Fit, components: int) -> Model:
    fitted = _principal_components(fit, components)
    return lambda rows: torch.from_numpy(fitted.inverse_transform(fitted.transform(rows.numpy())))


def score_references(problem: Problem, code_size: int, labels: Labels, seeds: range) -> list[Run]:
    """With all labels every seed would give the same fit, so one is made."""
    task, width = problem.task, problem.dataset.info.encoder.width
    fitters: dict[str, Fitter] = {"constant guess": constant}
    if isinstance(task, Recommend):
        fitters = recommenders(width)
    elif isinstance(task, Reconstruct):
        components = min(code_size, width, problem.dataset.info.counts[0])
        fitters[f"PCA, {components} components"] = partial(pca, components=components)
    else:
        reduced = f" on {_COMPONENTS_FOR_BOOSTING} components" * (width > _WIDEST_FOR_BOOSTING)
        fitters |= {"linear model": linear, f"gradient boosting{reduced}": boosting}
    seeds = seeds[:1] if labels == "all" else seeds
    return [score_fitter(problem, name, fitter, labels, seeds) for name, fitter in fitters.items()]


def score_stack(problem: Problem, stack: Stack) -> list[Run]:
    """References that need the pretrained stack: an RBM recommends without any fine-tuning."""
    if not isinstance(problem.task, Recommend):
        return []
    rbm = stack.layers[0]

    def first_rbm(fit: Fit) -> Model:
        return lambda rows: rbm.visible_field(rbm.hidden_mean(rows))

    return [score_fitter(problem, "first RBM alone", first_rbm, "all", range(1))]


def _principal_components(fit: Fit, components: int) -> Any:
    return PCA(min(components, *fit.inputs.shape), random_state=0).fit(fit.inputs.numpy())


def _class_weight(fit: Fit) -> str | None:
    return "balanced" if isinstance(fit.task, Classify) and fit.task.balanced else None


def _as_model(fit: Fit, estimator: Any, prepare: Callable[[Tensor], Any]) -> Model:
    """A scikit-learn estimator, answering as the task's nets do."""

    def predict(rows: Tensor) -> Tensor:
        answers = torch.from_numpy(estimator.predict(prepare(rows))).float()[:, None]
        if isinstance(fit.task, Classify):
            return (answers == torch.arange(fit.task.outputs)).float()
        return answers

    return predict
