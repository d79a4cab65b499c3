"""Commands that put a stored model to work."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dbn import console
from dbn.cli import output
from dbn.cli.models import find_folder, load_belief, load_model, load_predictor, locate
from dbn.cli.output import TABLE_SUFFIXES, require_writable
from dbn.cli.workflows import own_model
from dbn.compute.devices import choose_device
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.encoder import LikesEncoder, TableEncoder
from dbn.data.raw import RawData, chunks, is_table
from dbn.data.readers.source import read_inputs
from dbn.data.tables import gaps
from dbn.data.tables.decimals import with_decimal_points
from dbn.errors import DBNError
from dbn.pictures import rows_picture
from dbn.project.workflows import part


def predict(
    source: Path,
    out: Path,
    model: Path,
    keep: list[str],
    rank: bool,
    gpu: bool,
    **options: float | None,
) -> None:
    require_writable(out, TABLE_SUFFIXES, source)
    predictor = load_predictor(model)
    raw, order = _read(source, predictor.encoder), predictor.task.ranked_by
    if rank and order is None:
        raise DBNError("--rank: this model's answers have nothing to sort by. Leave it out.")
    answer = predictor.answer(
        raw.features, choose_device("cuda" if gpu else "cpu", 1, 1), **options
    )
    table = pd.DataFrame(_labelled(answer, raw, keep, source, predictor.encoder))
    output.write_table(
        out, table.sort_values(order, ascending=False, kind="stable") if rank else table
    )


def embed(source: Path, out: Path, layer: str | None, model: Path) -> None:
    require_writable(out, (*TABLE_SUFFIXES, ".npy"), source)
    loaded = load_model(model)
    if not (names := loaded.layer_names):
        raise DBNError(f"--model {model} has no layers to embed by. Give an arm or a stack.")
    if (layer := layer or names[-1]) not in names:
        raise DBNError(f"--layer: {model} has no layer {layer!r}. Choose from {', '.join(names)}.")
    raw = _read(source, loaded.encoder)
    depth = names.index(layer) + 1
    if out.suffix.lower() == ".npy":
        pieces = (loaded.embed(piece, depth) for piece in chunks(raw.features, width=1000))
        output.write_pieces(out, len(raw.labels), pieces)
    else:
        output.write_table(out, raw.names | _numbered(layer, loaded.embed(raw.features, depth)))


def score(source: Path, out: Path, model: Path, keep: list[str]) -> None:
    require_writable(out, TABLE_SUFFIXES, source)
    belief = load_belief(model)
    raw = _read(source, belief.encoder)
    if belief.density_encoder.has_steps:
        console.warn(
            f"{model} has its numbers in steps, so it misses those beyond the training range. "
            "Use results/generate, of a run without `generate: false`."
        )
    output.write_table(
        out, _labelled(belief.score(raw.features), raw, keep, source, belief.encoder)
    )


def impute(source: Path, out: Path, model: Path, seed: int) -> None:
    belief = load_belief(model)
    encoder = belief.density_encoder
    if isinstance(encoder, LikesEncoder):
        raise DBNError(f"{model} is a model of likes, which have no gaps. Use `dbn recommend`.")
    if isinstance(encoder, ArrayEncoder) and encoder.contrast:
        raise DBNError(f"{model} sees no brightness to fill in. Train it without local_contrast.")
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
    if own := own_model(find_folder(model)):
        part(own[0], "sampling:sample")(out, count, label, steps, locate(own[1]), seed)
        return
    belief = load_belief(model)
    encoder = belief.density_encoder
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


def _read(source: Path, encoder: ArrayEncoder | TableEncoder, as_written: bool = False) -> RawData:
    raw = read_inputs(source, encoder, as_written)
    for note in raw.notes:
        console.warn(note)
    return raw


def _labelled(
    answer: dict[str, Any], raw: RawData, keep: list[str], source: Path, encoder: Any
) -> Any:
    """The answer after what names its rows: their files or users, or the columns to keep."""
    if not keep:
        return raw.names | answer
    if not is_table(table := read_inputs(source, encoder, as_written=True).features):
        raise DBNError(f"--keep copies columns of a table, which {source} is not. Remove it.")
    for name in keep:
        if name not in table.columns or name in answer:
            others = ", ".join(repr(x) for x in table.columns[:30] if x not in answer)
            raise DBNError(
                f"--keep: cannot copy a column {name!r} of {source}. Choose from {others}."
            )
    return {name: table[name].reset_index(drop=True) for name in keep} | answer


def _numbered(prefix: str, values: Any) -> dict[str, Any]:
    return {f"{prefix}_{number}": column for number, column in enumerate(values.T)}
