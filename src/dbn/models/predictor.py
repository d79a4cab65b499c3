"""A fine-tuned net that takes raw rows and answers in the user's labels and units."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from dbn.data.encoding.encoder import ArrayEncoder, LikesEncoder, TableEncoder
from dbn.data.raw import chunks
from dbn.data.target import Target
from dbn.finetune.network import Dense, Network
from dbn.finetune.tasks import Classify, Recommend, Reconstruct, Regress, Task
from dbn.metrics import RECOMMENDED
from dbn.models.encoded import apply
from dbn.rbm.units import Layout, make_units
from dbn.store import files, weights
from dbn.store.descriptions import DESCRIPTION, DenseDescription, PredictorDescription


def task_for(target: Target, data: Layout) -> Task:
    match target.task:
        case "classify":
            return Classify(len(target.classes), target.balanced)
        case "regress":
            return Regress(target.scale)
        case "reconstruct":
            return Reconstruct(data)
        case "recommend":
            return Recommend(data)


@dataclass(frozen=True)
class Predictor:
    encoder: ArrayEncoder | TableEncoder
    target: Target
    network: Network
    layer_names: list[str]

    def predictions(self, raw: Any) -> NDArray[np.float64]:
        """Class probabilities, a standardised value, the reconstructed units, or items' scores."""
        task = task_for(self.target, self.encoder.layout)
        return apply(lambda rows: task.predict(self.network(rows)), self.encoder, raw)

    def answer(self, raw: Any) -> dict[str, Any]:
        """The columns that `dbn predict` writes and a served model returns."""
        if self.target.task == "reconstruct":
            task = task_for(self.target, self.encoder.layout)
            errors = apply(
                lambda rows: task.row_losses(task.predict(self.network(rows)), rows),
                self.encoder,
                raw,
            )
            codes = self.embed(raw, len(self.layer_names))
            return {"squared_error": errors} | {f"code_{n}": code for n, code in enumerate(codes.T)}
        if self.target.task == "recommend":
            places = zip(*self.recommendations(raw, RECOMMENDED), strict=True)
            return {f"item_{place}": list(items) for place, items in enumerate(places, start=1)}
        predictions = self.predictions(raw)
        return {"prediction": self.target.decode(predictions)} | {
            f"probability_{name}": predictions[:, n] for n, name in enumerate(self.target.classes)
        }

    def recommendations(self, histories: Any, count: int) -> Iterator[list[str]]:
        """For each user the best items not yet seen, padded with "" if too few are left."""
        assert isinstance(self.encoder, LikesEncoder)
        for rows in chunks(histories):
            scores = np.where(rows == 0, self.predictions(rows), -np.inf)
            for row, order in zip(rows, np.argsort(-scores, kind="stable")[:, :count], strict=True):
                best = [self.encoder.items[item] for item in order if not row[item]]
                yield best + [""] * (count - len(best))

    def embed(self, raw: Any, depth: int) -> NDArray[np.float64]:
        if self.target.task == "reconstruct" and depth == len(self.layer_names):
            return apply(self.network.code, self.encoder, raw)
        return apply(lambda rows: self.network.features(rows, depth), self.encoder, raw)

    def save(self, folder: Path, estimator: dict[str, Any] | None = None) -> None:
        description = PredictorDescription(
            encoder=self.encoder,
            estimator=estimator or {},
            target=self.target,
            layer_names=self.layer_names,
            layers=[
                DenseDescription(
                    outputs=len(layer.bias),
                    units=list(layer.units.layout()) if layer.units else None,
                )
                for layer in self.network.layers
            ],
        )
        weights.save_model(folder, description, self.network.tensors())

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = files.read_json(folder / DESCRIPTION, PredictorDescription)
        layers, inputs = [], stored.encoder.width
        for layer in stored.layers:
            units = make_units(layer.units) if layer.units else None
            layers.append(
                Dense(torch.zeros(layer.outputs, inputs), torch.zeros(layer.outputs), units)
            )
            inputs = layer.outputs
        depth = len(stored.layer_names)
        network = Network(tuple(layers[:depth]), tuple(layers[depth:]))
        weights.load_into(network.tensors(), folder, stored)
        return cls(stored.encoder, stored.target, network, stored.layer_names)
