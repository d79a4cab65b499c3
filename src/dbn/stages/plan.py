"""The two stages that only say what the others depend on."""

from pathlib import Path

from pydantic import BaseModel

from dbn.project.graph import output_of, watch_own_code
from dbn.project.params import PARAMS, read_params
from dbn.project.plan import PLANS, Plan, checked_params, make_plans, with_code
from dbn.settings import STARTS
from dbn.store import files
from dbn.store.records import record_key


class _Starts(BaseModel):
    built_on: dict[str, list[str]]


def write_plans() -> None:
    plans = list(map(with_code, make_plans(params := checked_params())))
    if any(plan.own for plan in plans):
        watch_own_code()
    # The graph has a stage for each built-in start. One that the params do not want gets no code.
    plans += [Plan(stage=f"finetune@{arm}") for arm in STARTS if arm not in params.starts]
    PLANS.mkdir(exist_ok=True)
    for plan in plans:
        files.write_json(PLANS / f"{plan.stage}.json", plan)
    arms = {plan.name: plan.built_on[1:] for plan in plans if plan.stage.startswith("finetune@")}
    files.write_json(PLANS / "start.json", _Starts(built_on=arms))
    if read_params(PARAMS) != params:  # DVC hashes the file after this ends, edits included
        write_plans()


def write_starts(plan_file: Path) -> None:
    """A file for each arm that changes only if what the arm is built on does."""
    (folder := output_of("start")).mkdir(exist_ok=True)
    for arm, stages in files.read_json(plan_file, _Starts).built_on.items():
        keys = [record_key(output_of(stage)) for stage in stages]
        files.write_bytes(folder / arm, f"{keys}\n".encode())
