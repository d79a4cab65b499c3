"""Making MLflow match the stages' records. Safe to repeat: each result appears once."""

import hashlib
import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from filelock import FileLock

from dbn import console
from dbn.metrics import METRICS
from dbn.store.models import DESCRIPTION, FOR_ROWS, WEIGHTS, kind_of, stored_models
from dbn.store.records import RECORD, Run, read_record, record_key
from dbn.tracking import database
from dbn.tracking.registry import register, registered
from dbn.tracking.runs import PART_OF, finished_run, remove_interrupted

if TYPE_CHECKING:
    from mlflow import MlflowClient

_ARTIFACT_SUFFIXES = (".png", ".html", ".txt")
_LONGEST_CAUSE = 1200
SCORE = "validation_score"


def shown_name(key: str) -> str:
    """Scores between 0 and 1 are logged in percent too, as the UI rounds to two decimals."""
    part, _, metric = key.partition("_")
    is_score = part in ("validation", "test") and metric in METRICS
    return key + "_percent" * (is_score and METRICS[metric].most == 1)


@dataclass
class Tracked:
    """The experiment, the run of each stage, and the best model's address in the registry."""

    experiment: str
    runs: dict[str, str] = field(default_factory=dict)
    best: str | None = None


def track(
    root: Path, stages: Sequence[str], output_of: Callable[[str], Path], began: float | None = None
) -> Tracked | None:
    """Log what these stages, and those they were built on, have on disk. Never fails the caller.

    `began` is when the last stage started, if it has only just run.
    """
    if os.environ.get("DBN_TRACKING") == "off":
        return None
    database.configure()
    root = root.resolve()
    try:
        with FileLock(root / "mlflow.db.lock"), database.connect(root) as (client, experiment):
            workspaces = _workspaces(root)
            for workspace in workspaces:
                remove_interrupted(client, experiment, workspace)
            sync = _Sync(client, Tracked(experiment), output_of, _git_commit(root), workspaces[0])
            for stage in stages:
                sync.stage(stage, began)
            if compared := sync.tracked.runs.get("compare"):
                sync.tracked.best = registered(client, compared)
            return sync.tracked
    except Exception as error:  # MLflow passes on whatever its database or HTTP stack raises
        console.warn(
            f"MLflow was not updated. {_cause(error)}. No result is lost: `dbn summary` or "
            "`dbn ui` adds the runs later."
        )
        return None


def _cause(error: Exception) -> str:
    """One line without passwords. Cause and remedy are at the ends, so only a middle is cut."""
    text = re.sub(r"(?<=://)[^/\s]+@", "", " ".join(str(error).split())).rstrip(".")
    if len(text) > _LONGEST_CAUSE:
        text = f"{text[: _LONGEST_CAUSE // 2]} ... {text[-_LONGEST_CAUSE // 2 :]}"
    return text or type(error).__name__


