"""Commands that put a stored model to work."""

from pathlib import Path
from typing import Any

import numpy as np

from dbn import console
from dbn.cli import output
from dbn.cli.output import TABLE_SUFFIXES, require_writable
from dbn.data.encoding.encoder import ArrayEncoder, LikesEncoder, TableEncoder
from dbn.data.raw import RawData, chunks
from dbn.data.readers.source import read_inputs
from dbn.data.tables import gaps
from dbn.data.tables.decimals import with_decimal_points
from dbn.errors import DBNError
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.pictures import rows_picture
from dbn.project import freshness
from dbn.project.graph import output_of
from dbn.store import files
from dbn.store.descriptions import DESCRIPTION, Kind


def predict(source: Path, out: Path, model: Path) -> None:
    require_writable(out, TABLE_SUFFIXES, source)
    predictor = load_predictor(model)
    raw = _read(source, predictor.encoder)
    output.write_table(out, raw.names | predictor.answer(raw.features))


def embed(source: Path, out: Path, layer: str | None, model: Path) -> None:
    require_writable(out, (*TABLE_SUFFIXES, ".npy"), source)
    loaded = _load(model)
    names = loaded.layer_names
    if (layer := layer or names[-1]) not in names:
        raise DBNError(f"--layer: {model} has no layer {layer!r}. Choose from {', '.join(names)}.")
    raw = _read(source, loaded.encoder)
    depth = names.index(layer) + 1
    if out.suffix.lower() == ".npy":
        pieces = (loaded.embed(piece, depth) for piece in chunks(raw.features, width=1000))
        output.write_pieces(out, len(raw.labels), pieces)
    else:
        output.write_table(out, raw.names | _numbered(layer, loaded.embed(raw.features, depth)))


def score(source: Path, out: Path, model: Path) -> None:
    require_writable(out, TABLE_SUFFIXES, source)
    belief = _belief(model)
    raw = _read(source, belief.encoder)
    output.write_table(out, raw.names | belief.score(raw.features))


def impute(source: Path, out: Path, model: Path, seed: int) -> None:
    belief = _belief(model)
    encoder = belief.encoder
    if isinstance(encoder, LikesEncoder):
        raise DBNError(f"{model} is a model of likes, which have no gaps. Use `dbn recommend`.")
    require_writable(
        out, TABLE_SUFFIXES if isinstance(encoder, TableEncoder) else (".npy",), source
    )
    given = _read(source, encoder, as_written=True).features
    if isinstance(encoder, ArrayEncoder):
        filled = encoder.decode(belief.impute(given, seed)).reshape(given.shape).astype(given.dtype)
        output.write_array(out, np.where(np.isnan(given), filled, given))
        return
    numbers = encoder.number_names
    guesses = encoder.decode(belief.impute(with_decimal_points(given, numbers), seed))
    table, has_commas = gaps.filled(given, guesses, numbers)
    output.write_table(out, table, exact=True, separator=";" if has_commas else ",")


def sample(
    out: Path | None, count: int, label: str | None, steps: int, model: Path, seed: int
) -> None:
    belief = _belief(model)
    encoder = belief.encoder
    suffixes: tuple[str, ...] = (".png", ".npy") if encoder.image_shape else TABLE_SUFFIXES
    suffixes += (".npy",) if isinstance(encoder, ArrayEncoder) and not encoder.image_shape else ()
    out = out or Path(f"samples{suffixes[0]}")
    require_writable(out, suffixes)
    samples = belief.sample(count, steps, seed, label).numpy()
    if out.suffix.lower() == ".png":
        output.write_image(out, rows_picture(samples, encoder, 16))
    elif isinstance(encoder, TableEncoder):
        output.write_table(out, encoder.decode(samples))
    elif out.suffix.lower() == ".npy":
        output.write_array(out, encoder.decode(samples))
    elif isinstance(encoder, LikesEncoder):
        user, item = samples.nonzero()
        output.write_table(out, {"user": user, "item": np.array(encoder.items)[item]})
    else:
        output.write_table(out, _numbered("column", encoder.decode(samples)))


def export(out: Path, model: Path) -> None:
    from dbn.models.onnx import to_onnx

    require_writable(out, (".onnx",))
    output.write(out, to_onnx(load_predictor(model)), "the model")


def _load(model: Path) -> Predictor | Belief:
    if stage := freshness.stage_of(model):
        freshness.require_locked([output_of(stage)])
        if model.exists() and (reason := freshness.outdated(stage)):
            console.warn(f"{model} is out of date: {reason}")
    kind = files.read_json(model / DESCRIPTION, Kind).kind
    return Predictor.load(model) if kind == "predictor" else Belief.load(model)


def load_predictor(model: Path) -> Predictor:
    if not isinstance(loaded := _load(model), Predictor):
        raise DBNError(f"--model {model} is not fine-tuned. Give one like results/pretrained.")
    return loaded


def _belief(model: Path) -> Belief:
    if not isinstance(loaded := _load(model), Belief):
        raise DBNError(f"--model {model} is not generative. Give one like results/generate.")
    return loaded


def _read(source: Path, encoder: ArrayEncoder | TableEncoder, as_written: bool = False) -> RawData:
    raw = read_inputs(source, encoder, as_written)
    for note in raw.notes:
        console.warn(note)
    return raw


def _numbered(prefix: str, values: Any) -> dict[str, Any]:
    return {f"{prefix}_{number}": column for number, column in enumerate(values.T)}
