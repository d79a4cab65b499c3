"""scikit-learn's models of documents. Counts stay sparse in all of them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch
from scipy.sparse import csr_array
from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from torch import Tensor

from dbn.compute.rows import Rows
from dbn.data.counts import MOST_DOCUMENTS, counts_of, log_shares
from dbn.learners.base import Fit, Fitted, Learner, Reference
from dbn.learners.references import supervised
from dbn.learners.references.tfidf import TfidfLinear

MOST_TOPICS = 100
_LDA_DOCUMENTS_SEEN = 150_000  # over all its passes
_PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True)
class TopicModel:
    """`code` takes sparse counts. `words` is (topics, words), if the model has topics."""

    code: Callable[[Any], Any]
    words: Any = None


def tfidf(counts: Any) -> TopicModel:
    return TopicModel(TfidfTransformer(sublinear_tf=True).fit(counts).transform)


def lsa(counts: Any, size: int) -> TopicModel:
    reduce = TruncatedSVD(max(1, min(size, min(counts.shape) - 1)), random_state=0)
    steps = make_pipeline(TfidfTransformer(sublinear_tf=True), reduce, Normalizer())
    return TopicModel(steps.fit(counts).transform)


def nmf(counts: Any, size: int) -> TopicModel:
    factors = NMF(min(size, *counts.shape), init="nndsvda", max_iter=100, random_state=0)
    steps = make_pipeline(TfidfTransformer(sublinear_tf=True), factors)
    _quietly(steps.fit, counts)
    return TopicModel(partial(_quietly, steps.transform), factors.components_)


def lda(counts: Any, size: int) -> TopicModel:
    passes = min(20, _LDA_DOCUMENTS_SEEN // counts.shape[0])
    model = LatentDirichletAllocation(size, max_iter=passes, random_state=0).fit(counts)
    return TopicModel(model.transform, model.components_ / model.components_.sum(1, keepdims=True))


def supervised_references(pool: Rows) -> dict[str, Learner]:
    """Like the stack, their features are fitted on all training documents, labelled or not."""
    reduced = cache(lambda: lsa(counts_of(pool), MOST_TOPICS))

    def on_tfidf(fit: Fit) -> Fitted:
        weighing = TfidfTransformer(sublinear_tf=True).fit(counts_of(pool))
        idf = torch.tensor(weighing.idf_).float()
        scale = len(idf) ** 0.5  # on inputs as small as these, the solver would stop too soon

        def as_network(weight: Tensor, bias: Tensor) -> Any:
            return TfidfLinear(len(idf), len(bias)).holding(idf, scale * weight, bias)

        inputs = scale * weighing.transform(counts_of(fit.train.inputs))
        targets = fit.train.targets.spread(MOST_DOCUMENTS).take()
        penalties = [penalty * scale**2 for penalty in _PENALTIES]
        return supervised.penalised(fit, inputs, targets, penalties, as_network)

    def on_lsa(fit: Fit) -> Fitted:
        return supervised.on_features(
            supervised.linear, lambda rows: torch.from_numpy(reduced().code(_sparse(rows))), fit
        )

    return {
        "constant guess": Reference(supervised.constant, "constant"),
        "TF-IDF, linear model": Reference(on_tfidf, "linear"),
        "LSA, linear model": Reference(on_lsa),
    }


def completion_references(size: int) -> dict[str, Learner]:
    """Each gives the log-probabilities of a document's further words."""

    def unigram(fit: Fit) -> Fitted:
        logs = log_shares(fit.pool)
        return fit.fitted(lambda rows: logs.expand(len(rows), -1))

    def by_lda(fit: Fit) -> Fitted:
        model = lda(counts_of(fit.pool), size)
        return fit.fitted(lambda x: torch.from_numpy(model.code(_sparse(x)) @ model.words).log())

    return {"unigram": Reference(unigram), f"LDA, {size} topics": Reference(by_lda)}


def _sparse(rows: Tensor) -> Any:
    return csr_array(rows.float().numpy())


def _quietly(method: Callable[[Any], Any], counts: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return method(counts)