@dataclass(frozen=True)
class _Sync:
    client: "MlflowClient"
    tracked: Tracked
    output_of: Callable[[str], Path]
    commit: str
    workspace: str

    def stage(self, name: str, began: float | None = None) -> None:
        folder = self.output_of(name)
        if name in self.tracked.runs or not (folder / RECORD).exists():
            return
        record, key = read_record(folder), record_key(folder)
        for parent in record.built_on:
            self.stage(parent)
        self.tracked.runs[name] = self._find(key) or self._log_stage(folder, key, began)

    def _find(self, key: str) -> str | None:
        return finished_run(self.client, self.tracked.experiment, key)

    def _log_stage(self, folder: Path, key: str, began: float | None) -> str:
        record = read_record(folder)
        parents = {
            name: run for name, known in record.built_on.items() if (run := self._find(known))
        }
        links = [
            f"[{name}](#/experiments/{self.tracked.experiment}/runs/{run})"
            for name, run in parents.items()
        ]
        note = [f"Built on {', '.join(links)}."] * bool(links)
        note += record.run.notes + record.run.warnings
        shared = {"result": key, "data_hash": record.data_hash, "mlflow.source.name": record.stage}
        shared |= {"workspace": self.workspace}
        shared |= {"mlflow.source.git.commit": self.commit} if self.commit else {}
        tags = shared | {"stage": record.stage.partition("@")[0]}
        tags |= {f"built_on.{name.replace('@', '.')}": run for name, run in parents.items()}
        tags |= {"mlflow.note.content": "\n\n".join(note)} if note else {}
        tags |= {"dvc_experiment": name} if (name := os.environ.get("DVC_EXP_NAME")) else {}

        run_id = self._log_run(record.run, tags, began)
        self._log_data(run_id, record.data_hash)
        # A nested run is folded out of sight, and a reference belongs beside the arms.
        link = PART_OF if record.stage in ("reference", "probe") else "mlflow.parentRunId"
        for child in record.run.children:
            nested = shared | {link: run_id}
            self.client.set_terminated(self._log_run(child, nested, None))
        for path in sorted(folder.iterdir()):
            if path.suffix in _ARTIFACT_SUFFIXES:
                self.client.log_artifact(run_id, str(path))
        models = {}
        for name, stored in stored_models(record.stage, folder).items():
            place = "model" if stored == folder else stored.name
            if kind_of(stored) in FOR_ROWS:
                from dbn.tracking.serving import log_model

                models[name] = log_model(self.client, run_id, stored, place)
            else:  # it answers no requests, so there is nothing to serve
                for file in (DESCRIPTION, WEIGHTS):
                    self.client.log_artifact(run_id, str(stored / file), place)
        self.client.set_terminated(run_id)
        for name, model in models.items():
            register(self.client, self.tracked.experiment, name, model, run_id)
        return run_id

    def _log_data(self, run_id: str, data_hash: str) -> None:
        """The source's name, unless the rows on disk are no longer those that the run saw."""
        from mlflow.entities import Dataset, DatasetInput

        prepared = self.output_of("prepare")
        if (prepared / RECORD).exists() and (data := read_record(prepared)).data_hash == data_hash:
            name = str(data.run.params.get("source", "data"))
            dataset = Dataset(name, data_hash[:8], "local", json.dumps({"uri": name}))
            self.client.log_inputs(run_id, [DatasetInput(dataset)])

    def _log_run(self, run: Run, tags: dict[str, str], began: float | None) -> str:
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        start = now if began is None else int(began * 1000)
        sizes = run.params.get("architecture") if "start" in run.params else None
        title = f"{run.name} {sizes}" if sizes else run.name
        run_id = self.client.create_run(self.tracked.experiment, start, tags, title).info.run_id
        figures = run.metrics | {shown_name(key): _shown(key, x) for key, x in run.metrics.items()}
        for key in filter(lambda key: key.startswith("best_validation_"), run.metrics):
            figures[SCORE] = run.metrics[key]
        metrics = [Metric(name, value, now, 0) for name, value in figures.items()]
        # The UI shows a prefix's charts first. Without one, an arm's curves would be out of view.
        leading = {
            f"curves/{name}": values
            for key, curve in run.curves.items()
            for name, values in ((key, curve), (shown_name(key), [_shown(key, x) for x in curve]))
            if run.children
        }
        for name, curve in (run.curves | leading).items():
            metrics += [Metric(name, value, now, epoch) for epoch, value in enumerate(curve, 1)]
        for name, budgets in run.by_labels.items():
            metrics += [Metric(f"{name}_by_labels", fmean(v), now, n) for n, v in budgets.items()]
        params = [Param(name, str(value)) for name, value in run.params.items()]
        self.client.log_batch(run_id, metrics, params)
        return str(run_id)


def _shown(key: str, value: float) -> float:
    return value if shown_name(key) == key else 100 * value


def _workspaces(root: Path) -> list[str]:
    """The tags that mark this project's runs, the one for new runs first."""
    here = hashlib.sha256(f"{socket.gethostname()} {root}".encode()).hexdigest()[:12]
    # In a database that moves with the project, the mark must outlast a new path or host.
    return ["local", here] if database.moves_with_project(root) else [here]


def _git_commit(root: Path) -> str:
    """An experiment starts from the commit at which it was queued, wherever HEAD is by now."""
    if baseline := os.environ.get("DVC_EXP_BASELINE_REV"):
        return baseline
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(
        command, cwd=root, capture_output=True, text=True, check=False
    ).stdout.strip()
