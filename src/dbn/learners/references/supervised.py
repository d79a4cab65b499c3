"""A constant guess, a linear model and gradient boosting, for classes and for amounts.

Like a net, each gives outputs that the task turns into predictions, and can be stored.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits
from torch import Tensor

from dbn.data.encoding.encoder import Encoder
from dbn.finetune.network import Layer, Network
from dbn.finetune.objective import Model
from dbn.learners.base import Fit, Fitted, Learner, Reference
from dbn.learners.references import views
from dbn.learners.references.trees import Trees
from dbn.rbm.couplings.dense import DENSE

_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
_WIDEST_FOR_BOOSTING = 200
_COMPONENTS_FOR_BOOSTING = 40
_BOOSTING = {"max_bins": 64, "l2_regularization": 1.0, "max_features": 0.5, "random_state": 0}
_MOST_TREES, _LEAST_CELLS_FOR_THREADS = 300, 5_000_000
_UNSEEN = -30.0  # the output for a class without training rows


def references(encoder: Encoder) -> dict[str, Learner]:
    width = encoder.plain.width
    reduced = f" on {_COMPONENTS_FOR_BOOSTING} components" * (width > _WIDEST_FOR_BOOSTING)
    return {
        "constant guess": Reference(constant, "constant"),
        "linear model": Reference(linear, "linear"),
        f"gradient boosting{reduced}": Reference(partial(boosting, encoder), "boosting"),
    }


def constant(fit: Fit) -> Fitted:
    bias = fit.targets[:, :1].mean(0)
    if fit.task.has_classes:
        counts = fit.targets[:, 0].long().bincount(minlength=fit.task.outputs)
        weights = 1 if fit.task.class_weights is None else fit.task.class_weights
        bias = (counts * weights).log().clamp(min=_UNSEEN)
    network = _affine(torch.zeros(len(bias), fit.train.inputs.width), bias)
    return fit.fitted(fit.task.model(network), network=network)


def linear(
    fit: Fit, view: views.View | None = None, penalties: Sequence[float] = _PENALTIES
) -> Fitted:
    """On inputs that are centred, and have one scale."""
    inputs = view(fit.inputs) if view else fit.inputs
    centre, spread = inputs.mean(0), inputs.var(0, correction=0).mean().sqrt().clamp(min=1e-9)

    def as_network(weight: Tensor, bias: Tensor) -> Network:
        bias = bias - (weight := weight / spread) @ centre
        if view and len(view.shift):
            weight, bias = weight @ view.projection.T.float(), bias + weight @ view.shift.float()
        return _affine(weight, bias)

    return penalised(
        fit, (inputs - centre).div_(spread).numpy(), fit.targets, penalties, as_network
    )


def penalised(
    fit: Fit,
    inputs: Any,
    targets: Tensor,
    penalties: Sequence[float],
    as_network: Callable[[Tensor, Tensor], Any],
) -> Fitted:
    """Logistic or ridge regression. The penalty is relaxed until validation gets worse."""
    if len(targets.unique()) < 2:
        return constant(fit)

    def fitted(penalty: float) -> Fitted:
        logistic = LogisticRegression(C=1 / penalty, tol=1e-3, class_weight=class_weight(fit))
        estimator = logistic if fit.task.has_classes else Ridge(penalty)
        with plain_solver():
            estimator.fit(inputs, targets[:, 0].numpy())
        (bias, outputs), weight = (
            _outputs(fit, targets),
            torch.zeros(fit.task.outputs, inputs.shape[1]),
        )
        weight[outputs] = torch.tensor(estimator.coef_).float()
        bias[outputs] = torch.tensor(estimator.intercept_).float()
        network, choices = as_network(weight, bias), {"best_penalty": penalty}
        return fit.fitted(fit.task.model(network), choices=choices, network=network)

    penalties = [fit.choices["best_penalty"]] if "best_penalty" in fit.choices else penalties
    return fit.best_before_worse(map(fitted, penalties))


@contextmanager
def plain_solver() -> Iterator[None]:
    """Quiet, and on one thread: numpy's, scipy's and torch's pools would fight over the cores."""
    quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with threadpool_limits(1, "blas"), quiet:
        yield


