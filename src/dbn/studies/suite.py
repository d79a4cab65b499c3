"""A project for each table in a folder, all with the same params."""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from dbn.data.raw import UNLABELLED, RawData
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_source
from dbn.data.readers.tables import Tables
from dbn.errors import DBNError
from dbn.project import scaffold
from dbn.project.graph import COMPARISON
from dbn.project.params import PARAMS, read_params
from dbn.project.yaml_files import load_yaml
from dbn.report.comparison import Comparison
from dbn.report.standings import Entry
from dbn.settings import DENOISING, RIVALS, Labels
from dbn.store import files
from dbn.studies.workbench import reproduce
from dbn.tasks.base import could_be_amounts
from dbn.tasks.regress import could_be_classes


def tables_in(folder: Path) -> dict[str, Path]:
    """By name. Text files are left out, as those beside tables are mostly notes."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        hidden = path.name.startswith((".", "~$"))
        if path.is_file() and not hidden and path.suffix != ".txt" and Tables().recognises(path):
            name = Path(path.name.removesuffix(".gz")).stem
            if found.setdefault(name, path) != path:
                raise DBNError(f"{found[name]} and {path} have the same name. Rename one.")
    if not found:
        raise DBNError(f"{folder} holds no table. Give a folder of CSV, Parquet or Excel files.")
    return found


def settings_for(table: Path) -> dict[str, Any]:
    """What the suite changes in the `table` preset, whatever the table holds."""
    rates = load_yaml(scaffold.PRESETS["table"])["arms"]["pretrained"]
    return {
        "data": {"source": str(table.resolve())},
        "finetune": {"seeds": 1},
        "arms": {DENOISING: rates | {"start": DENOISING}},
        "references": list(RIVALS),
        "generate": False,
    }


def task_settings(raw: RawData) -> dict[str, Any]:
    """A few whole numbers are taken for classes."""
    amounts = could_be_amounts(raw) and not could_be_classes(raw)
    task, metric = ("regress", "rmse") if amounts else ("classify", "roc_auc")
    return {"data": {"task": task}, "finetune": {"metric": metric}}


def set_up(project: Path, table: Path, labels: list[Labels], repeats: int) -> None:
    """A project that is there keeps its params, but for the budgets and the repeats.

    It is laid out before its table is read, so that a key which the reader asks for has a place.
    """
    if not (project / PARAMS).exists():
        scaffold.lay_out(project, "table", settings_for(table))
    data = (params := read_params(project / PARAMS)).data
    if (project / data.source).resolve() != table.resolve():
        raise DBNError(f"{project} is of another table, {data.source}. Give another --out.")
    source = Source.model_validate(data.model_dump(exclude={"labels", "stratify_labels"}))
    try:
        raw = read_source(source.model_copy(update={"source": str(table)}))
    except DBNError as error:
        raise DBNError(f"{error} Its params are {project / PARAMS}.") from error
    if params.task is None:
        scaffold.change_params(project / PARAMS, task_settings(raw))
    most = (raw.labels != UNLABELLED).sum() // 2
    if not (fitting := [budget for budget in labels if budget == "all" or budget <= most]):
        raise DBNError(f"{table} has labels for a budget of {most:,} at most. Add --labels all.")
    scaffold.change_params(project / PARAMS, {"repeats": repeats, "data": {"labels": fitting}})


def run_all(projects: list[Path], jobs: int) -> Iterator[tuple[Path, bool]]:
    """Each project with whether it ran to its end. Its output goes to `log_of` it."""

    def run(project: Path) -> tuple[Path, bool]:
        threads = max(1, (os.cpu_count() or 1) // jobs) if jobs > 1 else 0
        with log_of(project).open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return project, reproduce(project, threads=threads, **streams)

    with ThreadPoolExecutor(jobs) as pool:
        yield from pool.map(run, projects)


def log_of(project: Path) -> Path:
    return project.with_name(f"{project.name}.log")


def entries_of(project: Path) -> list[Entry]:
    comparison = files.read_json(project / COMPARISON, Comparison)
    budgets = read_params(project / PARAMS).trials.labels
    scored = zip(budgets, [*comparison.by_labels[:-1], comparison], strict=True)
    return [Entry.of(project.name, labels, comparison, scores) for labels, scores in scored]
