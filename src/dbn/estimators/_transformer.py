"""A stack of RBMs as a transformer."""

from collections.abc import Sequence
from typing import Any, Self

from dbn.estimators._base import StackTransformer, encoded_rows


class DBNTransformer(StackTransformer):
    """Greedily trained RBMs; `transform` gives the top layer's features.

    docs/python.md describes the arguments.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        *,
        visible_units: str = "auto",
        hidden_units: str = "auto",
        pretrain_epochs: int = 20,
        pretrain_rate: float | str = "auto",
        algorithm: str = "cd",
        k: int = 1,
        batch_size: int | str = "auto",
        device: str = "auto",
        precision: str = "auto",
        random_state: Any = None,
    ) -> None:
        self._remember(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train each layer in turn on X, (n_samples, n_features)."""
        X = self._validated(X, fitting=True)
        encoder = self._encoder(X)
        self._model = self._pretrain(encoded_rows(X, encoder), encoder, self._seed())
        self.history_ = {layer.name: layer.curves for layer in self._model.layers}
        return self