def on_features(learn: Callable[[Fit], Fitted], features: Model, fit: Fit) -> Fitted:
    fitted = learn(fit.then(features))
    return replace(fitted, predict=lambda rows: fitted.predict(features(rows)), network=None)


def boosting(encoder: Encoder, fit: Fit) -> Fitted:
    return boosted(fit, view_for_trees(encoder, fit, _WIDEST_FOR_BOOSTING), {})


def view_for_trees(encoder: Encoder, fit: Fit, widest: int) -> views.View:
    """One number a column, unless that is so wide that it is cut to principal components."""
    if encoder.plain.width > widest:
        return views.components(fit.inputs, _COMPONENTS_FOR_BOOSTING)
    return views.without_steps(encoder)


def rows_of_a_leaf(fit: Fit) -> int:
    return min(20, max(2, len(fit.inputs) // 50))


def boosted(fit: Fit, view: views.View, settings: Mapping[str, float]) -> Fitted:
    """Stops early on the validation rows. `settings` go by scikit-learn's names."""
    if len(fit.targets.unique()) < 2:
        return constant(fit)
    classifies = fit.task.has_classes

    def prepared(rows: Tensor) -> Any:
        return view(rows).numpy()

    held = {}
    for inputs, targets in fit.validation.spread(fit.limit).in_order(fit.limit):
        seen = torch.isin(targets[:, 0], fit.targets) | (not classifies)
        held = (
            {"X_val": prepared(inputs[seen]), "y_val": targets[seen, 0].numpy()}
            if seen.any()
            else {}
        )
    estimator = HistGradientBoostingRegressor()
    if classifies:
        estimator = HistGradientBoostingClassifier(class_weight=class_weight(fit))
    estimator.set_params(**_BOOSTING, min_samples_leaf=rows_of_a_leaf(fit), max_iter=_MOST_TREES)
    estimator.set_params(**settings, early_stopping=bool(held))
    estimator.set_params(max_iter=int(fit.choices.get("best_trees", estimator.max_iter)))
    # Threads meet at every node of every tree. On a busy machine each meeting is a long wait.
    threads = 1 if (inputs := prepared(fit.inputs)).size < _LEAST_CELLS_FOR_THREADS else None
    with threadpool_limits(threads, "openmp"):
        estimator.fit(inputs, fit.targets[:, 0].numpy(), **held)
    baseline, outputs = _outputs(fit, fit.targets)

    def model(rows: Tensor) -> Tensor:
        """The stored trees' answers, by scikit-learn's faster code."""
        score = estimator.decision_function if classifies else estimator.predict
        scores = baseline.repeat(len(rows), 1)
        inputs = prepared(rows)
        with threadpool_limits(threads, "openmp"):
            scores[:, outputs] = torch.from_numpy(score(inputs)).float().view(len(rows), -1)
        return fit.task.predict(scores)

    stored = Trees.of(estimator, view, baseline, outputs)
    return fit.fitted(model, choices={"best_trees": estimator.n_iter_}, network=stored)


def class_weight(fit: Fit) -> str | None:
    return None if fit.task.class_weights is None else "balanced"


def _outputs(fit: Fit, targets: Tensor) -> tuple[Tensor, list[int]]:
    """The outputs that a scikit-learn estimator has no score for, and where its scores go."""
    if not fit.task.has_classes:
        return torch.zeros(1), [0]
    classes, outputs = (
        targets.unique().long().tolist(),
        torch.full((fit.task.outputs,), _UNSEEN),
    )
    outputs[classes] = 0
    return outputs, classes[1:] if len(classes) == 2 else classes


def _affine(weight: Tensor, bias: Tensor) -> Network:
    return Network([], [Layer(DENSE.module(weight, bias), None)]).requires_grad_(False)
