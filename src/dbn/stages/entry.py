"""From a stage's name to its work."""

import sys
from pathlib import Path

from dbn import console
from dbn.project import graph
from dbn.project.plan import PLANS, Plan
from dbn.project.stage import run_stage
from dbn.project.workflows import package_of
from dbn.stages.plan import write_plans, write_starts
from dbn.store import files


def run_here(stage: str) -> None:
    with console.one_message_on_failure():
        if stage == "plan":
            return write_plans()
        if stage == "start":
            return write_starts(Path(sys.argv[1]))
        if stage == "compare" and graph.is_released():  # that graph has no probe stage
            _run("probe", PLANS / "probe.json")
        return _run(stage, Path(sys.argv[1]))


def _run(stage: str, plan_file: Path) -> None:
    if (plan := files.read_json(plan_file, Plan)).code:
        run_stage(plan_file, f"{package_of(plan.workflow)}.stages.{stage}")
    else:
        (folder := graph.output_of(plan.stage)).mkdir(parents=True, exist_ok=True)
        files.write_bytes(folder / "absent.txt", b"params.yaml has no such arm.\n")
