"""What a stage says of its own work. MLflow is made to match these records."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dbn.store import files

RECORD, SCORES, FINDINGS = "record.json", "test_scores.npy", "findings.npz"


class Run(BaseModel):
    """`curves` hold one value an epoch, and `by_labels` each seed's for each number of labels."""

    name: str
    params: dict[str, Any] = {}
    metrics: dict[str, float] = {}
    curves: dict[str, list[float]] = {}
    by_labels: dict[str, dict[int, list[float]]] = {}
    notes: list[str] = []
    warnings: list[str] = []
    children: list["Run"] = []


class Record(BaseModel):
    """A pure function of the stage's inputs: no times, run ids or absolute paths."""

    stage: str
    run: Run
    built_on: dict[str, str]
    content_hash: str
    data_hash: str


def read_record(folder: Path) -> Record:
    return files.read_json(folder / RECORD, Record)


def content_hash(folder: Path) -> str:
    return files.digest(sorted(set(filter(Path.is_file, folder.rglob("*"))) - {folder / RECORD}))


def record_key(folder: Path) -> str:
    """Names a result by its content, and by that of everything it was built on."""
    files.read_bytes(folder / RECORD)
    return files.digest([folder / RECORD])


def as_curves(history: list[dict[str, float]]) -> dict[str, list[float]]:
    return {name: [epoch[name] for epoch in history] for name in history[0]}
