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
from dbn.studies.experiments import finished, table
from dbn.tracking.sync import Tracked, track
from dbn.tracking.ui import serve
from dbn.tracking.view import Story, save_view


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
    if not freshness.locked_stages():
        raise DBNError("No stage has run here yet. Run `dvc repro`.")
    tracked, stale = _track()
    comparison = _comparison()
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
    view = None
    if graph.COMPARISON.exists() and "compare" in tracked.runs:
        for arm in (comparison := _comparison()).same_as:
            tracked.runs.pop(f"finetune@{arm}", None)
        baseline = f"{comparison.baseline} {comparison.architecture}"
        story = Story(comparison.metric, baseline, comparison.gaps())
        view = save_view(Path.cwd().resolve(), tracked, story)
    serve(Path.cwd(), tracked.experiment, port, view)


def experiments(all_commits: bool) -> None:
    if not (found := finished(all_commits)):
        raise DBNError("No run has a comparison yet. Run `dvc repro` or `dvc exp run`.")
    print(*terminal.aligned(table(found)), sep="\n", end="")


def _comparison() -> Comparison:
    if (kind := kind_of(graph.output_of("compare") / "best")) in workflows.WORKFLOWS:
        return files.read_json(graph.COMPARISON, workflows.part(kind, "comparison:Comparison"))
    return files.read_json(graph.COMPARISON, Comparison)


def _track() -> tuple[Tracked | None, bool]:
    """The runs of the results on disk, and whether those are out of date."""
    stages = [stage.stage for stage in plan.make_plans(read_params(PARAMS))]
    results = [path for path in map(graph.output_of, stages) if path.parts[0] == "results"]
    freshness.require_locked([*results, graph.COMPARISON])
    if reason := freshness.outdated("compare"):
        console.warn(f"These results are out of date: {reason}")
    return track(Path.cwd(), stages, graph.output_of), bool(reason)
