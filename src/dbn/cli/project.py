"""Commands about the project in the current folder."""

from pathlib import Path

from dbn import console
from dbn.errors import DBNError
from dbn.project import plan
from dbn.project.params import read_params
from dbn.project.pin import require_pinned_version
from dbn.report import terminal
from dbn.report.comparison import Comparison
from dbn.store import files
from dbn.tracking.sync import Tracked, track
from dbn.tracking.ui import serve

_PARAMS = Path("params.yaml")


def check() -> None:
    params = read_params(_PARAMS)
    require_pinned_version()
    for warning in plan.warnings(params):
        console.warn(warning)
    print(f"{_PARAMS} is valid: {' > '.join(['data', *params.chain(params.top)])}")


def summary() -> None:
    tracked = _track()
    print(terminal.summary(files.read_json(Path("reports/comparison.json"), Comparison)))
    print("Report:  reports/index.html\nMLflow:  dbn ui (make ui in a checkout)")
    if tracked and (run := tracked.runs.get("finetune@pretrained")):
        print(f"Model:   results/pretrained, in MLflow as runs:/{run}/model")


def ui(port: int) -> None:
    if (tracked := _track()) is None:
        raise DBNError(
            "There is no MLflow store to show. Check MLFLOW_TRACKING_URI and DBN_TRACKING."
        )
    serve(Path.cwd(), tracked, port)


def _track() -> Tracked | None:
    plans = plan.make_plans(read_params(_PARAMS))
    for stage in plans:
        stored = plan.PLANS / f"{stage.stage}.json"
        if (
            stored.exists()
            and files.read_json(stored, plan.Plan).code != plan.with_code(stage).code
        ):
            console.warn(
                "These results were made by other code than is installed now. To renew them, run "
                "`dvc repro --force plan`, then `dvc repro`."
            )
            break
    return track(Path.cwd(), [stage.stage for stage in plans], plan.output_of)
