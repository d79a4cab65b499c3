"""Where runs are kept: the project's SQLite file, or the store that MLFLOW_TRACKING_URI names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dbn.tracking import patience
from dbn.tracking.environment import variables
from dbn.tracking.moves import follow_move

if TYPE_CHECKING:
    from mlflow import MlflowClient

_OWN_STORE = "sqlite:///mlflow.db"
_ARTIFACTS = "mlartifacts"
_QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def configure() -> None:
    """Call before importing MLflow. The user's own settings win."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)


def tracking_uri(root: Path) -> str:
    """A relative path starts at the project, never at an experiment's temporary copy."""
    from mlflow.utils.file_utils import local_file_uri_to_path
    from mlflow.utils.uri import is_local_uri

    if file := _sqlite_file(root):
        return _sqlite_uri(file)
    uri = _given_uri()
    return (root / local_file_uri_to_path(uri)).as_uri() if is_local_uri(uri) else uri


def artifact_root(root: Path) -> str:
    return (root / _ARTIFACTS).as_uri()


def moves_with_project(root: Path) -> bool:
    file = _sqlite_file(root)
    return file is not None and file.is_relative_to(root)


@contextmanager
def connect(root: Path) -> Iterator[tuple["MlflowClient", str]]:
    """A client and the experiment's id. Hold the project's tracking lock while using them."""
    from mlflow import MlflowClient

    uri, file = tracking_uri(root), _sqlite_file(root)
    if file and not file.exists():
        _create(file, artifact_root(root))
    # The registry looks a model up in the default store, whichever its client was given.
    with patience.once_it_answers(uri), variables({"MLFLOW_TRACKING_URI": uri}):
        client = MlflowClient(uri)
        if file and moves_with_project(root):
            follow_move(file, root / _ARTIFACTS)
        yield client, _experiment(client, artifact_root(root) if file else None)


def _experiment(client: "MlflowClient", location: str | None) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "dbn"
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, location, kind)
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _given_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _OWN_STORE


def _sqlite_file(root: Path) -> Path | None:
    from sqlalchemy import make_url

    name = make_url(uri).database if (uri := _given_uri()).startswith("sqlite") else None
    if not name or name.startswith((":memory:", "file:")):
        return None
    return Path(os.path.normpath(root / name))


def _sqlite_uri(file: Path) -> str:
    """SQLAlchemy escapes what it would otherwise read as a query or decode: `?` and `%`."""
    from sqlalchemy import make_url

    return make_url(_given_uri()).set(database=file.as_posix()).render_as_string()


def _create(file: Path, artifacts: str) -> None:
    """Under another name first: a database killed during its creation cannot be opened."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = file.with_name(f"{file.name}.draft")
    file.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{draft}-journal").unlink(missing_ok=True)
    draft.write_bytes(b"")  # Fails at once where MLflow would retry for minutes.
    SqlAlchemyStore(_sqlite_uri(draft), artifacts).engine.dispose()
    draft.rename(file)
