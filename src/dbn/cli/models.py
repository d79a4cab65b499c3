"""Finding and loading the model that `--model` names."""

from pathlib import Path

from dbn import console
from dbn.cli.workflows import refuse_own_model
from dbn.errors import DBNError
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.project import freshness
from dbn.project.graph import output_of
from dbn.store import files
from dbn.store.descriptions import DESCRIPTION, Kind
from dbn.store.models import stored_models


def find_folder(model: Path) -> Path:
    """A model's folder, or the name of one of this project's."""
    if len(model.parts) > 1 or (model / DESCRIPTION).exists():
        return model
    stages = freshness.locked_stages()
    known = {
        name: x for stage in stages for name, x in stored_models(stage, output_of(stage)).items()
    }
    known = {name: folder for name, folder in known.items() if (folder / DESCRIPTION).exists()}
    if model.name not in known:
        names = f"Choose from {', '.join(sorted(known))}" if known else "Run `dvc repro`"
        raise DBNError(f"--model: there is no model {model.name!r}. {names}, or give a folder.")
    return known[model.name]


def locate(model: Path) -> Path:
    if stage := freshness.stage_of(model := find_folder(model)):
        freshness.require_locked([output_of(stage)])
        if model.exists() and (reason := freshness.outdated(stage)):
            console.warn(f"{model} is out of date: {reason}")
    return model


def load_model(model: Path) -> Predictor | Belief:
    refuse_own_model(model := locate(model))
    kind = files.read_json(model / DESCRIPTION, Kind).kind
    return Predictor.load(model) if kind == "predictor" else Belief.load(model)


def load_predictor(model: Path) -> Predictor:
    if not isinstance(loaded := load_model(model), Predictor):
        raise DBNError(f"--model {model} is not fine-tuned. Give one like results/pretrained.")
    return loaded


def load_belief(model: Path) -> Belief:
    if not isinstance(loaded := load_model(model), Belief):
        raise DBNError(f"--model {model} is not generative. Give one like results/generate.")
    return loaded
