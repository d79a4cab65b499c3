"""Commands about the project in the current folder."""

from pathlib import Path

from dbn import console
from dbn.errors import DBNError
from dbn.project import freshness, graph, plan, workflows
from dbn.project.params import PARAMS, read_params
from dbn.report import terminal
from dbn.report.comparison import Comparison
from dbn.store import files
from dbn.store.models import kind_of
from dbn.tracking.sync import Tracked, track
from dbn.tracking.ui import serve

_COMPARISON = Path("reports/comparison.json")


def check() -> None:
    params = plan.checked_params()
    if not Path(params.data.source).exists():
        raise DBNError(
            f"{PARAMS}: data.source: {params.data.source} does not exist. Correct the path, or "
            "run `dvc pull` if DVC tracks it."
        )
    if params.workflow:
        workflows.part(params.workflow, "card:check")(Path(params.data.source))
    print(f"{PARAMS} is valid: {' > '.join(['data', *params.chain(params.top)])}")


def summary() -> None:
    tracked, stale = _track()
    comparison = files.read_json(_COMPARISON, Comparison)
    if (kind := kind_of(graph.output_of("compare") / "best")) in workflows.WORKFLOWS:
        comparison = files.read_json(_COMPARISON, workflows.part(kind, "comparison:Comparison"))
    print("OUT OF DATE: these are the results of an earlier run.\n" * stale, end="")
    print(terminal.summary(comparison))
    print("Report:  reports/index.html\nMLflow:  dbn ui (make ui in a checkout)")
    if comparison.best:
        address = f", in MLflow as {tracked.best}" if tracked and tracked.best else ""
        print(f"Best:    --model best ({comparison.best.path}){address}")
    if tracked and (run := tracked.runs.get(f"finetune@{comparison.baseline}")):
        print(f"Model:   results/{comparison.baseline}, in MLflow as runs:/{run}/model")


def ui(port: int) -> None:
    if (tracked := _track()[0]) is None:
        raise DBNError(
            "There is no MLflow store to show. Check MLFLOW_TRACKING_URI and DBN_TRACKING."
        )
    twins = files.read_json(_COMPARISON, Comparison).same_as if _COMPARISON.exists() else {}
    for arm in twins:
        tracked.runs.pop(f"finetune@{arm}", None)
    serve(Path.cwd(), tracked, port)


def _track() -> tuple[Tracked | None, bool]:
    """The runs of the results on disk, and whether those are out of date."""
    stages = [stage.stage for stage in plan.make_plans(read_params(PARAMS))]
    results = [path for path in map(graph.output_of, stages) if path.parts[0] == "results"]
    freshness.require_locked([*results, _COMPARISON])
    if reason := freshness.outdated("compare"):
        console.warn(f"These results are out of date: {reason}")
    return track(Path.cwd(), stages, graph.output_of), bool(reason)
