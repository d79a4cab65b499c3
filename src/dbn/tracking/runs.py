"""Finding a result's run, and removing half-written ones, in a store that others may share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

PART_OF = "part_of"
_IS_A_STAGE = "tags.stage != ''"  # not one of its seeds


def finished_run(client: "MlflowClient", experiment: str, key: str) -> str | None:
    query = f"tags.result = '{key}' AND attributes.status = 'FINISHED' AND {_IS_A_STAGE}"
    return next((run.info.run_id for run in _search(client, experiment, query)), None)


def remove_interrupted(client: "MlflowClient", experiment: str, workspace: str) -> None:
    """Under a workspace's lock, its unfinished runs were cut off. Others' may be in progress."""
    query = f"tags.workspace = '{workspace}' AND attributes.status != 'FINISHED' AND {_IS_A_STAGE}"
    for stage in _search(client, experiment, query):
        run_id = stage.info.run_id
        for model in client.search_logged_models([experiment], f"source_run_id = '{run_id}'"):
            client.delete_logged_model(model.model_id)
        seeds = children(client, experiment, run_id)
        for run in (*seeds, stage):  # The stage last, so that a removal cut short is taken up.
            client.set_terminated(run.info.run_id, "KILLED")
            client.delete_run(run.info.run_id)


def children(client: "MlflowClient", experiment: str, run_id: str) -> list["Run"]:
    """Those nested under a stage's run, and the references that stand beside it."""
    tags = "mlflow.parentRunId", PART_OF
    return [run for tag in tags for run in _search(client, experiment, f"tags.{tag} = '{run_id}'")]


def _search(client: "MlflowClient", experiment: str, query: str) -> list["Run"]:
    from mlflow.utils import get_results_from_paginated_fn

    return get_results_from_paginated_fn(
        lambda size, token: client.search_runs(
            [experiment], query, max_results=size, page_token=token
        ),
        max_results_per_page=1000,
    )
