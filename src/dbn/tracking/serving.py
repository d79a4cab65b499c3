"""A fine-tuned model as an MLflow model that takes raw input."""

import shutil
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

import dbn
from dbn.data.encoding.encoder import LikesEncoder, TableEncoder
from dbn.data.readers import ratings
from dbn.metrics import RECOMMENDED
from dbn.store import files
from dbn.store.descriptions import DESCRIPTION, WEIGHTS, PredictorDescription

_NEEDED_TO_SERVE = (
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scipy",
    "torch",
)


def log_model(client: MlflowClient, run_id: str, folder: Path) -> None:
    """The model carries this package's code, so serving it needs only its listed requirements."""
    # MLflow asks for an input example, which would copy a user's row into the store.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        stored, packed = Path(scratch, "dbn_model"), Path(scratch, "model")
        stored.mkdir()
        for name in (DESCRIPTION, WEIGHTS):
            shutil.copyfile(folder / name, stored / name)
        pyfunc.save_model(
            packed,
            loader_module=__name__,
            data_path=str(stored),
            code_paths=[str(Path(dbn.__file__).parent)],
            signature=_signature(files.read_json(stored / DESCRIPTION, PredictorDescription)),
            pip_requirements=[
                f"{name}=={version(name).partition('+')[0]}" for name in _NEEDED_TO_SERVE
            ],
        )
        experiment = client.get_run(run_id).info.experiment_id
        model = client.create_logged_model(experiment, "model", source_run_id=run_id).model_id
        client.log_model_artifacts(model, str(packed))
        client.finalize_logged_model(model, "READY")
        client.log_outputs(run_id, [LoggedModelOutput(model, step=0)])


def _signature(model: PredictorDescription) -> ModelSignature:
    encoder, target = model.encoder, model.target
    if isinstance(encoder, LikesEncoder):
        kinds: list[Any] = ["string", "string", "double"]
        given = zip(kinds, encoder.columns.names, strict=False)
        answer = ["user", *(f"item_{place}" for place in range(1, RECOMMENDED + 1))]
        return ModelSignature(
            Schema([ColSpec(*column) for column in given]),
            Schema([ColSpec("string", name) for name in answer]),
        )
    inputs: list[Any]
    if isinstance(encoder, TableEncoder):
        # Whole numbers too: MLflow's integers cannot be missing, and its `any` cannot read CSV.
        numbers: dict[str, Any] = dict.fromkeys(encoder.number_names, "double")
        inputs = [ColSpec(numbers.get(name, "string"), name) for name in encoder.names]
    else:
        inputs = [TensorSpec(np.dtype(np.float32), (-1, *encoder.shape))]
    if target.task == "reconstruct":
        codes = range(model.layers[len(model.layer_names) - 1].outputs)
        outputs = [
            ColSpec("double", name) for name in ("squared_error", *(f"code_{n}" for n in codes))
        ]
    else:
        outputs = [ColSpec("string" if target.classes else "double", "prediction")]
        outputs += [ColSpec("double", f"probability_{name}") for name in target.classes]
    return ModelSignature(Schema(inputs), Schema(list(outputs)))


class _Served:
    def __init__(self, folder: Path) -> None:
        from dbn.models.predictor import Predictor

        self.predictor = Predictor.load(folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        if not isinstance(encoder := self.predictor.encoder, LikesEncoder):
            return pd.DataFrame(self.predictor.answer(model_input))
        users = ratings.histories(ratings.marks(model_input, encoder.columns, []), encoder.items)
        return pd.DataFrame(users.names | self.predictor.answer(users.features))


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this by name."""
    return _Served(Path(data_path))
