"""A fine-tuned model as an MLflow model that takes raw input."""

import os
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
from mlflow.types import ColSpec, Schema, TensorSpec

from dbn.data.encoding.encoder import LikesEncoder, TableEncoder
from dbn.data.readers import ratings
from dbn.models.predictor import Predictor
from dbn.store.descriptions import DESCRIPTION, WEIGHTS

_NEEDED_TO_SERVE = "mlflow numpy pandas pyarrow pydantic safetensors scipy torch"


def log_model(client: MlflowClient, run_id: str, folder: Path) -> None:
    """The model carries this package's code, so serving it needs only its listed requirements."""
    # MLflow asks for an input example, which would copy a user's row into the store.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        stored, packed = Path(scratch, "dbn_model"), Path(scratch, "model")
        stored.mkdir()
        for name in (DESCRIPTION, WEIGHTS):
            shutil.copyfile(folder / name, stored / name)
        served = _Served(stored)
        kinds = {
            kind for layer in served.predictor.network.layers for kind, _ in layer.layout or ()
        }
        own = {kind.partition(":")[0].partition(".")[0] for kind in kinds if ":" in kind}
        pyfunc.save_model(
            packed,
            loader_module=__name__,
            data_path=str(stored),
            code_paths=[_source_of(module) for module in ("dbn", *sorted(own))],
            signature=_signature(served),
            pip_requirements=[
                f"{name}=={version(name).partition('+')[0]}" for name in _NEEDED_TO_SERVE.split()
            ],
        )
        experiment = client.get_run(run_id).info.experiment_id
        model = client.create_logged_model(experiment, "model", source_run_id=run_id).model_id
        client.log_model_artifacts(model, str(packed))
        client.finalize_logged_model(model, "READY")
        client.log_outputs(run_id, [LoggedModelOutput(model, step=0)])


def _source_of(module: str) -> str:
    return str(sys.modules[module].__file__).removesuffix("__init__.py").rstrip(os.sep)


def _signature(served: "_Served") -> ModelSignature:
    """The outputs are whatever the model answers to a blank row."""
    encoder = served.predictor.encoder
    inputs: list[Any]
    if isinstance(encoder, LikesEncoder | TableEncoder):
        # Whole numbers too: MLflow's integers cannot be missing, and its `any` cannot read CSV.
        numbers = encoder.number_names
        blank = pd.DataFrame({name: [0.0 if name in numbers else "0"] for name in encoder.names})
        inputs = [ColSpec("double" if name in numbers else "string", name) for name in blank]
    else:
        blank = np.zeros((1, *encoder.shape))
        inputs = [TensorSpec(np.dtype(np.float32), (-1, *encoder.shape))]
    answer = served.predict(blank).dtypes.items()
    outputs = [ColSpec("double" if kind.kind == "f" else "string", name) for name, kind in answer]
    return ModelSignature(Schema(inputs), Schema(list(outputs)))


class _Served:
    def __init__(self, folder: Path) -> None:
        self.predictor = Predictor.load(folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        if not isinstance(encoder := self.predictor.encoder, LikesEncoder):
            return pd.DataFrame(self.predictor.answer(model_input))
        users = ratings.histories(ratings.marks(model_input, encoder.columns, []), encoder.items)
        return pd.DataFrame(users.names | self.predictor.answer(users.features))


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this by name."""
    return _Served(Path(data_path))
