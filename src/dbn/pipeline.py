"""All that a project's stage scripts import."""

import importlib
import sys
from pathlib import Path

from dbn import console
from dbn.project import graph, plan
from dbn.project.stage import run_stage

__all__ = ["run"]


def run(stage: str) -> None:
    """Run the stage of this name, with the plan file that the command line names."""
    with console.one_message_on_failure():
        if stage == "plan":
            return plan.write_plans()
        if stage == "start":
            return plan.write_starts(Path(sys.argv[1]))
        if stage == "compare" and graph.is_released():  # that graph has no probe stage
            _run("probe", plan.PLANS / "probe.json")
        return _run(stage, Path(sys.argv[1]))


def _run(stage: str, plan_file: Path) -> None:
    if plan.has_work(plan_file):
        run_stage(plan_file, importlib.import_module(f"dbn.stages.{stage}").run)
