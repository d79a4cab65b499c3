"""The MLflow UI, opened on the current comparison."""

import os
import socket
from pathlib import Path
from urllib.parse import urlencode

from dbn.errors import DBNError
from dbn.tracking import database

_LOOPBACK = "127.0.0.1"


def comparison_link(server: str, experiment: str, view: str | None) -> str:
    query = {"workflowType": "machine_learning", "compareRunsMode": "CHART"}
    query |= {"viewStateShareKey": view} if view else {}
    return f"{server.rstrip('/')}/#/experiments/{experiment}/runs?{urlencode(query)}"


def serve(root: Path, experiment: str, port: int, view: str | None = None) -> None:
    """Print the link, then run the MLflow server, unless the runs are on one already."""
    database.configure()
    from mlflow.cli import cli

    uri = database.tracking_uri(root)
    if uri.startswith("http"):
        print(f"The comparison is at {comparison_link(uri, experiment, view)}")
        return
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        raise DBNError(f"Port {port} is taken. Choose another with `dbn ui --port`.") from error
    link = comparison_link(f"http://{_LOOPBACK}:{port}", experiment, view)
    print(f"Starting MLflow; Ctrl-C stops it. In a few seconds, open\n\n  {link}\n", flush=True)
    options = {
        "--backend-store-uri": uri,
        "--default-artifact-root": database.artifact_root(root),
        "--host": _LOOPBACK,
        "--port": str(port),
        "--workers": "1",
        "--uvicorn-opts": "--log-level warning",
    }
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # GenAI job workers
    cli.main(["server", *(f"{name}={value}" for name, value in options.items())])
