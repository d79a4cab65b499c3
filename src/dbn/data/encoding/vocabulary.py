"""From texts to counts of words, by scikit-learn's vectoriser."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from dbn.errors import DBNError
from dbn.settings import DataSettings

UNSPACED = "For a language without spaces, set data.characters: 2."


class Vocabulary(BaseModel):
    """With `characters`, the words are all runs of that many characters."""

    words: list[str]
    characters: int | None = None

    @classmethod
    def fit(cls, texts: Sequence[str], settings: DataSettings) -> Self:
        listed = settings.stop_words
        stop_words = (
            {"english": listed, "none": None}[listed]
            if isinstance(listed, str)
            else [*map(_folded, listed)]
        )
        vectoriser = _vectoriser(settings.characters).set_params(
            max_features=settings.vocabulary,
            min_df=settings.min_documents,
            stop_words=None if settings.characters else stop_words,
        )
        try:
            words = vectoriser.fit(texts).get_feature_names_out().tolist()
        except ValueError as error:
            raise DBNError(
                f"{settings.source}: no word but stop words is in {settings.min_documents} or more "
                f"training documents. Lower data.min_documents, or add documents. {UNSPACED}"
            ) from error
        return cls(words=words, characters=settings.characters)

    def count(self, texts: Sequence[str]) -> Any:
        """(texts, words), sparse."""
        return _vectoriser(self.characters).set_params(vocabulary=self.words).transform(texts)


def _vectoriser(characters: int | None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    if characters:
        runs = {"analyzer": "char_wb", "ngram_range": (characters, characters)}
        return CountVectorizer(preprocessor=_folded, dtype=np.float32, **runs)
    return CountVectorizer(preprocessor=_folded, dtype=np.float32, token_pattern=_word())


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


@cache
def _word() -> str:
    """A letter, then letters, digits or marks. To `\\w`, a Hindi vowel would end a word."""
    marks = (chr(code) for code in range(0x10000) if unicodedata.category(chr(code))[0] == "M")
    return rf"[^\W\d_](?:[^\W_]|[{''.join(marks)}\u200c\u200d])+"
