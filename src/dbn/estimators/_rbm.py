"""One RBM, with the interface of scikit-learn's `BernoulliRBM`."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.data.encoding.apply import apply
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.encoder import Encoder
from dbn.errors import DBNError
from dbn.estimators._base import StackTransformer, checked, encoded_rows
from dbn.models.belief import Belief
from dbn.rbm import health
from dbn.rbm.likelihood import log_partition
from dbn.rbm.model import RBM
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import GenerateSettings, RBMSettings
from dbn.stack.blueprint import blueprint
from dbn.store.descriptions import LayerInfo
from dbn.training.trainer import CHAINS


def _fitted_array(name: str, doc: str) -> property:
    def tensor(estimator: "RBMTransformer") -> Tensor:
        check_is_fitted(estimator)
        return estimator._rbm.tensors()[name]

    def assign(estimator: "RBMTransformer", values: Any) -> None:
        tensor(estimator).copy_(torch.tensor(np.asarray(values)))

    return property(lambda estimator: tensor(estimator).numpy(), assign, doc=doc)


@dataclass(eq=False, repr=False)
class RBMTransformer(StackTransformer):
    """A restricted Boltzmann machine that replaces `sklearn.neural_network.BernoulliRBM`.

    The first six arguments are `BernoulliRBM`'s, and a given `learning_rate` is on its scale.
    The others are the `rbm` keys of docs/params.md; `visible_units` is `data.units` there.
    `algorithm="auto"` is persistent CD, unless a side has unbounded units.
    Values outside [0, 1] are scaled into it, column by column, for Bernoulli visibles.
    """

    components_ = _fitted_array("weight", "The weights, (n_components, n_features).")
    intercept_hidden_ = _fitted_array("hidden_bias", "(n_components,)")
    intercept_visible_ = _fitted_array("visible_bias", "(n_features,)")

    n_components: int = 256
    _: KW_ONLY
    learning_rate: float | str = "auto"
    batch_size: int | str = 10
    n_iter: int = 10
    verbose: int = 0
    random_state: Any = None
    visible_units: str = "bernoulli"
    hidden_units: str = "auto"
    algorithm: str = "auto"
    k: int = 1
    final_k: int | None = None
    schedule: str = "linear"
    momentum: float = 0.0
    weight_decay: float = 0.0
    centre: bool = True
    sparsity_target: float | None = None
    learn_variance: bool = True
    device: str = "auto"
    precision: str = "auto"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train for `n_iter` epochs on X, (n_samples, n_features)."""
        X = self._validated(X, fitting=True)
        self.random_state_ = check_random_state(self.random_state)
        encoder = self._encoder(X)
        trainer = self._new_trainer(X, encoder)
        trainer.monitored = bool(self.verbose)
        for epoch, record in enumerate(trainer.run(), start=1):
            if self.verbose:
                figures = ", ".join(f"{name} = {value:.4g}" for name, value in record.items())
                print(f"[{type(self).__name__}] Iteration {epoch}, {figures}")
        self._keep(trainer, encoder)
        self._online: tuple[RBMTrainer, dict[str, Any]] | None = None
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One update with X as the batch, at a constant rate. The first call fixes the scaling."""
        first = not self.__sklearn_is_fitted__()
        X = self._validated(X, fitting=first)
        encoder = self._encoder(X, pooled=True) if first else self._model.encoder
        trainer, made_with = getattr(self, "_online", None) or (None, None)
        carried = trainer.state() if trainer else {}
        if trainer is None or made_with != self.get_params():
            trainer = self._new_trainer(X[:100], encoder, keep_rows=False)
            if not first and trainer.rbm.hidden.layout() != self._rbm.hidden.layout():
                raise DBNError("partial_fit cannot change the hidden units. Call fit instead.")
            self._online = trainer, self.get_params()
        carried |= {} if first else self._rbm.tensors()
        for name, tensor in trainer.state().items():
            if name in carried and carried[name].shape == tensor.shape:
                tensor.copy_(carried[name])
        batch = encoded_rows(X, encoder).to(trainer.compute.device).take()
        trainer.update(batch, trainer.rate, trainer.settings.k, self._noise(trainer.compute.device))
        trainer.require_stable(0)
        self._keep(trainer, encoder)
        return self

    def gibbs(self, v: Any) -> NDArray[Any]:
        """The visible states after one Gibbs step from v: booleans, or values in X's units."""
        one_row = np.ndim(v) == 1
        v = self._validated(np.reshape(v, (1, -1)) if one_row else v)
        encoder = self._array_encoder
        states = self._rbm.gibbs(encoded_rows(v, encoder).take(), self._noise()).numpy()
        states = states.astype(bool) if encoder.leaves_unchanged else encoder.decode(states)
        return states[0] if one_row else states

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Each row's pseudo-likelihood, estimated from a few flipped units; for binary RBMs."""
        X = self._validated(X)
        if not health.has_pseudo_likelihood(self._rbm):
            raise DBNError(
                "Pseudo-likelihood needs Bernoulli visible units and hidden units that are not "
                "rectified. For Gaussian visibles use log_likelihood."
            )
        rbm = self._rbm.double()
        return apply(lambda rows: health.pseudo_likelihood(rbm, rows), self._model.encoder, X)

    def log_likelihood(
        self, X: Any, *, steps: int = 10_000, chains: int = 100
    ) -> NDArray[np.float64]:
        """Each row's log-probability in nats; for Gaussian visibles, a density in X's units.

        It is exact if either side has at most 20 binary units. Otherwise log Z is estimated by
        AIS with these `steps` and `chains`, with a warning if reverse AIS disagrees.
        """
        X = self._validated(X)
        names = {"ais_steps": "steps", "ais_chains": "chains"}
        checked(GenerateSettings, {"ais_steps": steps, "ais_chains": chains}, names)
        encoder, rbm = self._array_encoder, self._rbm.double()
        rows = encoded_rows(X, encoder)
        if rbm.visible.bounded and any((chunk != chunk.round()).any() for chunk in rows.chunks()):
            raise DBNError(
                "A Bernoulli RBM gives a likelihood to 0s and 1s only. Binarise X, as in X > 0.5."
            )
        log_z = log_partition(self._rbm, rows.spread(chains).take(), steps, chains, Noise(0))
        if log_z.doubtful:
            warnings.warn(
                f"log Z is {log_z.value:.1f} by AIS but {log_z.reverse:.1f} by reverse AIS, so "
                "these figures may be too high. Raise `steps`.",
                stacklevel=2,
            )

        def log_density(encoded: Tensor) -> Tensor:
            stretch = torch.from_numpy(encoder.scaler.log_slope(encoded.numpy()))
            return stretch - rbm.free_energy(encoded) - log_z.value

        return apply(log_density, encoder, X)

    @property
    def _rbm(self) -> RBM:
        return self._model.stack.layers[0]

    @property
    def _array_encoder(self) -> ArrayEncoder:
        if not isinstance(self._model.encoder, ArrayEncoder):
            raise DBNError("This method needs a model of numbers, without text or gaps. Fit one.")
        return self._model.encoder

    def _noise(self, device: torch.device | None = None) -> Noise:
        if not hasattr(self, "random_state_"):
            self.random_state_ = check_random_state(self.random_state)
        return Noise(int(self.random_state_.randint(2**31)), device=device)

    def _new_trainer(self, X: Any, encoder: Encoder, keep_rows: bool = True) -> RBMTrainer:
        """Without `keep_rows` it holds an encoded copy of X, and so can be pickled."""
        same = [name for name in self.get_params() if name in RBMSettings.model_fields]
        settings = self._settings(RBMSettings, *same, epochs="n_iter")
        (shape,) = self._shapes(self.n_components, "n_components")
        (sides,) = blueprint(encoder.layout, {"rbm1": shape})
        rows = encoded_rows(X, encoder)
        rows = rows if keep_rows else rows.of(rows.take().numpy())
        return RBMTrainer.afresh(sides, rows, settings, self._seed(), self._compute())

    def _keep(self, trainer: RBMTrainer, encoder: Encoder) -> None:
        rbm = trainer.rbm.copy()
        self._model = Belief(encoder).plus(rbm, LayerInfo(name="rbm1"))
        idle = torch.zeros(trainer.batch_size, rbm.hidden.size)
        chains = trainer.negative.state().get(CHAINS, idle)[: trainer.batch_size].cpu()
        self.h_samples_ = rbm.hidden.sample(chains, Noise(trainer.seed)).numpy()
