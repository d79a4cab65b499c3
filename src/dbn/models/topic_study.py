"""The first layer's topics and codes, beside those of scikit-learn's models of the same size."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sklearn.manifold import TSNE

from dbn.compute.rows import Rows
from dbn.data.counts import MOST_DOCUMENTS, counts_of
from dbn.learners.problem import Problem
from dbn.learners.references import documents
from dbn.learners.references.documents import TopicModel
from dbn.models import topics
from dbn.rbm.model import RBM

STUDY, OURS = "topics.json", "replicated softmax"
RECALLS = np.geomspace(0.002, 1, 24)
_JUDGED_WORDS = _RETRIEVED = 10
_MOST_QUERIES, _QUERIES_FOR_CURVES, _MAPPED = 10_000, 500, 1000


class Topics(BaseModel):
    """Each topic's NPMI in held-out documents, and the share of distinct words among all."""

    coherence: list[float]
    diversity: float


class Retrieval(BaseModel):
    """Each query's number of hits among its first 10, and the mean precision at `RECALLS`."""

    hits: list[int]
    curve: list[float]


class Study(BaseModel):
    """A topic's words are chosen by its typical documents, and again by the model's weights."""

    sizes: dict[str, int]
    by_documents: dict[str, Topics]
    by_weights: dict[str, Topics]
    retrieval: dict[str, Retrieval]
    points: list[tuple[float, float]]
    classes: list[int]


def study(rbm: RBM, problem: Problem[Any]) -> Study:
    known, held_out = _parts(problem)
    counts, queries = counts_of(known), counts_of(held_out)
    size = min(rbm.hidden.size, documents.MOST_TOPICS)
    models = {OURS: TopicModel(partial(topics.codes, rbm), rbm.weight.numpy())}
    models |= {"LDA": documents.lda(counts, size), "NMF": documents.nmf(counts, size)}
    models |= {"LSA": documents.lsa(counts, size), "TF-IDF": documents.tfidf(counts)}
    codes = {name: (x.code(queries), x.code(counts)) for name, x in models.items()}
    named = {name: x.words for name, x in models.items() if x.words is not None}
    asked, offered = (_classes(problem, rows) for rows in (held_out, known))
    mine, theirs = np.isin(asked, offered) & (asked >= 0), offered >= 0

    def judged(words: NDArray[np.intp]) -> Topics:
        values = topics.coherence(words := words[:, :_JUDGED_WORDS], queries)
        return Topics(coherence=values.tolist(), diversity=len(np.unique(words)) / words.size)

    shown = np.random.default_rng(0).permutation(len(asked))[:_MAPPED]
    return Study(
        sizes={name: both[0].shape[1] for name, both in codes.items()},
        by_documents={x: judged(topics.telling_words(codes[x][1], counts)) for x in named},
        by_weights={name: judged(topics.top_words(words)) for name, words in named.items()},
        retrieval={
            name: _retrieval(new[mine], old[theirs], asked[mine], offered[theirs])
            for name, (new, old) in codes.items()
            if mine.any()
        },
        points=_map(codes[OURS][0][shown]).round(2).tolist(),
        classes=asked[shown].tolist(),
    )


def _parts(problem: Problem[Any]) -> tuple[Rows, Rows]:
    """Under cross-validation pretraining has seen all documents, so every fifth stands in."""
    rows, info = Rows.of(problem.dataset.rows), problem.dataset.info
    known, held_out = rows.subset(info.train), rows.subset(info.test)
    if not info.holds_out_rows:
        fifth = problem.dataset.groups % 5 == 0
        known, held_out = rows.subset(np.flatnonzero(~fifth)), rows.subset(np.flatnonzero(fifth))
    return known.spread(MOST_DOCUMENTS), held_out.spread(_MOST_QUERIES)


def _classes(problem: Problem[Any], rows: Rows) -> NDArray[np.intp]:
    """-1 where there is none."""
    if not problem.dataset.info.target.classes:
        return np.full(len(rows), -1)
    return np.nan_to_num(problem.dataset.targets[rows.index, 0], nan=-1).astype(np.intp)


def _retrieval(queries: Any, codes: Any, asked: Any, offered: Any) -> Retrieval:
    first = topics.nearest(queries, codes, _RETRIEVED)[1]
    hits = offered[first] == asked[:, None]
    some, curves = np.random.default_rng(0).permutation(len(asked))[:_QUERIES_FOR_CURVES], []
    rankings = topics.nearest(queries[some], codes, len(offered))[1]
    for wanted, ranking in zip(asked[some], rankings, strict=True):
        ranks = np.flatnonzero(offered[ranking] == wanted) + 1
        found = np.ceil(RECALLS * len(ranks)).astype(int)
        curves.append(found / ranks[found - 1])
    return Retrieval(hits=hits.sum(1).tolist(), curve=np.mean(curves, 0).tolist())


def _map(codes: Any) -> Any:
    if min(codes.shape) < 3 or not np.ptp(codes, axis=0).any():
        return codes[:, [0, -1]].astype(float)
    layout = TSNE(perplexity=min(30, len(codes) / 4), metric="cosine", max_iter=500, random_state=0)
    return layout.fit_transform(codes).astype(float)
