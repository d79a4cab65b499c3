"""Ranking items: an autoencoder that must find some of a user's likes from the others.

Each user has a training, a validation and a test row, of the likes that a model may see. Its
target marks the likes to be found with 1, and for scoring marks those of the row itself with -1.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor
from torch.nn.functional import cross_entropy

from dbn.compute.noise import Noise
from dbn.data.dataset import DataInfo, Dataset
from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import LikesEncoder
from dbn.data.raw import RawData, chunks
from dbn.data.readers.base import Source
from dbn.data.readers.ratings import LIKED, find_columns, histories
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.finetune.network import Layer, decoder
from dbn.finetune.objective import Batch
from dbn.learners.base import Learner, Reference
from dbn.learners.problem import Problem
from dbn.learners.references import recommenders
from dbn.rbm.units.base import Layout
from dbn.settings import MAX_UNITS, DataSettings
from dbn.stack.blueprint import Blueprint
from dbn.stack.model import Stack
from dbn.tasks.base import Task

RECOMMENDED = 10  # the length of the list that nDCG and recall judge
_FEWEST_USERS = _FEWEST_ITEMS = 10
_RULED_OUT = -1e4  # not -inf, which a target of 0 would turn into NaN
_OF_ROWS = (
    "drop categorical group time decimal date_order units binarize image_size colour folds "
    "adversarial"
)


class Recommend(Task):
    metrics, format, shows_reconstructions = ("ndcg_at_10",), "ratings", False
    unused_keys = frozenset(_OF_ROWS.split())
    encoder: LikesEncoder

    @classmethod
    def check(cls, settings: DataSettings) -> None:
        if (settings.target is None) != (settings.liked is None):
            raise DBNError(
                "data: give both target, the rating column, and liked, the lowest rating that is "
                "a like; or neither, if every row is a like."
            )

    @classmethod
    def prepare(cls, raw: RawData, source: Source) -> Dataset:
        likes, columns = raw.features[raw.features["mark"] == LIKED], find_columns(source)
        liked, fewest = len(likes), source.min_likes
        for key in ("item", "user"):
            likes = likes[likes.groupby(key)[key].transform("size") >= fewest]
        items = sorted(likes["item"].unique())
        rows = histories(likes.sort_values("user"), items).features
        if (users := rows.shape[0]) < _FEWEST_USERS or not _FEWEST_ITEMS <= len(items) <= MAX_UNITS:
            raise DBNError(
                f"{source.source} has {users:,} users and {len(items):,} items with {fewest} likes "
                f"or more. A run needs {_FEWEST_USERS} of each, and at most {MAX_UNITS:,} items. "
                "Check data.user, data.item, data.liked and data.min_likes."
            )

        train, validation, test = _divide(rows, source)
        summary = [
            f"{users:,} users like {len(items):,} items: {train.nnz:,} likes for training, "
            f"{validation.nnz:,} for validation and {test.nnz:,} for the test.",
            f"Task: recommend {columns.names[1]!r} to {columns.names[0]!r}. {liked:,} of "
            f"{len(raw.labels):,} rows are likes; items, then users, with fewer than {fewest} are "
            "left out.",
        ]
        info = DataInfo(
            encoder=LikesEncoder.of(items, columns),
            target=Target(task="recommend"),
            counts=(users, users, users),
            folds=1,
            binarize="none",
            notes=summary + raw.notes,
        )
        inputs = vstack([train, train, train + validation])
        targets = vstack([train, validation - train, test - train - validation])
        return Dataset(info, inputs, targets, np.tile(np.arange(users), 3))

    def head(self, blueprint: Blueprint, stack: Stack | None, noise: Noise) -> list[Layer]:
        return decoder(blueprint, stack, noise)

    def dropout(self, data: Layout) -> tuple[float, float]:
        return 0.5, 0.0

    def corrupt(self, inputs: Tensor, targets: Tensor, dropout: float, noise: Noise) -> Batch:
        """Only the hidden likes are to be found, so copying the input earns nothing."""
        shown = noise.drop_out(inputs, dropout)
        return shown, targets.masked_fill(shown > 0, -1) if dropout else targets

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        candidates = outputs.masked_fill(targets < 0, _RULED_OUT)
        return cross_entropy(candidates, targets.clamp(min=0), reduction="none")

    def outcomes(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        ranked = predictions.masked_fill(targets < 0, -torch.inf).topk(RECOMMENDED)
        hits, likes = targets.gather(1, ranked.indices).clamp(min=0), (targets > 0).sum(1)
        discount = 1 / torch.arange(2, RECOMMENDED + 2, device=hits.device).log2()
        ideal = discount.cumsum(0)[likes.clamp(max=RECOMMENDED) - 1]
        return {"ndcg_at_10": hits @ discount / ideal, "recall_at_10": hits.sum(1) / likes}

    def references(self, problem: Problem[Any], code_size: int) -> dict[str, Learner]:
        return recommenders.references(self.encoder.width)

    def stack_references(self, stack: Stack) -> dict[str, Learner]:
        rbm = stack.layers[0]
        alone = Reference(lambda fit: fit.fitted(lambda x: rbm.visible_field(rbm.hidden_mean(x))))
        return {"first RBM alone": alone}

    def answer(self, network: Any, raw: Any, **options: float) -> dict[str, Any]:
        places = zip(*self.best_items(network, raw, RECOMMENDED), strict=True)
        return {f"item_{place}": list(items) for place, items in enumerate(places, start=1)}

    def best_items(self, network: Any, users: Any, count: int) -> Iterator[list[str]]:
        """For each user the best items not yet seen, padded with "" if too few are left."""
        for rows in chunks(users):
            scores = np.where(rows == 0, apply(network, self.encoder, rows), -np.inf)
            for row, order in zip(rows, np.argsort(-scores, kind="stable")[:, :count], strict=True):
                best = [self.encoder.items[item] for item in order if not row[item]]
                yield best + [""] * (count - len(best))

    def export(self, graph: Any, outputs: str, code: str) -> None:
        graph.output("scores", outputs, np.float32, self.encoder.width)


def _divide(likes: Any, settings: DataSettings) -> list[Any]:
    """Every user keeps a like in each part, and the test likes do not depend on the other share."""
    likes.sort_indices()
    counts = np.diff(likes.indptr)
    user = np.repeat(np.arange(len(counts)), counts)
    item = likes.indices[np.lexsort((np.random.default_rng(0).random(likes.nnz), user))]
    turn = np.arange(likes.nnz) - likes.indptr[user]
    tested = np.round(counts * settings.test).clip(1, counts - 2)
    held = tested + np.round(counts * settings.validation).clip(1, counts - 1 - tested)
    parts = turn >= held[user], (tested[user] <= turn) & (turn < held[user]), turn < tested[user]
    return [csr_array((likes.data[part], (user[part], item[part])), likes.shape) for part in parts]
