"""Read the source, split it, fit the encoder on the training rows and encode every row."""

from pathlib import Path

import numpy as np

from dbn.data.raw import chunks
from dbn.data.readers.source import last_changes
from dbn.errors import DBNError
from dbn.pictures import rows_picture
from dbn.project.plan import PreparePlan
from dbn.project.stage import Stage
from dbn.store.datasets import load_table, save_dataset
from dbn.store.records import Run
from dbn.tasks.base import prepare_source


def run(stage: Stage, plan: PreparePlan) -> Run:
    source = Path(plan.data.source)
    before = last_changes(source)
    save_dataset(stage.out, data := prepare_source(plan.data))
    info = data.info
    if last_changes(source) != before:  # DVC would take the old rows for the new file's
        raise DBNError(f"{source} changed while it was being read. Run `dvc repro` again.")

    summary = "\n".join(info.notes)
    print(summary)
    (stage.out / "summary.txt").write_text(summary + "\n", encoding="utf-8")
    spread = np.arange(0, info.counts[0], max(1, info.counts[0] // 64))[:64]
    examples = next(chunks(load_table(stage.out), spread))
    rows_picture(examples, info.encoder, 16).save(stage.out / "examples.png")
    counts = zip(("train_rows", "validation_rows", "test_rows"), info.counts, strict=True)
    resolved = {"source": source.name, "task": info.target.task, "folds": info.folds}
    return Run(
        name="prepare",
        params=plan.data.model_dump() | resolved,
        metrics={**dict(counts), "visible_units": info.encoder.width},
    )
