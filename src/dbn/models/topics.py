"""The first layer over documents as a topic model: codes, each unit's words, and neighbours."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn.preprocessing import normalize

from dbn.rbm.model import RBM

TOP_WORDS = 20
_TYPICAL_SHARE, _FEWEST_TYPICAL = 0.015, 20
_CANDIDATES, _ROUNDS = 3, 3
_LENGTH_BONUS = 0.25  # a few words can point anywhere
_CELLS = 20_000_000


def codes(rbm: RBM, counts: Any) -> NDArray[np.float32]:
    """Each unit's field a word, less that of the average word.

    The hidden means say less of a long document, for which they are all but 0 or 1.
    """
    weight, lengths = rbm.weight.numpy(), _lengths(counts)
    usual = weight @ rbm.visible.mean(rbm.base_bias).numpy()
    return np.asarray((counts @ weight.T - lengths * usual) / lengths.clip(min=1), np.float32)


def typical(codes: Any, counts: Any, number: int) -> NDArray[np.intp]:
    """(topics, number): of the documents that point along each unit, the main cluster, best first.

    A unit often serves several subjects, whose words would be mixed otherwise.
    """
    directions = normalize((codes - codes.mean(0)) / codes.std(0).clip(min=1e-9))
    evidence = directions * _lengths(counts) ** _LENGTH_BONUS
    clusters, size = [], max(number, _cluster_size(len(codes)))
    for candidates in np.argsort(-evidence.T, kind="stable")[:, : _CANDIDATES * size]:
        members = candidates
        for _ in range(_ROUNDS):
            closeness = directions[candidates] @ directions[members[:size]].mean(0)
            members = candidates[np.argsort(-closeness, kind="stable")]
        clusters.append(members[:number])
    return np.array(clusters)


def telling_words(codes: Any, counts: Any) -> NDArray[np.intp]:
    """(topics, TOP_WORDS): those that set a topic's typical documents apart from all the others.

    A unit's largest weights would not do: units multiply, so a weight also corrects other units.
    """
    present, number = csr_array(counts > 0, dtype=np.float32), _cluster_size(len(codes))
    shares = np.stack([present[own].mean(0) for own in typical(codes, counts, number)])
    return top_words(shares * np.log((shares + 1e-9) / (present.mean(0) + 1e-9)))


def top_words(scores: Any) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")[:, :TOP_WORDS]


def coherence(words: NDArray[np.intp], counts: Any) -> NDArray[np.float64]:
    """Each topic's mean NPMI over its pairs of words, by the documents that they share.

    1 is always together, 0 is as by chance, and -1 is never.
    """
    present, values = csr_array(counts > 0, dtype=np.float64).tocsc(), []
    for own in words:
        joint = (present[:, own].T @ present[:, own]).toarray() / counts.shape[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(np.outer(joint.diagonal(), joint.diagonal())) / np.log(joint) - 1
        npmi = np.select([joint == 0, joint == 1], [-1, 1], npmi)
        values.append(npmi[np.triu_indices(len(own), min(1, len(own) - 1))].mean())
    return np.array(values)


def nearest(queries: Any, codes: Any, count: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """For each query, the cosines and the places of the closest codes, (queries, count)."""
    queries, codes, found = normalize(queries), normalize(codes).T, []
    for start in range(0, queries.shape[0], size := max(1, _CELLS // codes.shape[1])):
        cosines = queries[start : start + size] @ codes
        cosines = torch.from_numpy(cosines.toarray() if issparse(cosines) else cosines)
        found.append(cosines.topk(min(count, codes.shape[1])))
    cosines, places = (torch.cat(part).numpy() for part in zip(*found, strict=True))
    return cosines, places


def _cluster_size(documents: int) -> int:
    return max(round(_TYPICAL_SHARE * documents), min(_FEWEST_TYPICAL, documents // 4 + 1))


def _lengths(counts: Any) -> NDArray[np.float32]:
    return np.asarray(counts.sum(1)).reshape(-1, 1)
