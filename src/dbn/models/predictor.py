"""A trained model that takes raw rows and answers in the user's labels and units."""

import copy
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.types import Device

from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import Encoder
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.finetune.network import Layer, Mean, Network
from dbn.learners.references.tfidf import TfidfLinear
from dbn.learners.references.trees import Trees
from dbn.rbm.couplings import coupling_for
from dbn.store import files, weights
from dbn.store.descriptions import DESCRIPTION, LayerDescription, PredictorDescription
from dbn.tasks.base import Task, task_for

_TAKEN_BY = {
    "threshold": "That is for a choice between two classes",
    "coverage": "That is for amounts, with nine or more held-out rows",
}


@dataclass(frozen=True)
class Predictor:
    """`network` is a `Network`, a `Mean` of them, or a reference's. An arm's has `layer_names`."""

    encoder: Encoder
    target: Target
    network: Any
    layer_names: list[str]

    @property
    def task(self) -> Task:
        return task_for(self.target, self.encoder)

    @property
    def precise(self) -> Any:
        return copy.deepcopy(self.network).double()

    @property
    def members(self) -> list[Network]:
        return [module for module in self.network.modules() if isinstance(module, Network)]

    def answer(self, raw: Any, device: Device = "cpu", **options: float | None) -> dict[str, Any]:
        task, given = self.task, {k: v for k, v in options.items() if v is not None}
        for name, value in given.items():
            if name not in task.options():
                raise DBNError(f"This model takes no {name}. {_TAKEN_BY[name]}, so leave it out.")
            if not 0 <= value <= 1:
                raise DBNError(f"{name} is {value}, but should be between 0 and 1.")
        device = device if task.supervised else "cpu"  # the others use parts of the net
        network = self.precise.to(device)
        network.register_forward_pre_hook(lambda _, inputs: inputs[0].to(device))
        network.register_forward_hook(lambda _, inputs, outputs: outputs.cpu())
        return task.answer(network, raw, **given)

    def embed(self, raw: Any, depth: int) -> NDArray[np.float64]:
        task, network = self.task, self.precise
        return apply(lambda rows: task.features(network, rows, depth), self.encoder, raw)

    def save(self, folder: Path, estimator: dict[str, Any] | None = None) -> None:
        layers = [layer for member in self.members[:1] for layer in member.layers]
        description = PredictorDescription(
            encoder=self.encoder,
            estimator=estimator or {},
            target=self.target,
            layer_names=self.layer_names,
            layers=[
                LayerDescription(outputs=x.size, units=x.layout, geometry=x.coupling.geometry)
                for x in layers
            ],
            members=len(self.members),
            trees=getattr(self.network, "sizes", []),
            tfidf=self.network.weight.T.shape if isinstance(self.network, TfidfLinear) else [],
        )
        weights.save_model(folder, description, self.network.tensors())

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = files.read_json(folder / DESCRIPTION, PredictorDescription)
        members = [_empty(stored) for _ in range(stored.members)]
        network: Any
        if stored.trees or stored.tfidf:
            network = Trees(*stored.trees) if stored.trees else TfidfLinear(*stored.tfidf)
        else:
            network = Mean(members) if members[1:] else members[0]
        weights.load_into(network.tensors(), folder, stored)
        return cls(stored.encoder, stored.target, network, stored.layer_names)


def _empty(stored: PredictorDescription) -> Network:
    layers, inputs, depth = [], stored.encoder.width, len(stored.layer_names)
    for layer in stored.layers:
        coupling = coupling_for(layer.geometry)
        module = coupling.module(coupling.zeros(inputs, layer.outputs), torch.zeros(layer.outputs))
        layers.append(Layer(module, layer.units))
        inputs = math.prod(layer.geometry.pooled) if layer.geometry else layer.outputs
    return Network(layers[:depth], layers[depth:]).requires_grad_(False)
