"""The encoder of documents."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data import raw
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.scaler import Scaler
from dbn.data.encoding.vocabulary import Vocabulary
from dbn.settings import Auto


class TextSource(BaseModel):
    """How documents were read: from files, from a table's `column`, or as LIBSVM counts."""

    column: str | None = None
    header: bool | Auto = "auto"
    separator: str = "auto"
    encoding: str = "utf-8"
    sheet: str | int | None = None
    txt_is_table: bool = False  # otherwise such a file is one document
    first_index: int | None = None


class DocumentEncoder(ArrayEncoder):
    """For texts, (n,), and for counts of the vocabulary's words, (n, words). It scales nothing."""

    kind: Literal["documents"] = "documents"  # type: ignore[assignment]
    scaler: Scaler = Scaler(units="bernoulli", offset=[], scale=[], fill=[], range=(0, 1))
    vocabulary: Vocabulary
    origin: TextSource

    @property
    def layout(self) -> list[tuple[str, int]]:
        return [("replicated_softmax", self.width)]

    @property
    def takes(self) -> str:
        return f"text files, or a table or JSON Lines with a column {self.names[0]!r}"

    @property
    def names(self) -> list[str]:
        return [self.origin.column or "text"]

    def blank(self) -> Any:
        return pd.DataFrame({self.names[0]: [""]})

    def counts(self, rows: Any) -> Any:
        """Sparse."""
        if hasattr(rows, "toarray"):
            return rows
        texts = rows[self.names[0]] if raw.is_table(rows) else rows[:]
        return self.vocabulary.count(["" if pd.isna(text) else str(text) for text in texts])

    def encode(self, rows: Any) -> NDArray[np.float32]:
        is_counted = len(rows.shape) == 2 and not raw.is_table(rows)
        return np.asarray(
            self._checked(rows) if is_counted else self.counts(rows).toarray(), np.float32
        )

    def doubts(self, rows: Any) -> list[str]:
        empty = np.flatnonzero(np.ravel(self.counts(rows).sum(1)) == 0)
        return [
            f"{len(empty):,} document(s) are empty or have no word of the vocabulary, such as "
            f"number {first + 1:,}. They all get the same answer."
            for first in empty[:1]
        ]
