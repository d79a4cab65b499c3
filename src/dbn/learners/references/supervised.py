"""A constant guess, a linear model and gradient boosting, for classes and for amounts."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits
from torch import Tensor

from dbn.finetune.objective import Model
from dbn.learners.base import Fit, Learner, Reference
from dbn.learners.references.pca import principal_components

_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
_WIDEST_FOR_BOOSTING = 200
_COMPONENTS_FOR_BOOSTING = 40
_BOOSTING = {"max_iter": 300, "max_bins": 64, "l2_regularization": 1.0, "max_features": 0.5}


def references(width: int) -> dict[str, Learner]:
    reduced = f" on {_COMPONENTS_FOR_BOOSTING} components" * (width > _WIDEST_FOR_BOOSTING)
    return {
        "constant guess": Reference(constant),
        "linear model": Reference(linear),
        f"gradient boosting{reduced}": Reference(boosting),
    }


def constant(fit: Fit) -> Model:
    guess = _as_predictions(fit, fit.targets).mean(0)
    return lambda rows: guess.expand(len(rows), -1)


def linear(fit: Fit) -> Model:
    """Logistic or ridge regression. The penalty is relaxed until validation gets worse."""
    centre = fit.inputs.mean(0)
    spread = fit.inputs.var(0, correction=0).mean().sqrt().clamp(min=1e-9)

    def fitted(penalty: float) -> Model:
        logistic = LogisticRegression(C=1 / penalty, tol=1e-3)
        estimator = logistic if fit.task.has_classes else Ridge(penalty)
        # numpy's, scipy's and torch's thread pools would only fight over the cores.
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            return _fitted(fit, estimator, lambda rows: ((rows - centre) / spread).numpy())

    return fit.best_before_worse(map(fitted, _PENALTIES))


def boosting(fit: Fit) -> Model:
    """Stops early on the validation rows. Wide rows are first cut to principal components."""
    prepare: Callable[[Tensor], Any] = Tensor.numpy
    if fit.inputs.shape[1] > _WIDEST_FOR_BOOSTING:
        project = principal_components(fit.inputs, _COMPONENTS_FOR_BOOSTING).transform
        prepare = lambda rows: project(rows.numpy())  # noqa: E731
    inputs, targets = next(fit.validation.spread(fit.limit).in_order(fit.limit))
    kind, seen = HistGradientBoostingRegressor, torch.ones(len(inputs), dtype=torch.bool)
    if fit.task.has_classes:
        kind, seen = HistGradientBoostingClassifier, torch.isin(targets[:, 0], fit.targets)
    leaf = min(20, max(2, len(fit.inputs) // 50))
    stops = bool(seen.any())
    estimator = kind(min_samples_leaf=leaf, early_stopping=stops, random_state=0, **_BOOSTING)
    held = {"X_val": prepare(inputs[seen]), "y_val": targets[seen, 0].numpy()} if stops else {}
    return _fitted(fit, estimator, prepare, **held)


def _fitted(fit: Fit, estimator: Any, prepare: Callable[[Tensor], Any], **held: Any) -> Model:
    """A scikit-learn estimator, answering as the task's nets do."""
    if len(fit.targets.unique()) < 2:
        return constant(fit)
    if fit.task.class_weights is not None:
        estimator.set_params(class_weight="balanced")
    estimator.fit(prepare(fit.inputs), fit.targets[:, 0].numpy(), **held)
    return lambda x: _as_predictions(fit, torch.from_numpy(estimator.predict(prepare(x)))[:, None])


def _as_predictions(fit: Fit, answers: Tensor) -> Tensor:
    return (answers == torch.arange(fit.task.outputs) if fit.task.has_classes else answers).float()
