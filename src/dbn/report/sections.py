"""The pictures and tables of the report's sections, as plain values for its template."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.decomposition import PCA
from torch import Tensor

from dbn.data.encoding.columns import Category, Gap
from dbn.data.encoding.encoder import ArrayEncoder, LikesEncoder, TableEncoder
from dbn.models.predictor import Predictor
from dbn.pictures import features_picture, rows_picture
from dbn.report import plots
from dbn.report.evidence import Evidence
from dbn.store import files
from dbn.study.fit import Fit
from dbn.study.references import pca

_HELD_OUT_ROWS = 1000
_ROWS_FOR_PCA = 10_000
_EXAMPLES_SHOWN = 16
_UNITS_IN_A_TABLE, _INPUTS_IN_A_TABLE = 24, 40
_TASTES_SHOWN, _ITEMS_OF_A_TASTE = 8, 10
_LARGEST_CONFUSION_MATRIX = 40


def features(evidence: Evidence) -> list[dict[str, Any]]:
    """For each layer a picture, or its first units' weights by column or favourite items."""
    belief, layers = evidence.belief, []
    for depth, name in enumerate(belief.layer_names, start=1):
        weights = belief.stack.lowest(depth).features_in_input_space().numpy()
        layer = {
            "name": name,
            "size": len(weights),
            "units": belief.stack.layers[depth - 1].hidden.kind,
        }
        if isinstance(belief.encoder, TableEncoder):
            shown = weights[:_UNITS_IN_A_TABLE]
            shown = shown / np.abs(shown).max(1, keepdims=True).clip(min=1e-12)
            by_input = list(zip(_unit_names(belief.encoder), shown.T.tolist(), strict=True))
            layer["weights"] = by_input[:_INPUTS_IN_A_TABLE]
        elif isinstance(belief.encoder, LikesEncoder):
            favoured = np.argsort(-weights[:_TASTES_SHOWN], kind="stable")[:, :_ITEMS_OF_A_TASTE]
            layer["tastes"] = np.array(belief.encoder.items)[favoured].tolist()
        else:
            layer["picture"] = features_picture(weights[:48], belief.encoder.image_shape)
        layers.append(layer)
    return layers


@torch.no_grad()
def reconstructions(evidence: Evidence) -> list[dict[str, Any]]:
    """Held-out rows, and what each depth of the stack, each autoencoder and PCA make of them."""
    belief, problem = evidence.belief, evidence.problem
    autoencoders = problem.dataset.info.target.task == "reconstruct"
    models: dict[str, Callable[[Tensor], Tensor]] = {"original": lambda rows: rows}
    for depth, name in enumerate(belief.layer_names, start=1):
        models[f"up to {name} and back"] = belief.stack.lowest(depth).reconstruct
    for arm in evidence.arms if autoencoders else ():
        network = Predictor.load(evidence.arm_folder(arm)).network
        models[f"{arm}, fine-tuned"] = lambda rows, net=network: problem.task.predict(net(rows))  # type: ignore[misc]
    train = problem.examples(np.arange(problem.dataset.info.counts[0]))
    fit = Fit(problem.task, train, train, _ROWS_FOR_PCA)
    components = min(belief.stack.layers[-1 if autoencoders else 0].hidden.size, *fit.inputs.shape)
    if components < belief.encoder.width:  # otherwise PCA is the identity
        models[f"PCA, {components} components"] = pca(fit, components)

    rows = problem.held_out(_HELD_OUT_ROWS).take()
    shown = torch.linspace(0, len(rows) - 1, min(len(rows), _EXAMPLES_SHOWN)).long()
    lines = []
    for name, model in models.items():
        rebuilt = model(rows)
        line: dict[str, Any] = {
            "name": name,
            "error": float((rebuilt - rows).square().sum(1).mean()),
        }
        if belief.encoder.image_shape:
            line["picture"] = rows_picture(rebuilt[shown], belief.encoder, _EXAMPLES_SHOWN)
        lines.append(line)
    return lines


def confusion(evidence: Evidence) -> dict[str, Any]:
    """The pretrained arm's test predictions, summed over seeds, and every arm's recall."""
    counts = {
        arm: files.read_rows(evidence.arm_folder(arm) / "confusion.npy") for arm in evidence.arms
    }
    ours = counts["pretrained"]
    recalls = [matrix.diagonal() / matrix.sum(1).clip(min=1) for matrix in counts.values()]
    rows = [
        {
            "name": name,
            "total": int(ours[n].sum()),
            "counts": ours[n].tolist() if len(ours) <= _LARGEST_CONFUSION_MATRIX else [],
            "recalls": [recall[n] for recall in recalls],
        }
        for n, name in enumerate(evidence.problem.dataset.info.target.classes)
    ]
    return {"rows": rows, "arms": list(counts)}


@torch.no_grad()
def code_map(evidence: Evidence) -> Image.Image:
    held_out = evidence.problem.held_out(2 * _HELD_OUT_ROWS)
    rows = held_out.take()
    codes = Predictor.load(evidence.arm_folder("pretrained")).network.code(rows).numpy()

    def flattened(points: Any) -> Any:
        return PCA(2, random_state=0).fit_transform(points) if min(points.shape) > 2 else points

    maps = {"Codes of the pretrained autoencoder": flattened(codes), "PCA": flattened(rows.numpy())}
    return plots.code_map(maps, evidence.problem.dataset.targets[held_out.index, 0])


def generation(evidence: Evidence) -> dict[str, Any]:
    folder, run = evidence.output_of("generate"), evidence.run("generate")
    section: dict[str, Any] = {"run": run, "agreement": None}
    section["companion"] = evidence.belief.companion
    section |= {path.stem: Image.open(path) for path in folder.glob("*.png")}
    encoder = evidence.belief.encoder
    if not (isinstance(encoder, ArrayEncoder) and encoder.image_shape):
        samples = evidence.belief.sample(8, run.params["gibbs_steps"], evidence.seed).numpy()
        section["rows"] = encoder.decode(samples) if isinstance(encoder, TableEncoder) else None
    if evidence.belief.labelled:
        by_class = torch.tensor(files.read_rows(folder / "by_class.npy"))
        judged = Predictor.load(evidence.arm_folder("pretrained")).network(by_class).argmax(-1)
        section["agreement"] = float((judged == torch.arange(len(judged))[:, None]).float().mean())
    return section


def _unit_names(encoder: TableEncoder) -> list[str]:
    names = []
    for column in encoder.columns:
        if isinstance(column, Category):
            names += [f"{column.name} = {level}" for level in column.levels[-column.block[1] :]]
        else:
            names.append(column.name + " is missing" * isinstance(column, Gap))
    return names
