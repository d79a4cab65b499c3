"""Commands about the project in the current folder."""

from pathlib import Path

from dbn import console
from dbn.errors import DBNError
from dbn.project import graph, plan
from dbn.project.params import PARAMS, read_params
from dbn.report import terminal
from dbn.report.comparison import Comparison
from dbn.store import files
from dbn.tracking.sync import Tracked, track
from dbn.tracking.ui import serve

_COMPARISON = Path("reports/comparison.json")


def check() -> None:
    params = plan.checked_params()
    print(f"{PARAMS} is valid: {' > '.join(['data', *params.chain(params.top)])}")


def summary() -> None:
    tracked = _track()
    print(terminal.summary(comparison := files.read_json(_COMPARISON, Comparison)))
    print("Report:  reports/index.html\nMLflow:  dbn ui (make ui in a checkout)")
    if tracked and (run := tracked.runs.get(f"finetune@{comparison.baseline}")):
        print(f"Model:   results/{comparison.baseline}, in MLflow as runs:/{run}/model")


def ui(port: int) -> None:
    if (tracked := _track()) is None:
        raise DBNError(
            "There is no MLflow store to show. Check MLFLOW_TRACKING_URI and DBN_TRACKING."
        )
    twins = files.read_json(_COMPARISON, Comparison).same_as if _COMPARISON.exists() else {}
    for arm in twins:
        tracked.runs.pop(f"finetune@{arm}", None)
    serve(Path.cwd(), tracked, port)


def _track() -> Tracked | None:
    plans = plan.make_plans(read_params(PARAMS))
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
    return track(Path.cwd(), [stage.stage for stage in plans], graph.output_of)
