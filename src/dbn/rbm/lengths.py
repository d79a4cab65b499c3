"""The partition function of a replicated softmax RBM, for every length of document at once.

    Z(D) = Σ_h exp(D·g(h)),  g(h) = logsumexp(b + Wᵀh)

The length is an inverse temperature, so one annealing run passes through all lengths. Long
documents are so cold that a narrow peak of g, which no chain finds, can outweigh all other states.
"""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dbn.compute.noise import Noise
from dbn.compute.rows import in_pieces
from dbn.rbm.model import RBM

MAX_ENUMERATED_UNITS = 12
_SEARCHES, _CLIMBS, _PEAKS = 4000, 30, 20
_HOTTEST = 0.1  # the first length after 0


def exact(rbm: RBM, lengths: Tensor) -> Tensor:
    """log Z for each of these lengths."""
    codes = torch.arange(2**rbm.hidden.size, device=lengths.device)
    hidden = (codes[:, None] >> torch.arange(rbm.hidden.size, device=codes.device) & 1).float()
    return _summed(rbm, hidden, lengths)


def ais(rbm: RBM, lengths: Tensor, steps: int, chains: int, noise: Noise) -> Tensor:
    """Logs of unbiased estimates of Z: from D = 0, where all hidden states are equally likely.

    The highest peaks and their neighbours are summed exactly, and left out of the chains' part.
    """
    ladder, peaks = _ladder(lengths, steps), _around_peaks(rbm, noise)
    hidden = noise.coins(rbm.weight.new_full((chains, rbm.hidden.size), 0.5))
    weights = score(rbm, hidden).fill_(rbm.hidden.size * math.log(2) - math.log(chains))
    estimates = weights.new_zeros(len(lengths))
    for length, longer in zip(ladder, [*ladder[1:], math.inf], strict=True):
        _sweep(rbm, hidden, length, noise, backwards=False)
        scores, between = score(rbm, hidden), (lengths >= length) & (lengths < longer)
        others = weights.masked_fill((torch.cdist(hidden, peaks) < 0.5).any(1), -math.inf)
        estimates[between] = (others + (lengths[between, None] - length) * scores).logsumexp(1)
        weights += (longer - length) * scores
    return estimates.logaddexp(_summed(rbm, peaks, lengths))


def reverse_ais(rbm: RBM, documents: Tensor, longest: Tensor, steps: int, noise: Noise) -> Tensor:
    """log Z at each document's length, by annealing from its hidden state down to D = 0.

    It errs towards too large a Z, but cannot see peaks that lie away from the documents.
    """
    hidden, at = rbm.sample_hidden(documents, noise), documents.sum(1).double()
    estimates = torch.full_like(at, rbm.hidden.size * math.log(2))
    for length in reversed(_ladder(longest, steps)):
        under_way = at >= length
        states = hidden[under_way]
        estimates[under_way] += (at[under_way] - length) * score(rbm, states)
        at[under_way] = length
        hidden[under_way] = _sweep(rbm, states, length, noise, backwards=True)
    return estimates


def score(rbm: RBM, hidden: Tensor) -> Tensor:
    """g(h)."""
    return rbm.visible_field(hidden).double().logsumexp(1)


def uphill(rbm: RBM, hidden: Tensor, chances: Tensor) -> Tensor:
    """The states after a step that raises g, if there is one. `chances` are their words'.

    g is convex, so the corner that its slope points at is no lower. If that is the state itself,
    the best single flip may still gain.
    """
    corners, growth = (chances @ rbm.weight.T > 0).float(), rbm.weight.T.exp()
    ratios, units = torch.where(hidden > 0, chances @ growth.reciprocal(), chances @ growth).max(1)
    flips = one_hot(units, rbm.hidden.size) * (ratios > 1)[:, None]
    return torch.where((corners == hidden).all(1, keepdim=True), (hidden - flips).abs(), corners)


def anywhere(rbm: RBM, count: int, noise: Noise) -> Tensor:
    """Hidden states from all off to all on."""
    return noise.coins(noise.uniform((count, 1)).expand(-1, rbm.hidden.size))


def _ladder(lengths: Tensor, steps: int) -> list[float]:
    ends = math.log10(_HOTTEST), math.log10(max(1.0, float(lengths.max())))
    return [0.0, *torch.logspace(*ends, steps).tolist()]


def _summed(rbm: RBM, hidden: Tensor, lengths: Tensor) -> Tensor:
    scores = in_pieces(partial(score, rbm), hidden, rbm.visible.size)
    distinct, places = lengths.unique(return_inverse=True)
    return in_pieces(lambda x: (x * scores).logsumexp(1), distinct[:, None], len(scores))[places]


def _around_peaks(rbm: RBM, noise: Noise) -> Tensor:
    def climbed(hidden: Tensor) -> Tensor:
        for _ in range(_CLIMBS):
            hidden = uphill(rbm, hidden, rbm.visible_mean(hidden))
        return hidden

    tops = in_pieces(climbed, anywhere(rbm, _SEARCHES, noise), rbm.visible.size).unique(dim=0)
    heights = in_pieces(partial(score, rbm), tops, rbm.visible.size)
    highest = tops[heights.topk(min(_PEAKS, len(tops))).indices]
    flips = torch.eye(rbm.hidden.size + 1, rbm.hidden.size, device=tops.device)
    return (highest[:, None] - flips).abs().flatten(0, 1).unique(dim=0)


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
