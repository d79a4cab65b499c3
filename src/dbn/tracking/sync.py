"""Making MLflow match the stages' records. Safe to repeat: each result appears once."""

import hashlib
import os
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
from dbn.store.records import RECORD, Run, read_record, record_key
from dbn.tracking import database

if TYPE_CHECKING:
    from mlflow import MlflowClient

_ARTIFACT_SUFFIXES = (".png", ".html", ".txt")


@dataclass
class Tracked:
    """The experiment, and the run of each stage."""

    experiment: str
    runs: dict[str, str] = field(default_factory=dict)


def track(
    root: Path, stages: Sequence[str], output_of: Callable[[str], Path], began: float | None = None
) -> Tracked | None:
    """Log what these stages, and those they were built on, have on disk. Never fails the caller.

    `began` is when the last stage started, if it has only just run.
    """
    if os.environ.get("DBN_TRACKING") == "off":
        return None
    database.configure()
    try:
        with FileLock(root / "mlflow.db.lock"):
            client, experiment = database.connect(root)
            sync = _Sync(
                client, Tracked(experiment), output_of, _git_commit(root), _workspace(root)
            )
            sync.remove_interrupted()
            for stage in stages:
                sync.stage(stage, began)
            return sync.tracked
    except Exception as error:  # MLflow passes on whatever its database or HTTP stack raises
        cause = (str(error).splitlines() or [type(error).__name__])[0][:160]
        console.warn(
            f"MLflow was not updated ({cause}). No result is lost: `dbn summary` or `dbn ui` adds "
            "the runs once the store answers."
        )
        return None


@dataclass(frozen=True)
class _Sync:
    client: "MlflowClient"
    tracked: Tracked
    output_of: Callable[[str], Path]
    commit: str
    workspace: str

    def remove_interrupted(self) -> None:
        """Under this project's lock, any run of its own that is still running was cut off."""
        query = f"attributes.status = 'RUNNING' AND tags.workspace = '{self.workspace}'"
        for run in self.client.search_runs([self.tracked.experiment], query):
            self._find(run.data.tags["result"])

    def stage(self, name: str, began: float | None = None) -> None:
        folder = self.output_of(name)
        if name in self.tracked.runs or not (folder / RECORD).exists():
            return
        record, key = read_record(folder), record_key(folder)
        for parent in record.built_on:
            self.stage(parent)
        self.tracked.runs[name] = self._find(key) or self._log_stage(folder, key, began)

    def _find(self, key: str) -> str | None:
        """The finished run of this result. What an interrupted attempt left is removed."""
        runs = self.client.search_runs([self.tracked.experiment], f"tags.result = '{key}'")
        for run in runs:
            if run.info.status == "FINISHED" and "mlflow.parentRunId" not in run.data.tags:
                return str(run.info.run_id)
        for run in runs:
            self.client.set_terminated(run.info.run_id, "KILLED")
            self.client.delete_run(run.info.run_id)
        return None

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
        for child in record.run.children:
            nested = shared | {"mlflow.parentRunId": run_id}
            self.client.set_terminated(self._log_run(child, nested, None))
        for path in sorted(folder.iterdir()):
            if path.suffix in _ARTIFACT_SUFFIXES:
                self.client.log_artifact(run_id, str(path))
        if record.stage.startswith("finetune@"):
            from dbn.tracking.serving import log_model

            log_model(self.client, run_id, folder)
        self.client.set_terminated(run_id)
        return run_id

    def _log_run(self, run: Run, tags: dict[str, str], began: float | None) -> str:
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        start = now if began is None else int(began * 1000)
        run_id = self.client.create_run(self.tracked.experiment, start, tags, run.name).info.run_id
        metrics = [Metric(name, value, now, 0) for name, value in run.metrics.items()]
        for name, curve in run.curves.items():
            metrics += [Metric(name, value, now, epoch) for epoch, value in enumerate(curve, 1)]
        for name, budgets in run.by_labels.items():
            metrics += [Metric(f"{name}_by_labels", fmean(v), now, n) for n, v in budgets.items()]
        params = [Param(name, str(value)) for name, value in run.params.items()]
        self.client.log_batch(run_id, metrics, params)
        return str(run_id)


def _workspace(root: Path) -> str:
    return hashlib.sha256(f"{socket.gethostname()} {root.resolve()}".encode()).hexdigest()[:12]


def _git_commit(root: Path) -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(
        command, cwd=root, capture_output=True, text=True, check=False
    ).stdout.strip()
