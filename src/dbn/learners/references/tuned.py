"""Stronger rivals, which `references` in params.yaml switches on."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import torch
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from torch import Tensor

from dbn.data.encoding.encoder import Encoder
from dbn.learners.base import Fit, Fitted, Learner, Reference
from dbn.learners.references import supervised, views
from dbn.stack.model import Stack

_WIDEST_FOR_TREES = 1000
_PENALTIES = (1e4, 3e3, 1e3, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
_FINE = {"max_bins": 255, "max_iter": 500, "n_iter_no_change": 20}
_FOREST = {"n_estimators": 200, "random_state": 0}
_LEAST_VOTE = 1e-3


def rivals(names: Iterable[str], encoder: Encoder, stack: Stack) -> dict[str, Learner]:
    """Only those that can be stored as they are have a name for commands."""
    fits: dict[str, Callable[[Fit], Fitted]] = {
        "tuned_linear": partial(tuned_linear, encoder),
        "tuned_boosting": partial(tuned_boosting, encoder),
        "forest": partial(forest, encoder),
        "frozen_linear": partial(supervised.on_features, supervised.linear, stack.up),
        "frozen_boosting": partial(frozen_boosting, encoder, stack),
    }
    return {name: Reference(fits[name], name * name.startswith("tuned")) for name in names}


def tuned_linear(encoder: Encoder, fit: Fit) -> Fitted:
    """Chooses among more penalties, and whether numbers come in steps."""
    options = [views.unchanged(encoder.width)]
    if encoder.has_steps and encoder.plain.width <= _WIDEST_FOR_TREES:
        options.append(views.without_steps(encoder))
    numbers = [int(fit.choices["best_view"])] if fit.choices else range(len(options))
    return fit.best(
        _noting(supervised.linear(fit, options[n], _PENALTIES), best_view=n) for n in numbers
    )


def tuned_boosting(encoder: Encoder, fit: Fit) -> Fitted:
    """Chooses each setting in turn, and for each candidate the number of trees."""
    view = supervised.view_for_trees(encoder, fit, _WIDEST_FOR_TREES)
    leaf = supervised.rows_of_a_leaf(fit)
    options: dict[str, list[float]] = {
        "max_leaf_nodes": [16, 4, 64],
        "min_samples_leaf": [leaf, 4 * leaf],
        "max_features": [0.5, 0.15],
    }

    def fitted(settings: dict[str, float]) -> Fitted:
        chosen = {f"best_{key}": value for key, value in settings.items()}
        return _noting(supervised.boosted(fit, view, _FINE | settings), **chosen)

    if fit.choices:
        return fitted({key: type(x[0])(fit.choices[f"best_{key}"]) for key, x in options.items()})
    best = fitted({key: values[0] for key, values in options.items()})
    for key, values in options.items():
        so_far = {name: best.choices[f"best_{name}"] for name in options}
        best = fit.best([best, *(fitted(so_far | {key: value}) for value in values[1:])])
    return best


def forest(encoder: Encoder, fit: Fit) -> Fitted:
    view, task = supervised.view_for_trees(encoder, fit, _WIDEST_FOR_TREES), fit.task
    estimator = RandomForestRegressor(max_features=1 / 3, **_FOREST)
    if task.has_classes:
        estimator = RandomForestClassifier(class_weight=supervised.class_weight(fit), **_FOREST)
    estimator.fit(view(fit.inputs).numpy(), fit.targets[:, 0].numpy())

    def model(rows: Tensor) -> Tensor:
        if not task.has_classes:
            return torch.from_numpy(estimator.predict(view(rows).numpy())).float()[:, None]
        votes = torch.zeros(len(rows), task.outputs)
        shares = torch.from_numpy(estimator.predict_proba(view(rows).numpy()))
        votes[:, estimator.classes_.astype(int)] = shares.float()
        return task.predict((votes + _LEAST_VOTE).log())

    return fit.fitted(model)


def frozen_boosting(encoder: Encoder, stack: Stack, fit: Fit) -> Fitted:
    view = supervised.view_for_trees(encoder, fit, _WIDEST_FOR_TREES)

    def boosted(own: Fit) -> Fitted:
        return supervised.boosted(own, views.unchanged(own.inputs.shape[1]), {})

    return supervised.on_features(
        boosted, lambda rows: torch.cat([view(rows), stack.up(rows)], 1), fit
    )


def _noting(fitted: Fitted, **choices: float) -> Fitted:
    return replace(fitted, choices=fitted.choices | choices)
