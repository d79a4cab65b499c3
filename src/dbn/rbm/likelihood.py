"""The partition function Z: by enumeration where that is possible, else by annealing."""

import math
from dataclasses import dataclass
from functools import partial
from operator import call

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.compute.threads import side_by_side, stop_if_asked
from dbn.errors import DBNError
from dbn.rbm.mixture import Mixture
from dbn.rbm.model import RBM

MAX_ENUMERATED_UNITS = 20
_STATES_AT_ONCE = 4096
_BOOTSTRAPS = 1000
_DISAGREEMENT_NATS = 2.0


@dataclass(frozen=True)
class LogPartition:
    """log Z with a 95% interval. The last two are None when it is exact."""

    value: float
    low: float
    high: float
    effective_chains: float | None = None
    reverse: float | None = None

    @property
    def doubtful(self) -> bool:
        return self.reverse is not None and abs(self.reverse - self.value) > _DISAGREEMENT_NATS


def why_undefined(rbm: RBM) -> str | None:
    if not (rbm.visible.exact and rbm.hidden.exact):
        return "noisy rectified units match no energy"
    return None if rbm.exact else "Gaussian units on both sides need not be normalisable"


def log_partition(rbm: RBM, rows: Tensor, steps: int, chains: int, noise: Noise) -> LogPartition:
    """`rows` are held-out visible states, from which the reverse chains start."""
    if reason := why_undefined(rbm):
        raise DBNError(f"This RBM has no likelihood: {reason}. Use bernoulli hidden units.")
    if (exact := exact_log_partition(rbm)) is not None:
        return LogPartition(exact, exact, exact)
    starts = rows[noise.host.permutation(len(rows))[:chains]]
    backward = Noise(int(noise.host.integers(2**32)), device=noise.device)
    ways = (
        partial(ais, rbm, steps, chains, noise),
        partial(reverse_ais, rbm, starts, steps, backward),
    )
    log_weights, reverse = side_by_side(call, ways)
    resampled = log_weights[noise.host.integers(chains, size=(_BOOTSTRAPS, chains))]
    low, high = _log_mean_exp(resampled).quantile(log_weights.new_tensor([0.025, 0.975])).tolist()
    effective = (2 * log_weights.logsumexp(0) - (2 * log_weights).logsumexp(0)).exp()
    return LogPartition(
        float(_log_mean_exp(log_weights)), low, high, float(effective), float(reverse.mean())
    )


def exact_log_partition(rbm: RBM) -> float | None:
    """Sums over a mixture's components or the smaller binary side; None if there are too many."""
    if mixture := Mixture.of(rbm):
        return float(mixture.log_shares.logsumexp(0))
    sides = [side for side in (rbm, rbm.transposed()) if side.visible.binary]
    smaller = min(sides, key=lambda side: side.visible.size, default=None)
    if smaller is None or smaller.visible.size > MAX_ENUMERATED_UNITS:
        return None
    size, device = smaller.visible.size, rbm.weight.device
    bits = torch.arange(size, device=device)
    sums = [
        smaller.free_energy((codes[:, None] >> bits & 1).float()).cpu().double().neg().logsumexp(0)
        for codes in torch.arange(2**size, device=device).split(_STATES_AT_ONCE)
    ]
    return float(torch.stack(sums).logsumexp(0))


def ais(rbm: RBM, steps: int, chains: int, noise: Noise) -> Tensor:
    """Annealed importance sampling (Neal, 2001): logs of unbiased estimates of Z."""
    start = rbm.visible.sample(rbm.base_bias.expand(chains, -1), noise)
    return _base_log_partition(rbm) + _anneal(rbm, start, torch.linspace(0, 1, steps + 1), noise)


def reverse_ais(rbm: RBM, rows: Tensor, steps: int, noise: Noise) -> Tensor:
    """Annealing from data rows back to the base rates (Burda et al., 2015).

    It errs towards too large a Z, where AIS errs towards too small a one.
    """
    return _base_log_partition(rbm) - _anneal(rbm, rows, torch.linspace(1, 0, steps + 1), noise)


def _anneal(rbm: RBM, visible: Tensor, betas: Tensor, noise: Noise) -> Tensor:
    """The log weights that chains gather on their way through these temperatures."""
    betas = betas.to(visible.device)
    log_weights = visible.new_zeros(len(visible))
    for before, after in zip(betas[:-1], betas[1:], strict=True):  # noqa: RUF007
        stop_if_asked()
        field = rbm.hidden_field(visible)
        log_weights += rbm.tempered_score(visible, field, after) - rbm.tempered_score(
            visible, field, before
        )
        visible = rbm.tempered_step(field, after, noise)
    return log_weights.cpu().double()


def _base_log_partition(rbm: RBM) -> float:
    hidden = rbm.hidden.log_normaliser(torch.zeros_like(rbm.hidden_bias)[None])
    return float(rbm.visible.log_normaliser(rbm.base_bias[None]) + hidden)


def _log_mean_exp(values: Tensor) -> Tensor:
    return values.logsumexp(-1) - math.log(values.shape[-1])
