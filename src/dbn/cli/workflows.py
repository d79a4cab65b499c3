"""What the commands that take `--model` do with the model of a workflow."""

from pathlib import Path

from dbn.errors import DBNError
from dbn.project import freshness
from dbn.project.graph import output_of
from dbn.project.workflows import WORKFLOWS
from dbn.store.models import kind_of


def own_model(folder: Path) -> tuple[str, Path] | None:
    """Its workflow and its folder. The generative model of such a project is its best one."""
    best = output_of("compare") / "best"
    if not kind_of(folder) and (stage := freshness.stage_of(folder)) and kind_of(best) in WORKFLOWS:
        return kind_of(best), best if stage == "generate" else folder
    return (kind, folder) if (kind := kind_of(folder)) in WORKFLOWS else None


def refuse_own_model(folder: Path) -> None:
    if own := own_model(folder):
        raise DBNError(f"The model of task: {own[0]} takes no rows. Only `dbn sample` uses it.")
