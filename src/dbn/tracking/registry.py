"""Names in MLflow's model registry: the experiment's name, a dot, and the name for `--model`."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from dbn import console

if TYPE_CHECKING:
    from mlflow import MlflowClient


def register(client: "MlflowClient", experiment: str, name: str, model: str, run_id: str) -> None:
    from mlflow import MlflowException

    name = re.sub(r"[^\w.-]+", "_", f"{client.get_experiment(experiment).name}.{name}")
    try:
        with suppress(MlflowException):  # it exists already, or the next call says what is wrong
            client.create_registered_model(name)
        client.create_model_version(name, f"models:/{model}", run_id, model_id=model)
    except MlflowException as error:  # not every server has a registry
        console.warn(f"The model is logged, but not registered as {name}: {error.message}")


def registered(client: "MlflowClient", run_id: str) -> str | None:
    """The address of this run's model."""
    from mlflow import MlflowException

    with suppress(MlflowException):
        for version in client.search_model_versions(f"run_id = '{run_id}'"):
            return f"models:/{version.name}/{version.version}"
    return None
