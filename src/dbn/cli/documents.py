"""`dbn topics` and `dbn similar`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dbn import console
from dbn.cli.models import load_belief
from dbn.data.encoding.documents import DocumentEncoder
from dbn.data.raw import RawData
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_inputs, read_source
from dbn.errors import DBNError
from dbn.models import topics
from dbn.models.belief import Belief
from dbn.project.params import PARAMS, read_params

_EXCERPT = 70


@dataclass(frozen=True)
class _Documents:
    raw: RawData
    counts: Any
    codes: Any
    words: list[str]

    def line(self, number: int) -> str:
        """Its name, and how it begins or else its commonest words, without control characters."""
        name = next((names[number] for names in self.raw.names.values()), f"row {number + 1}")
        text = self.raw.features[[number]]
        if not isinstance(text, np.ndarray):
            own = text.toarray()[0]
            text = [" ".join(self.words[n] for n in topics.top_words(own[None])[0] if own[n])]
        return _printable(f"{name}  {' '.join(text[0].split())[:_EXCERPT]}")


def list_topics(words: int, documents: int, among: Path | None, model: Path) -> None:
    belief, encoder = _load(model)
    if documents:
        found = _collection(belief, encoder, among)
        typical = topics.typical(found.codes, found.counts, documents)
    for unit, own in enumerate(belief.topics):
        print(f"{unit:>{len(str(len(belief.topics) - 1))}}  {_printable(' '.join(own[:words]))}")
        for number in typical[unit] if documents else ():
            print(f"      {found.line(number)}")


def list_similar(
    source: Path | None, text: str | None, count: int, among: Path | None, model: Path
) -> None:
    if (source is None) == (text is None):
        raise DBNError('Say what to look for: either a FILE of documents, or --text "some words".')
    belief, encoder = _load(model)
    raw = read_inputs(source, encoder) if source else RawData.of(np.array([text], object))
    queries = _coded(belief, encoder, raw)
    if not queries.counts.nnz:
        raise DBNError(
            f"{source or '--text'} has no word that the model knows. Give a longer text."
        )
    for note in raw.notes:
        console.warn(note)
    found = _collection(belief, encoder, among)
    cosines, places = topics.nearest(queries.codes, found.codes, count + 1)
    for number, pairs in enumerate(map(zip, cosines, places)):
        if len(places) > 1:
            print(queries.line(number))
        if (own := queries.counts[[number]]).nnz:
            others = [pair for pair in pairs if (found.counts[[pair[1]]] != own).nnz]
            for cosine, place in others[:count]:
                print(f"  {cosine:.2f}  {found.line(place)}")


def _load(model: Path) -> tuple[Belief, DocumentEncoder]:
    belief = load_belief(model)
    if not (isinstance(belief.encoder, DocumentEncoder) and belief.topics):
        raise DBNError(
            f"--model {model} has no topics. Give results/generate of a run on documents."
        )
    return belief, belief.encoder


def _collection(belief: Belief, encoder: DocumentEncoder, among: Path | None) -> _Documents:
    if among:
        return _coded(belief, encoder, read_inputs(among, encoder))
    data = read_params(PARAMS).data.model_dump(include=set(Source.model_fields))
    return _coded(belief, encoder, read_source(Source(**data)))


def _coded(belief: Belief, encoder: DocumentEncoder, raw: RawData) -> _Documents:
    counts, words = encoder.counts(raw.features), encoder.vocabulary.words
    return _Documents(raw, counts, topics.codes(belief.stack.layers[0], counts), words)


def _printable(text: str) -> str:
    return "".join(x if x.isprintable() or x in "\u200c\u200d" else " " for x in text)
