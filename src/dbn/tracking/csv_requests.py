"""Making MLflow's scoring server read a CSV request as `dbn predict` reads a file."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from dbn.errors import DBNError


def read_csv_requests_by(read: Callable[[Path], Any]) -> None:
    """Its own parser loses a level called None before a model sees it, and has no option."""

    def parse(csv_input: Any, schema: Any = None) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "request.csv")).write_bytes(csv_input.read().encode())
            try:
                return read(path)
            except DBNError as error:
                message = str(error).replace(str(path), "The request")
                raise MlflowException.invalid_parameter_value(message) from error

    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        vars(server)["parse_csv_input"] = parse
