"""The pictures and tables of the report's sections, as plain values for its template."""

import math
from typing import Any

import numpy as np
import torch
from PIL import Image

from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.encoder import LikesEncoder, TableEncoder
from dbn.models.fidelity import FIDELITY, Fidelity
from dbn.models.predictor import Predictor
from dbn.pictures import features_picture, rows_picture
from dbn.rbm.model import RBM
from dbn.report.evidence import Evidence
from dbn.store import files

_MOST_IMPORTANT = 20
_UNITS_IN_A_TABLE, _INPUTS_IN_A_TABLE = 24, 40
_TASTES_SHOWN, _ITEMS_OF_A_TASTE = 8, 10


def features(evidence: Evidence) -> list[dict[str, Any]]:
    """For each layer a picture, or its first units' weights by column or favourite items."""
    belief, layers = evidence.belief, []
    for depth, name in enumerate(() if belief.topics else belief.layer_names, start=1):
        weights = belief.stack.lowest(depth).features_in_input_space().numpy()
        layer: dict[str, Any] = {"name": name, "kind": _kind(belief.stack.layers[depth - 1])}
        if isinstance(belief.encoder, TableEncoder):
            shown = weights[:_UNITS_IN_A_TABLE]
            shown = shown / np.abs(shown).max(1, keepdims=True).clip(min=1e-12)
            by_input = list(zip(belief.encoder.unit_names, shown.T.tolist(), strict=True))
            layer["weights"] = by_input[:: math.ceil(len(by_input) / _INPUTS_IN_A_TABLE)]
        elif isinstance(belief.encoder, LikesEncoder):
            favoured = np.argsort(-weights[:_TASTES_SHOWN], kind="stable")[:, :_ITEMS_OF_A_TASTE]
            layer["tastes"] = np.array(belief.encoder.items)[favoured].tolist()
        else:
            layer["picture"] = features_picture(weights[:48], belief.encoder.image_shape)
        layers.append(layer)
    return layers


def _kind(rbm: RBM) -> str:
    units = rbm.hidden.output_layout()[0][0]
    if not (g := rbm.coupling.geometry):
        return f"{rbm.hidden.size} {units} units"
    pooled = f", pooled {g.pool} x {g.pool}" * (g.pool > 1)
    return f"{g.filters} filters of {g.kernel} x {g.kernel}, with {units} units{pooled}"


def importance(found: dict[str, Any]) -> list[tuple[str, float]]:
    """The columns that matter most, first."""
    pairs = zip(found.get("columns", ()), found.get("importance", ()), strict=True)
    return sorted(pairs, key=lambda pair: -pair[1])[:_MOST_IMPORTANT]


def reconstruction(evidence: Evidence, name: str, rebuilt: Any) -> dict[str, Any]:
    """A line of the table of reconstructions, from `Problem.rebuilt_by`."""
    encoder, line = evidence.belief.encoder, {"name": name, "error": rebuilt[0, 0]}
    if encoder.image_shape:
        line["picture"] = rows_picture(rebuilt[:, 1:], encoder, len(rebuilt))
    return line


def generation(evidence: Evidence) -> dict[str, Any] | None:
    folder, run = evidence.output_of("generate"), evidence.run("generate")
    if not run.params or evidence.belief.topics:
        return None
    section: dict[str, Any] = {"run": run, "agreement": None}
    section["companion"] = evidence.belief.companion
    compared = folder / FIDELITY
    section["fidelity"] = files.read_json(compared, Fidelity) if compared.exists() else None
    section |= {path.stem: Image.open(path) for path in folder.glob("*.png")}
    encoder = evidence.belief.density_encoder
    if not (isinstance(encoder, ArrayEncoder) and encoder.image_shape):
        samples = evidence.belief.sample(8, run.params["gibbs_steps"], evidence.seed).numpy()
        section["rows"] = encoder.decode(samples) if isinstance(encoder, TableEncoder) else None
    if evidence.belief.labelled and evidence.belief.encoder == encoder:
        by_class = torch.tensor(files.read_rows(folder / "by_class.npy"))
        judge = Predictor.load(evidence.output_of(f"finetune@{evidence.comparison.baseline}"))
        judged = judge.network(by_class).argmax(-1)
        section["agreement"] = float((judged == torch.arange(len(judged))[:, None]).float().mean())
    return section
