"""A fine-tuned model as an MLflow model that takes raw input."""

import os
import re
import shutil
import sys
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModelOutput
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from dbn.data.encoding.documents import DocumentEncoder
from dbn.data.encoding.encoder import LikesEncoder, TableEncoder
from dbn.data.readers import ratings
from dbn.data.readers.documents import Documents
from dbn.data.readers.source import reading
from dbn.data.readers.tables import Tables
from dbn.errors import DBNError
from dbn.models.predictor import Predictor
from dbn.store.descriptions import DESCRIPTION, WEIGHTS
from dbn.tracking.csv_requests import read_csv_requests_by

_NEEDED_TO_SERVE = "mlflow numpy pandas pyarrow pydantic safetensors scipy torch"


def warm_up() -> None:
    """Do what MLflow does once in each process that tracks."""
    from mlflow.store.model_registry import sqlalchemy_store as _registry  # noqa: F401
    from mlflow.store.tracking import sqlalchemy_store as _runs  # noqa: F401
    from mlflow.utils.requirements_utils import warn_dependency_requirement_mismatches
    from sqlalchemy.orm import configure_mappers

    configure_mappers()
    pyfunc.save_model  # noqa: B018
    warn_dependency_requirement_mismatches(["numpy"])


def save_model(folder: Path, packed: Path, with_code: bool = True) -> None:
    """It carries this package's code, so serving it needs only its listed requirements."""
    served = _Served(folder)
    kinds = {
        kind
        for net in served.predictor.members
        for layer in net.layers
        for kind, _ in layer.layout or ()
    }
    modules = ["dbn", *sorted({re.split("[.:]", kind)[0] for kind in kinds if ":" in kind})]
    needed = _NEEDED_TO_SERVE + " scikit-learn" * isinstance(
        served.predictor.encoder, DocumentEncoder
    )
    # MLflow asks for an input example, which would copy a user's row into the store.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        (stored := Path(scratch, "dbn_model")).mkdir()
        for name in (DESCRIPTION, WEIGHTS):
            shutil.copyfile(folder / name, stored / name)
        pyfunc.save_model(
            packed,
            loader_module=__name__,
            data_path=str(stored),
            code_paths=list(map(_source_of, modules)) if with_code else None,
            signature=_signature(served),
            pip_requirements=[
                f"{name}=={version(name).partition('+')[0]}" for name in needed.split()
            ],
        )


def log_model(client: MlflowClient, run_id: str, folder: Path, name: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        save_model(folder, packed := Path(scratch, "model"))
        experiment = client.get_run(run_id).info.experiment_id
        model = client.create_logged_model(experiment, name, source_run_id=run_id).model_id
        client.log_model_artifacts(model, str(packed))
        client.finalize_logged_model(model, "READY")
        client.log_outputs(run_id, [LoggedModelOutput(model, step=0)])
    return str(model)


def _source_of(module: str) -> str:
    return str(sys.modules[module].__file__).removesuffix("__init__.py").rstrip(os.sep)


def _signature(served: "_Served") -> ModelSignature:
    """Inputs have no types, as MLflow would refuse integers for doubles and gaps in integers. The
    model checks them itself. The outputs are whatever it answers to a blank row."""
    encoder, inputs = served.predictor.encoder, None
    if isinstance(encoder, LikesEncoder | TableEncoder):  # not documents, which may be a plain list
        inputs = Schema([ColSpec(AnyType(), name) for name in encoder.names])
    answer = served.predict(encoder.blank()).dtypes.items()
    outputs = [ColSpec("double" if kind.kind == "f" else "string", name) for name, kind in answer]
    params = [ParamSpec(name, "double", x) for name, x in served.predictor.task.options().items()]
    options: Any = ParamSchema(params) if params else None
    return ModelSignature(inputs, Schema(list(outputs)), options)


class _Served:
    def __init__(self, folder: Path) -> None:
        self.predictor = Predictor.load(folder)

    def read_csv(self, path: Path) -> Any:
        encoder: Any = self.predictor.encoder
        with reading(path):
            if isinstance(encoder, LikesEncoder):
                return ratings.read_columns(path, encoder.columns, [], set(encoder.items))
            reader = Documents() if isinstance(encoder, DocumentEncoder) else Tables()
            return reader.read_new(path, encoder).features

    def predict(self, model_input: Any, params: Any = None) -> Any:
        if isinstance(encoder := self.predictor.encoder, DocumentEncoder):
            model_input = _texts(model_input, encoder.names[0])
        elif not isinstance(encoder, LikesEncoder | TableEncoder):
            model_input = np.asarray(model_input)
        if not isinstance(encoder, LikesEncoder):
            return pd.DataFrame(self.predictor.answer(model_input, **(params or {})))
        users = ratings.histories(ratings.marks(model_input, encoder.columns, []), encoder.items)
        return pd.DataFrame(users.names | self.predictor.answer(users.features))


def _texts(request: Any, column: str) -> Any:
    """From a text, a list of them, or records or a table with their column."""
    is_one = np.ndim(request.get(column, "") if isinstance(request, dict) else request) == 0
    table = pd.DataFrame([request] if is_one else request)
    if column not in table.columns and list(table.columns) != [0]:
        raise DBNError(f"The request has no column {column!r}. Give the texts that name.")
    return table[column if column in table.columns else 0].to_numpy(object)


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this by name."""
    served = _Served(Path(data_path))
    if isinstance(served.predictor.encoder, DocumentEncoder | LikesEncoder | TableEncoder):
        read_csv_requests_by(served.read_csv)
    return served
