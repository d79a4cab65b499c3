"""What the estimators share: checking input and arguments, saving and loading."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import ValidationError
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dbn.compute.devices import Compute
from dbn.compute.rows import Rows
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.encoder import Encoder, TableEncoder
from dbn.data.raw import chunks, is_table
from dbn.errors import DBNError
from dbn.estimators import _frames
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.settings import DataSettings, LayerShape, RBMSettings, RunSettings, Settings
from dbn.store import files
from dbn.store.descriptions import DESCRIPTION, Description

SomeSettings = TypeVar("SomeSettings", bound=Settings)
FLOATS = [np.float64, np.float32]


class Estimator(BaseEstimator):  # type: ignore[misc]
    _model_type: ClassVar[type[Belief] | type[Predictor]] = Belief
    _model: Any

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write model.json and model.safetensors, which the `dbn` command also reads."""
        check_is_fitted(self)
        params = {name: _plain(value) for name, value in self.get_params().items()}
        arrays = {
            name: {"values": value.tolist(), "dtype": value.dtype.str}
            for name in ("classes_", "feature_names_in_")
            if (value := getattr(self, name, None)) is not None
        }
        own = {"class": type(self).__name__, "params": params, "arrays": arrays}
        own |= {"features": self.n_features_in_}
        own |= {"history": self.history_} if hasattr(self, "history_") else {}
        self._model.save(Path(folder), own)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """The fitted estimator that `save` wrote. Nothing is unpickled."""
        stored = files.read_json(Path(folder, DESCRIPTION), Description).estimator
        if stored.get("class") != cls.__name__:
            origin = stored.get("class", "the pipeline")
            raise DBNError(f"{folder} was saved by {origin}, not by {cls.__name__}. Use that.")
        estimator = cls(**{key: _restored(value) for key, value in stored["params"].items()})
        if "history" in stored:
            estimator.history_ = stored["history"]
        estimator._model = cls._model_type.load(Path(folder))
        estimator.n_features_in_ = stored.get("features", estimator._model.encoder.width)
        for name, array in stored["arrays"].items():
            setattr(estimator, name, np.array(array["values"], array["dtype"]))
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validated(self, X: Any, fitting: bool = False) -> Any:
        if not fitting:
            check_is_fitted(self)
        if fitting and _frames.is_mixed(X):
            return _frames.as_table(validate_data(self, X, skip_check_array=True))
        if not fitting and isinstance(self._model.encoder, TableEncoder):
            _frames.warn(self._model.encoder.doubts(table := _frames.as_table(X)))
            return table
        finite = "allow-nan" if is_table(X) else True  # a frame may have gaps that training had not
        checks = {"accept_sparse": "csr", "dtype": FLOATS, "ensure_all_finite": finite}
        return validate_data(self, X, reset=fitting, **checks)

    def _settings(self, kind: type[SomeSettings], *same: str, **renamed: str) -> SomeSettings:
        """Settings from this estimator's arguments; `renamed` maps a setting to its argument."""
        arguments = {name: name for name in same} | renamed
        values = {key: _plain(getattr(self, argument)) for key, argument in arguments.items()}
        return checked(kind, values, arguments)

    def _compute(self) -> Compute:
        run = self._settings(RunSettings, "device", "precision")
        return Compute.resolve(run.device, run.precision)

    @property
    def _inference_device(self) -> str:
        """Answers are in float64, which MPS lacks. A model from a GPU also works without one."""
        return "cuda" if self.device in ("auto", "cuda") and torch.cuda.is_available() else "cpu"

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def _encoder(self, X: Any, pooled: bool = False) -> Encoder:
        values = {"source": "X", "units": self.visible_units}
        units = checked(DataSettings, values, {"units": "visible_units"}).units
        if is_table(X):
            return _frames.encoder_for(X, units)
        return ArrayEncoder.fit(X, units=units, pooled=pooled)

    def _shapes(self, sizes: Any, argument: str = "hidden_layer_sizes") -> list[LayerShape]:
        names = {"hidden": argument, "units": "hidden_units"}
        if not (sizes := np.ravel(sizes).tolist()):
            raise DBNError(f"{argument} is empty. Give at least one size.")
        return [
            checked(LayerShape, {"hidden": n, "units": self.hidden_units}, names) for n in sizes
        ]


