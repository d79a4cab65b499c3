"""Pretraining, then backprop, as a classifier and a regressor."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from dbn.compute.rows import Rows
from dbn.data.raw import marked_unlabelled
from dbn.data.splits import deal, quantile_strata
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.estimators._base import Greedy, encoded_rows
from dbn.finetune.starts import Start
from dbn.learners.arm import Arm
from dbn.learners.base import Fit, Fold
from dbn.learners.evaluation import FoldFit
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.registry import require_known
from dbn.settings import PRETRAINED, STARTS, FinetuneSettings
from dbn.stack.blueprint import blueprint
from dbn.tasks.base import Task, task_for

_CALIBRATION_SHARE = 0.2
_FEWEST_TO_CALIBRATE = 45  # labels; nine held-out rows are the fewest for a 90% interval


@dataclass(eq=False, repr=False)
class _Supervised(Greedy):
    _model_type = Predictor

    _: KW_ONLY
    init: Start = "pretrained"
    epochs: int = 30
    learning_rate: float = 0.004
    dropout: float | str = "auto"
    input_dropout: float | str = "auto"
    weight_decay: float = 0.01
    adversarial: float = 0.0
    validation_fraction: float = 0.0
    calibrate: bool = True

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any, Any]:
        """X, y, which rows have a label that is neither None nor NaN, and the rows' weights."""
        if y is None:
            raise DBNError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X = self._validated(X, fitting=True)
        y, given = _labels(y)
        check_consistent_length(X, y)
        if not given.any():
            raise DBNError("Input y contains NaN or None in every row. Label some rows.")
        if sample_weight is None:
            return X, y, given, None
        weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        if weights.shape != y.shape or weights.min() < 0 or not weights[given].any():
            raise DBNError("sample_weight should be one number a row: none negative, not all zero.")
        return X, y, given & (weights > 0), weights

    def _scored(self, metric: Any, X: Any, y: Any, sample_weight: Any) -> float:
        predicted, (y, given) = self.predict(X), _labels(y)
        check_consistent_length(predicted, y, sample_weight)
        if hasattr(self, "classes_") and not _is_minus_one(self.classes_).any():
            given &= ~_is_minus_one(y)
        if not given.any():
            raise DBNError("No row of y has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[given]
        return float(metric(np.array(y[given].tolist()), predicted[given], sample_weight=weights))

    def _fit(
        self, X: Any, target: Target, values: Any, given: Any, weights: Any, costs: Any
    ) -> None:
        """`values` are the encoded targets of the `given` rows; `costs` weigh their classes."""
        if not callable(self.init):
            require_known(self.init, dict.fromkeys(STARTS))
        if not 0 <= self.validation_fraction < 1:
            raise DBNError("validation_fraction should be at least 0 and less than 1.")
        same = [name for name in self.get_params() if name in FinetuneSettings.model_fields]
        settings = self._settings(FinetuneSettings, *same)
        if len(settings.rates) > 1:
            raise DBNError("learning_rate should be one number. To choose one, use GridSearchCV.")
        seed, encoder, layers = self._seed(), self._encoder(X), self._layers()
        rows, labelled = encoded_rows(X, encoder), np.flatnonzero(given)
        targets = np.zeros((len(rows), 1 if weights is None else 2))
        targets[labelled, 0] = values
        if weights is not None:
            targets[:, 1] = weights / weights[labelled].mean()

        def holding_out(share: float) -> tuple[Fold, Fit]:
            strata = values if target.classes else quantile_strata(values)
            held = deal(np.arange(len(values)), strata, [1 - share, share], seed) == 1
            if held.any() and (~held).sum() < max(2, len(target.classes)):
                raise DBNError(
                    f"validation_fraction={share} leaves {(~held).sum()} of {len(held)} labels to "
                    "train on. Lower it."
                )
            pool = np.setdiff1d(rows.index, labelled[held])
            fold = Fold(labelled[~held], labelled[held], labelled[:0], pool)
            fit = Fit.of(task_for(target, encoder), rows, Rows.of(targets), fold, seed)
            fit.task.class_weights = costs
            return fold, fit

        fold, fit = holding_out(self.validation_fraction)
        belief = self._pretrain(rows, encoder, seed) if self.init == PRETRAINED else Belief(encoder)
        chain = blueprint(encoder.layout, layers)
        arm = Arm(self.init, belief.stack, chain, settings, self._compute())
        task, fitted = cast(Task, fit.task), arm.fit(fit)
        if fit.validation:
            task = FoldFit.of(fold, fit, fitted).task
        elif self.calibrate and len(values) >= max(_FEWEST_TO_CALIBRATE, 2 * len(target.classes)):
            # A second net stands in for the one that has seen every label.
            fold, part = holding_out(_CALIBRATION_SHARE)
            second = arm.fit(replace(part, validation=fit.validation))
            task = task.calibrated(*FoldFit.of(fold, part, second).held_for(fit, fitted))
        self._model = Predictor(encoder, task.target, fitted.network, list(layers))
        self.history_ = {layer.name: layer.curves for layer in belief.layers}
        self.history_["finetune"] = fitted.curves


@dataclass(eq=False, repr=False)
class DBNClassifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    """A net pretrained on every row, and fine-tuned on those that have a label.

    A row has none if its y is None, NaN, or -1 beside two or more other classes. docs/python.md
    describes the arguments.
    """

    _: KW_ONLY
    class_weight: Any = None
    self_training: bool = False
    threshold: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is (n_samples, n_features) and y is (n_samples,), like `sample_weight`."""
        X, y, given, weights = self._labelled(X, y, sample_weight)
        if (marked := marked_unlabelled(y[given])).any():
            if set(y[given].tolist()) == {-1, 0, 1}:
                warnings.warn(
                    "-1 is taken as unlabelled. If it is a class, rename it.", stacklevel=2
                )
            given[given] = ~marked
        labels = y[given]
        labels = np.array(labels.tolist()) if y.dtype == object and not given.all() else labels
        check_classification_targets(labels)
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise DBNError("y has only one class. Label rows of at least two.")
        costs = torch.tensor(compute_class_weight(self.class_weight, classes=classes, y=labels))
        balanced = self.class_weight == "balanced"
        target = Target(task="classify", classes=list(map(str, classes)), balanced=balanced)
        target.positive = len(classes) - 1
        self._fit(X, target, numbers, given, weights, costs.float() if self.class_weight else None)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """(n_samples, n_classes), in the order of `classes_`."""
        X = self._validated(X)
        _, *chances = self._model.answer(X, self._inference_device).values()
        return np.column_stack(chances)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class or, with a `class_weight` or a `threshold`, the one they favour."""
        X = self._validated(X)
        names = self._model.answer(X, self._inference_device, threshold=self.threshold)[
            "prediction"
        ]
        return np.asarray(self.classes_[pd.Index(self._model.target.classes).get_indexer(names)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        return self._scored(accuracy_score, X, y, sample_weight)


@dataclass(eq=False, repr=False)
class DBNRegressor(RegressorMixin, _Supervised):  # type: ignore[misc]
    """A net pretrained on every row, and fine-tuned on those whose y is not NaN.

    docs/python.md describes the arguments.
    """

    _: KW_ONLY
    calibrate: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is (n_samples, n_features) and y is (n_samples,), like `sample_weight`."""
        X, y, given, weights = self._labelled(X, y, sample_weight)
        values = check_array(y[given], ensure_2d=False, dtype=np.float64, input_name="y")
        self._fit(X, Target(task="regress"), values, given, weights, None)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        X = self._validated(X)
        return self._model.answer(X, self._inference_device)["prediction"]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """The lower and upper ends, (n_samples, 2), of intervals that hold this share of targets.

        It needs held-out rows: `calibrate=True` or a `validation_fraction`.
        """
        X = self._validated(X)
        if not self._model.task.options():
            raise DBNError(
                "Intervals need held-out rows. Fit 45 or more labels with calibrate=True."
            )
        answer = self._model.answer(X, self._inference_device, coverage=coverage)
        return np.column_stack([answer["lower"], answer["upper"]])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows whose y is not NaN."""
        return self._scored(r2_score, X, y, sample_weight)


def _labels(y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """y as an array, and where it is neither None nor NaN."""
    # numpy would turn a NaN among strings into the class "nan".
    has_gaps = isinstance(y, list) and pd.isna(np.array(y, dtype=object)).any()
    y = column_or_1d(np.array(y, dtype=object) if has_gaps else y, warn=True)
    return y, ~pd.isna(y)


def _is_minus_one(labels: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isin(labels.astype(str), ("-1", "-1.0"))
