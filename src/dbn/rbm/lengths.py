"""The partition function of a replicated softmax RBM, for every length of document at once.

    Z(D) = Σ_h exp(D·g(h)),  g(h) = logsumexp(b + Wᵀh)

The length is an inverse temperature, so one annealing run passes through all lengths.
"""

import math

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.rbm.model import RBM

MAX_ENUMERATED_UNITS = 12
_HOTTEST = 0.1  # the first length after 0


def exact(rbm: RBM, lengths: Tensor) -> Tensor:
    """log Z for each of these lengths."""
    codes = torch.arange(2**rbm.hidden.size, device=lengths.device)
    hidden = (codes[:, None] >> torch.arange(rbm.hidden.size, device=codes.device) & 1).float()
    scores = torch.cat([_score(rbm, part) for part in hidden.split(256)])
    distinct, places = lengths.unique(return_inverse=True)
    return (distinct[:, None] * scores).logsumexp(1)[places]


def ais(rbm: RBM, lengths: Tensor, steps: int, chains: int, noise: Noise) -> Tensor:
    """Logs of unbiased estimates of Z: from D = 0, where all hidden states are equally likely."""
    ladder = _ladder(lengths, steps)
    hidden = noise.coins(rbm.weight.new_full((chains, rbm.hidden.size), 0.5))
    weights = _score(rbm, hidden).fill_(rbm.hidden.size * math.log(2) - math.log(chains))
    estimates = weights.new_zeros(len(lengths))
    for length, longer in zip(ladder, [*ladder[1:], math.inf], strict=True):
        _sweep(rbm, hidden, length, noise, backwards=False)
        scores, between = _score(rbm, hidden), (lengths >= length) & (lengths < longer)
        estimates[between] = (weights + (lengths[between, None] - length) * scores).logsumexp(1)
        weights += (longer - length) * scores
    return estimates


def reverse_ais(rbm: RBM, documents: Tensor, longest: Tensor, steps: int, noise: Noise) -> Tensor:
    """log Z at each document's length, by annealing from its hidden state down to D = 0.

    It errs towards too large a Z, where AIS errs towards too small a one.
    """
    hidden, at = rbm.sample_hidden(documents, noise), documents.sum(1).double()
    estimates = torch.full_like(at, rbm.hidden.size * math.log(2))
    for length in reversed(_ladder(longest, steps)):
        under_way = at >= length
        states = hidden[under_way]
        estimates[under_way] += (at[under_way] - length) * _score(rbm, states)
        at[under_way] = length
        hidden[under_way] = _sweep(rbm, states, length, noise, backwards=True)
    return estimates


def _ladder(lengths: Tensor, steps: int) -> list[float]:
    ends = math.log10(_HOTTEST), math.log10(max(1.0, float(lengths.max())))
    return [0.0, *torch.logspace(*ends, steps).tolist()]


def _score(rbm: RBM, hidden: Tensor) -> Tensor:
    return rbm.visible_field(hidden).double().logsumexp(1)


def _sweep(rbm: RBM, hidden: Tensor, length: float, noise: Noise, backwards: bool) -> Tensor:
    """Gibbs-sample each hidden unit in turn, in place, with the words summed out.

    A long document pins its hidden units, so chains that drew its words would hardly move.
    """
    chances, weight = rbm.visible_mean(hidden), rbm.weight.contiguous()
    factors, thresholds = (
        torch.stack([weight, -weight], 1).exp_(),
        noise.uniform(hidden.shape).logit(),
    )
    for unit in range(len(weight))[:: -1 if backwards else 1]:
        state = hidden[:, unit].long()
        ratios = (chances @ factors[unit].T).gather(1, state[:, None])
        flips = (length * ratios[:, 0].log() > thresholds[:, unit]).nonzero()[:, 0]
        if len(flips):
            chances[flips] *= factors[unit, state[flips]] / ratios[flips]
            hidden[flips, unit] = 1 - hidden[flips, unit]
    return hidden
