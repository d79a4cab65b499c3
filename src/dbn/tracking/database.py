"""Where runs are kept: the project's SQLite file, unless MLFLOW_TRACKING_URI names a server."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DATABASE = "mlflow.db"
_ARTIFACTS = "mlartifacts"
_QUIET_AND_PROMPT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # With MLflow's defaults, one call to a dead server blocks for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
}
_ABSOLUTE_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def configure() -> None:
    """Call before importing MLflow. The user's own settings win."""
    for name, value in _QUIET_AND_PROMPT.items():
        os.environ.setdefault(name, value)


def tracking_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _own_uri(root)


def artifact_root(root: Path) -> str:
    return (root / _ARTIFACTS).as_uri()


def connect(root: Path) -> tuple["MlflowClient", str]:
    """A client and the experiment's id. Hold the project's tracking lock while calling this."""
    from mlflow import MlflowClient

    uri = tracking_uri(root)
    if uri == _own_uri(root) and not (root / _DATABASE).exists():
        _create(root)
    client = MlflowClient(uri)
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "dbn")
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        location = artifact_root(root) if uri.startswith("sqlite") else None
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client, client.create_experiment(name, location, kind)
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    if uri == _own_uri(root) and experiment.artifact_location != artifact_root(root):
        _follow_move(root, experiment.artifact_location)
    return client, experiment.experiment_id


def _own_uri(root: Path) -> str:
    return _sqlite_uri(root / _DATABASE)


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix()}"


def _create(root: Path) -> None:
    """Under another name first: a database killed during its creation cannot be opened."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = root / f"{_DATABASE}.draft"
    for leftover in root.glob(f"{draft.name}*"):
        leftover.unlink()
    SqlAlchemyStore(_sqlite_uri(draft), artifact_root(root)).engine.dispose()
    draft.rename(root / _DATABASE)


def _follow_move(root: Path, old: str) -> None:
    """MLflow stores absolute paths and has no call to change them."""
    with closing(sqlite3.connect(root / _DATABASE)) as database, database:
        for table, column in _ABSOLUTE_PATHS.items():
            update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(update, (old, artifact_root(root)))
