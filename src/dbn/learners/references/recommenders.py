"""Popularity, item neighbours and EASE."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, vstack

from dbn.learners.base import Fit, Fitted, Learner, Reference

MOST_ITEMS_FOR_EASE = 10_000
_NEIGHBOURS = (25, 100, 400)
_EASE_PENALTIES = (10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0, 10_000.0)
_BLOCK_CELLS = 4_000_000


def references(items: int) -> dict[str, Learner]:
    fitters = {"popularity": popularity, "item neighbours": item_neighbours}
    fitters |= {"EASE": ease} if items <= MOST_ITEMS_FOR_EASE else {}
    return {name: Reference(fitter) for name, fitter in fitters.items()}


def popularity(fit: Fit) -> Fitted:
    likes = torch.from_numpy(_likes(fit).sum(0))
    return fit.fitted(lambda rows: likes.expand(len(rows), -1))


def item_neighbours(fit: Fit) -> Fitted:
    """Each liked item votes for the items most similar to it, by the cosine of their users."""
    likes = _likes(fit)
    unit = csr_array(likes / np.sqrt(likes.sum(0).clip(min=1)))

    def most_similar(count: int) -> Iterator[Any]:
        items = unit.shape[1]
        for block in np.array_split(np.arange(items), 1 + items * items // _BLOCK_CELLS):
            cosines = torch.from_numpy((unit[:, block].T @ unit).toarray())
            cosines[range(len(block)), block] = 0
            nearest = cosines.topk(min(count, items))
            yield csr_array(cosines.zero_().scatter_(1, nearest.indices, nearest.values).numpy())

    def fitted(count: int) -> Fitted:
        votes = vstack(list(most_similar(count)))
        return fit.fitted(
            lambda rows: torch.from_numpy((csr_array(rows.numpy()) @ votes).toarray())
        )

    return fit.best_before_worse(map(fitted, _NEIGHBOURS))


def ease(fit: Fit) -> Fitted:
    """Ridge regression of each item on all the others, in closed form (Steck, 2019)."""
    likes = _likes(fit)
    together = torch.from_numpy((likes.T @ likes).toarray())

    def fitted(penalty: float) -> Fitted:
        precision = together.diagonal_scatter(together.diagonal() + penalty).inverse()
        weights = precision.div_(-precision.diagonal()).fill_diagonal_(0)
        return fit.fitted(lambda rows: rows @ weights)

    return fit.best_before_worse(map(fitted, _EASE_PENALTIES))


def _likes(fit: Fit) -> Any:
    return fit.train.inputs.table[fit.train.inputs.index]
