"""Preparing ratings: who likes what, with some of each user's likes held out."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from dbn.data.dataset import DataInfo, Dataset
from dbn.data.encoding.encoder import LikesEncoder
from dbn.data.readers.base import Source
from dbn.data.readers.ratings import LIKED, find_columns, histories
from dbn.data.readers.source import read_source
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.settings import MAX_UNITS, DataSettings

_FEWEST_USERS = _FEWEST_ITEMS = 10


def prepare_likes(settings: DataSettings) -> Dataset:
    """Each user has a training, a validation and a test row.

    A row holds the likes that a model may see. Its target marks the likes to be found with 1, and
    for scoring marks those of the row itself with -1.
    """
    path = Path(settings.source)
    raw = read_source(Source.model_validate(settings.model_dump() | {"format": "ratings"}))
    marked, notes, columns = raw.features, raw.notes, find_columns(settings)
    likes = marked[marked["mark"] == LIKED]
    liked = len(likes)
    for key in ("item", "user"):
        likes = likes[likes.groupby(key)[key].transform("size") >= settings.min_likes]
    items = sorted(likes["item"].unique())
    rows = histories(likes.sort_values("user"), items).features
    users = rows.shape[0]
    if users < _FEWEST_USERS or not _FEWEST_ITEMS <= len(items) <= MAX_UNITS:
        raise DBNError(
            f"{path} has {users:,} users and {len(items):,} items with {settings.min_likes} likes "
            f"or more. A run needs {_FEWEST_USERS} of each, and at most {MAX_UNITS:,} items. Check "
            "data.user, data.item, data.liked and data.min_likes."
        )

    train, validation, test = _divide(rows, settings)
    summary = [
        f"{users:,} users like {len(items):,} items: {train.nnz:,} likes for training, "
        f"{validation.nnz:,} for validation and {test.nnz:,} for the test.",
        f"Task: recommend {columns.names[1]!r} to {columns.names[0]!r}. {liked:,} of "
        f"{len(marked):,} rows are likes; items, then users, with fewer than {settings.min_likes} "
        "are left out.",
    ]
    info = DataInfo(
        encoder=LikesEncoder.of(items, columns),
        target=Target(task="recommend"),
        counts=(users, users, users),
        folds=1,
        binarize="none",
        notes=summary + notes,
    )
    inputs = vstack([train, train, train + validation])
    targets = vstack([train, validation - train, test - train - validation])
    return Dataset(info, inputs, targets, np.tile(np.arange(users), 3))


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
