"""Stored documents as sparse counts of their words."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from dbn.compute.rows import Rows

MOST_DOCUMENTS = 20_000


def counts_of(rows: Rows) -> Any:
    """Of a sample, if there are more than MOST_DOCUMENTS."""
    return csr_array(rows.table[rows.spread(MOST_DOCUMENTS).index])


def log_shares(rows: Rows) -> Tensor:
    """The unigram model: each word's share of all words, with one more of each."""
    chosen = np.bincount(rows.index, minlength=rows.table.shape[0]).astype(np.float32)
    totals = (chosen @ rows.table).astype(float) + 1
    return torch.from_numpy(np.log(totals / totals.sum())).float()
