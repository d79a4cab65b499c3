"""How `prepare` understood the data, in words."""

from collections import Counter

from dbn.data.encoding.encoder import ArrayEncoder, TableEncoder
from dbn.data.raw import PART_NAMES, UNLABELLED, RawData
from dbn.data.target import FEWEST_ROWS_OF_A_CLASS, Target


def describe(
    raw: RawData,
    target: Target,
    encoder: ArrayEncoder | TableEncoder,
    counts: list[int],
    folds: int,
) -> list[str]:
    labels = raw.labels[raw.labels != UNLABELLED]
    if folds > 1:
        split = f"{folds}-fold cross-validation; pretraining sees every row's features"
    else:
        split = ", ".join(f"{n:,} {name}" for n, name in zip(counts, PART_NAMES, strict=True))
    units: Counter[str] = Counter()
    for kind, size in encoder.layout:
        units[kind] += size
    visible = ", ".join(f"{size:,} {kind}" for kind, size in units.items())
    shape = (
        f" from {' x '.join(map(str, encoder.image_shape))} images" if encoder.image_shape else ""
    )
    sizes = Counter(labels if target.task == "classify" else ())
    task = f"Task: {target.task}"
    if target.task == "classify":
        listed = ", ".join(f"{name} ({sizes[name]:,})" for name in target.classes[:30])
        task += f" {target.name!r} into {len(target.classes)} classes: {listed}"
        task += ", …" if len(target.classes) > 30 else ""
        task += ". They are imbalanced, so each counts equally" if target.balanced else ""
    elif target.task == "regress":
        task += f" {target.name!r} (mean {target.mean:.4g}, standard deviation {target.scale:.4g})"
    elif not len(labels):
        task += ", which needs no labels. To predict a column, set data.target"
    rare = sorted(name for name, size in sizes.items() if size < FEWEST_ROWS_OF_A_CLASS)
    doubts = [
        f"Warning: {len(rare)} class(es) have too few rows to learn, such as {name!r}."
        for name in rare[:1]
    ]
    return [
        f"{len(raw.labels):,} rows, {len(labels):,} labelled: {split}.",
        f"Visible units: {visible}{shape}.",
        f"{task}.",
        *doubts,
    ]
