"""Check params.yaml, and write each stage's own settings to plan/."""

from pathlib import Path

from dbn import console
from dbn.project import plan
from dbn.project.params import read_params
from dbn.project.pin import require_pinned_version
from dbn.store.files import write_json


def write_plans() -> None:
    require_pinned_version()
    plan.PLANS.mkdir(exist_ok=True)
    written = None
    # DVC hashes params.yaml after this ends, so an edit made meanwhile must be picked up.
    while (params := read_params(Path("params.yaml"))) != written:
        for stage in plan.make_plans(params):
            write_json(plan.PLANS / f"{stage.stage}.json", plan.with_code(stage))
        written = params
    for warning in plan.warnings(params):
        console.warn(warning)


if __name__ == "__main__":
    with console.one_message_on_failure():
        write_plans()
