"""A stack of RBMs as a transformer."""

from typing import Any, Self

from dbn.estimators._base import Greedy, StackTransformer, encoded_rows


class DBNTransformer(StackTransformer, Greedy):
    """Greedily trained RBMs; `transform` gives the top layer's features.

    docs/python.md describes the arguments.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train each layer in turn on X, (n_samples, n_features)."""
        X = self._validated(X, fitting=True)
        encoder = self._encoder(X)
        self._model = self._pretrain(encoded_rows(X, encoder), encoder, self._seed())
        self.history_ = {layer.name: layer.curves for layer in self._model.layers}
        return self
