"""The life of a stage: lock, read the plan, work in a draft folder, publish, track."""

import atexit
import gc
import hashlib
import importlib
import shutil
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from filelock import FileLock

from dbn import console
from dbn.errors import DBNError
from dbn.project import launch
from dbn.project.graph import output_of
from dbn.project.plan import Plan, with_code
from dbn.registry import project_root
from dbn.settings import DistributedSettings
from dbn.store import files
from dbn.store.records import RECORD, Record, Run, content_hash, read_record, record_key
from dbn.tracking.sync import track

if TYPE_CHECKING:
    from dbn.training.trainer import Trainer

SCRATCH = Path(".scratch")


@dataclass(frozen=True)
class Stage:
    """`out` becomes the stage's output, in one step, once the work has succeeded."""

    out: Path
    checkpoints: Path

    def train(self, trainer: "Trainer", name: str) -> None:
        from dbn.store import checkpoints

        # `auto` may resolve differently than it did for an earlier attempt.
        path = self.checkpoints / ", ".join([name, *trainer.compute.describe().values()])
        checkpoints.resume(trainer, path)
        epochs = checkpoints.run_saving(trainer, path)
        if trainer.compute.ranks.rank == 0:
            if trainer.history:
                print(f"Resuming {name} after epoch {len(trainer.history)}.", flush=True)
            console.show_epochs(name, epochs, len(trainer.history), trainer.epochs)
        else:
            deque(epochs, maxlen=0)

    def leave_ranks(self) -> None:
        """Call between training and writing: only the first rank goes on."""
        launch.leave()


def run_stage(plan_file: Path, module: str) -> None:
    """`module` has the work, as `run(stage, plan)`."""
    began = time.time()
    work = _import_quickly(module).run
    plan = files.read_json(plan_file, get_type_hints(work)["plan"])
    if with_code(plan) != plan:
        raise DBNError(
            "The code has changed since the plan was made. Run `dvc repro --force plan`, then "
            "`dvc repro`."
        )
    if plan.distributed != DistributedSettings() and not launch.is_rank():
        launch.under_torchrun(plan.distributed, getattr(plan, "device", "auto"))
    elif launch.is_rank() and launch.join() > 0:
        work(Stage(SCRATCH, SCRATCH), plan)
    else:
        SCRATCH.mkdir(exist_ok=True)
        with FileLock(SCRATCH / f"{plan.stage}.lock"):
            _work_and_publish(plan, work)
        track(project_root(), [plan.stage], output_of, began)


def _import_quickly(module: str) -> Any:
    """Walking the million objects of torch and MLflow again and again costs a stage seconds."""
    gc.set_threshold(1_000_000)
    imported = importlib.import_module(module)
    gc.freeze()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return imported


def _work_and_publish(plan: Plan, work: Callable[[Stage, Any], Run]) -> None:
    built_on = {name: record_key(output_of(name)) for name in plan.built_on}
    identity = hashlib.sha256(f"{plan.model_dump_json()}{built_on}".encode()).hexdigest()
    home = SCRATCH / plan.stage
    stage = Stage(home / "draft", home / identity)
    stage.checkpoints.mkdir(parents=True, exist_ok=True)
    for stale in set(home.iterdir()) - {stage.checkpoints}:
        shutil.rmtree(stale)
    stage.out.mkdir()

    run = work(stage, plan)
    for warning in run.warnings:
        console.warn(warning)
    content = content_hash(stage.out)
    data = read_record(output_of(plan.built_on[0])).data_hash if plan.built_on else content
    record = Record(
        stage=plan.stage, run=run, built_on=built_on, content_hash=content, data_hash=data
    )
    files.write_json(stage.out / RECORD, record)

    output = output_of(plan.stage)
    output.parent.mkdir(exist_ok=True)
    if output.exists():
        output.rename(home / "replaced")
    stage.out.rename(output)
    shutil.rmtree(home)