@dataclass(eq=False, repr=False)
class Greedy(Estimator):
    """The arguments of a stack, and its training."""

    hidden_layer_sizes: Sequence[int] = (256, 256)
    _: KW_ONLY
    visible_units: str = "auto"
    hidden_units: str = "auto"
    pretrain_epochs: int = 20
    pretrain_rate: float | str = "auto"
    algorithm: str = "cd"
    k: int = 1
    batch_size: int | str = "auto"
    device: str = "auto"
    precision: str = "auto"
    random_state: Any = None

    def _pretrain(self, rows: Rows, encoder: Encoder, seed: int) -> Belief:
        renamed = {"epochs": "pretrain_epochs", "learning_rate": "pretrain_rate"}
        settings = self._settings(RBMSettings, "batch_size", "algorithm", "k", **renamed)
        return Belief(encoder).pretrained(rows, self._layers(), settings, seed, self._compute())

    def _layers(self) -> dict[str, LayerShape]:
        shapes = self._shapes(self.hidden_layer_sizes)
        return {f"rbm{number}": shape for number, shape in enumerate(shapes, start=1)}


class StackTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    _model: Belief

    def transform(self, X: Any) -> NDArray[Any]:
        """The top layer's hidden means, (n_samples, units)."""
        X = self._validated(X)
        return self._model.embed(X, len(self._model.stack), self._inference_device).astype(
            float if is_table(X) else X.dtype
        )

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Rows in the original units from the top layer's features, (n_samples, n_features)."""
        check_is_fitted(self)
        hidden = check_array(X, dtype=FLOATS)
        if hidden.shape[1] != self._n_features_out:
            raise DBNError(
                f"X has {hidden.shape[1]} features, but `transform` gives {self._n_features_out}."
            )
        means = self._model.stack.down(torch.tensor(hidden, dtype=torch.float32))
        if isinstance(self._model.encoder, TableEncoder):
            return _frames.decoded(self._model.encoder, means.numpy())
        return np.asarray(self._model.encoder.decode(means.numpy()), hidden.dtype)

    @property
    def _n_features_out(self) -> int:
        return self._model.stack.layers[-1].hidden.size

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def encoded_rows(X: Any, encoder: Encoder) -> Rows:
    """Sparse rows stay sparse, and are encoded as they are read."""
    if issparse(X):
        return Rows.of(X).then(lambda rows: torch.from_numpy(encoder.encode(rows.numpy())))
    if isinstance(encoder, ArrayEncoder) and encoder.leaves_unchanged and not np.isnan(X).any():
        return Rows.of(X)
    return Rows.of(
        np.concatenate([encoder.encode(piece) for piece in chunks(X, width=encoder.width)])
    )


def checked(
    kind: type[SomeSettings], values: dict[str, Any], names: dict[str, str]
) -> SomeSettings:
    try:
        return kind(**values)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        wanted = [
            f["msg"].removeprefix("Input should be ") for f in error.errors() if f["loc"][0] == key
        ]
        raise DBNError(
            f"{names[key]} is {values[key]!r}, but should be {' or '.join(wanted)}."
        ) from None


def _plain(value: Any) -> Any:
    """As JSON holds it. A generator's state is not kept, and a function only by its name."""
    if isinstance(value, dict):
        return {"pairs": [list(map(_plain, pair)) for pair in value.items()]}
    if isinstance(value, np.generic | np.ndarray | tuple | list):
        return np.asarray(value).tolist()
    if callable(value):
        return f"{value.__module__}:{getattr(value, '__name__', 'start')}"
    return None if isinstance(value, np.random.RandomState) else value


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(value["pairs"])
    return tuple(value) if isinstance(value, list) else value
