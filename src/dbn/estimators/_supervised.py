"""Pretraining, then backprop, as a classifier and a regressor."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from dbn.compute.devices import CPU
from dbn.compute.rows import Rows
from dbn.data.raw import marked_unlabelled
from dbn.data.splits import deal, quantile_strata
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.estimators._base import Estimator, encoded_rows, layer_names
from dbn.finetune.arms import network_for
from dbn.finetune.tasks import Examples
from dbn.finetune.trainer import Finetuner, resolve_dropout
from dbn.models.predictor import Predictor, task_for
from dbn.settings import ARMS, FinetuneSettings
from dbn.stack.model import Stack


class _Supervised(Estimator):
    _model_type = Predictor
    _model: Predictor

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        *,
        init: str = "pretrained",
        visible_units: str = "auto",
        hidden_units: str = "auto",
        pretrain_epochs: int = 20,
        pretrain_rate: float | str = "auto",
        algorithm: str = "cd",
        k: int = 1,
        batch_size: int | str = "auto",
        epochs: int = 30,
        learning_rate: float = 0.004,
        dropout: float | str = "auto",
        input_dropout: float | str = "auto",
        weight_decay: float = 0.01,
        validation_fraction: float = 0.0,
        device: str = "auto",
        precision: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.init = init
        self.visible_units = visible_units
        self.hidden_units = hidden_units
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_rate = pretrain_rate
        self.algorithm = algorithm
        self.k = k
        self.batch_size = batch_size
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.device = device
        self.precision = precision
        self.random_state = random_state

    def _labelled(self, X: Any, y: Any) -> tuple[Any, NDArray[Any], NDArray[np.bool_]]:
        """X, y, and which rows have a label: those that are neither None nor NaN."""
        if y is None:
            raise DBNError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X = self._validated(X, fitting=True)
        # numpy would turn a NaN among strings into the class "nan".
        has_gaps = isinstance(y, list) and pd.isna(np.array(y, dtype=object)).any()
        y = column_or_1d(np.array(y, dtype=object) if has_gaps else y, warn=True)
        check_consistent_length(X, y)
        if not (given := ~pd.isna(y)).any():
            raise DBNError("Input y contains NaN or None in every row. Label some rows.")
        return X, y, given

    def _fit(self, X: Any, target: Target, values: NDArray[Any], given: NDArray[np.bool_]) -> None:
        """`values` are the encoded targets of the `given` rows."""
        if self.init not in ARMS:
            raise DBNError(f"init is {self.init!r}, but should be one of {ARMS}.")
        if not 0 <= self.validation_fraction < 1:
            raise DBNError("validation_fraction should be at least 0 and less than 1.")
        same = ("epochs", "batch_size", "learning_rate", "dropout", "input_dropout", "weight_decay")
        settings = self._settings(FinetuneSettings, *same)
        if len(settings.rates) > 1:
            raise DBNError("learning_rate should be one number. To choose one, use GridSearchCV.")
        seed, encoder = self._seed(), self._encoder(X)
        rows, task = encoded_rows(X, encoder), task_for(target, encoder.layout)
        stack = self._pretrain(rows, encoder, seed).stack if self.init == "pretrained" else Stack()
        shapes = self._shapes(self.hidden_layer_sizes)
        start = network_for(self.init, stack, encoder.layout, shapes, task, seed)

        examples = Examples(rows.subset(np.flatnonzero(given)), Rows.of(values[:, None]))
        strata = values if target.classes else quantile_strata(values)
        shares = [1 - self.validation_fraction, self.validation_fraction]
        held = deal(np.arange(len(values)), strata, shares, seed) == 1
        parts = examples.subset(np.flatnonzero(~held)), examples.subset(np.flatnonzero(held))
        settings = resolve_dropout(settings, encoder.layout, task)
        tuner = Finetuner(start, task, parts, settings, seed, self._compute())
        tuner.finish()
        self._model = Predictor(
            encoder, target, tuner.best.copy(CPU.device), layer_names(len(shapes))
        )


class DBNClassifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    """A net pretrained on every row, and fine-tuned on those that have a label.

    A row has none if its y is None, NaN, or -1 beside two or more other classes. docs/python.md
    describes the arguments.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """X is (n_samples, n_features) and y is (n_samples,)."""
        X, y, given = self._labelled(X, y)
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
        self._fit(X, Target(task="classify", classes=list(map(str, classes))), numbers, given)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """(n_samples, n_classes), in the order of `classes_`."""
        X = self._validated(X)
        return self._model.predictions(X)

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[winners])


class DBNRegressor(RegressorMixin, _Supervised):  # type: ignore[misc]
    """A net pretrained on every row, and fine-tuned on those whose y is not NaN.

    docs/python.md describes the arguments.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """X is (n_samples, n_features) and y is (n_samples,)."""
        X, y, given = self._labelled(X, y)
        values = check_array(y[given], ensure_2d=False, dtype=np.float64, input_name="y")
        target = Target(task="regress", mean=values.mean(), scale=values.std() or 1.0)
        self._fit(X, target, (values - target.mean) / target.scale, given)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        X = self._validated(X)
        return self._model.target.decode(self._model.predictions(X))
