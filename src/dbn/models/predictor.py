"""A fine-tuned net that takes raw rows and answers in the user's labels and units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import Encoder
from dbn.data.target import Target
from dbn.finetune.network import Layer, Network
from dbn.rbm.couplings.dense import DENSE
from dbn.store import files, weights
from dbn.store.descriptions import DESCRIPTION, DenseDescription, PredictorDescription
from dbn.tasks.base import Task, task_for


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    target: Target
    network: Network
    layer_names: list[str]

    @property
    def task(self) -> Task:
        return task_for(self.target, self.encoder)

    @property
    def precise(self) -> Network:
        return self.network.copy().double()

    def answer(self, raw: Any) -> dict[str, Any]:
        return self.task.answer(self.precise, raw)

    def embed(self, raw: Any, depth: int) -> NDArray[np.float64]:
        task, network = self.task, self.precise
        return apply(lambda rows: task.features(network, rows, depth), self.encoder, raw)

    def save(self, folder: Path, estimator: dict[str, Any] | None = None) -> None:
        tensors = self.network.tensors()
        description = PredictorDescription(
            encoder=self.encoder,
            estimator=estimator or {},
            target=self.target,
            layer_names=self.layer_names,
            layers=[
                DenseDescription(outputs=len(tensors[f"{depth}.bias"]), units=layer.layout)
                for depth, layer in enumerate(self.network.layers)
            ],
        )
        weights.save_model(folder, description, tensors)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = files.read_json(folder / DESCRIPTION, PredictorDescription)
        sizes = [stored.encoder.width, *(layer.outputs for layer in stored.layers)]
        layers = [
            Layer(
                DENSE.module(DENSE.zeros(inputs, layer.outputs), torch.zeros(layer.outputs)),
                layer.units,
            )
            for inputs, layer in zip(sizes, stored.layers, strict=False)
        ]
        depth = len(stored.layer_names)
        network = Network(layers[:depth], layers[depth:]).requires_grad_(False)
        weights.load_into(network.tensors(), folder, stored)
        return cls(stored.encoder, stored.target, network, stored.layer_names)
