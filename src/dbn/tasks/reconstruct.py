"""A deep autoencoder. Targets are the inputs, and the loss is -log p(row | code)."""

from typing import Any

import numpy as np
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.compute.rows import Index, Rows
from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import Encoder
from dbn.data.raw import UNLABELLED, RawData, is_documents
from dbn.data.target import Target
from dbn.errors import DBNError
from dbn.finetune.network import Layer, Network, decoder
from dbn.finetune.objective import Examples, Model
from dbn.learners.base import Learner, Reference
from dbn.learners.problem import Problem
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.stack.blueprint import Blueprint
from dbn.stack.model import Stack
from dbn.tasks.base import Task, could_be_amounts, distinct_labels

_MOST_COLOURS = 20


class Autoencoder(Task):
    """A task without labels, whose head is the body unrolled."""

    def __init__(self, target: Target, encoder: Encoder) -> None:
        super().__init__(target, encoder)
        self.outputs = encoder.width

    @classmethod
    def prepare(cls, raw: RawData, source: Any) -> Any:
        if could_be_amounts(raw):
            raw.labels[:] = UNLABELLED
        return super().prepare(raw, source)

    @classmethod
    def target_for(cls, raw: RawData, train: Index) -> tuple[Target, list[str]]:
        """Classes only serve to judge and to colour the codes."""
        classes = sorted(distinct_labels(raw))
        hint = ", which needs no labels. To predict a column, set data.target" * (not classes)
        shown = classes if 1 < len(classes) <= _MOST_COLOURS else []
        name = cls.__name__.lower()
        return Target(task=name, classes=shown), [f"Task: {name}{hint}."]

    def dropout(self, data: Layout) -> tuple[float, float]:
        return 0.0, 0.0

    def head(self, blueprint: Blueprint, stack: Stack | None, noise: Noise) -> list[Layer]:
        return decoder(blueprint, stack, noise)


class Reconstruct(Autoencoder):
    metrics, ranked_by = ("squared_error",), "squared_error"
    top_units = "gaussian"  # the code is linear

    def __init__(self, target: Target, encoder: Encoder) -> None:
        super().__init__(target, encoder)
        self.units = make_units(encoder.layout)

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        return not distinct_labels(raw)

    @classmethod
    def prepare(cls, raw: RawData, source: Any) -> Any:
        if is_documents(raw):
            raise DBNError("data.task: reconstruct does not take documents. Set it to topics.")
        return super().prepare(raw, source)

    def examples(self, inputs: Rows, targets: Rows) -> Examples:
        return Examples(inputs, inputs)

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        return -self.units.log_probability(targets, outputs)

    def predict(self, outputs: Tensor) -> Tensor:
        return self.units.mean(outputs)

    def outcomes(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"squared_error": (predictions - targets).square().sum(-1)}

    def references(self, problem: Problem[Any], code_size: int) -> dict[str, Learner]:
        from dbn.learners.references import pca

        size = min(code_size, self.outputs, problem.dataset.info.counts[0])
        return {
            "constant guess": Reference(lambda fit: fit.fitted(_constant(fit.inputs.mean(0)))),
            f"PCA, {size} components": Reference(lambda fit: fit.fitted(pca.pca(fit.inputs, size))),
        }

    def warnings(self, code_size: int) -> list[str]:
        wide = (
            f"A code of {code_size} units does not reduce {self.outputs} inputs. Narrow the top "
            "layer and set data.task: reconstruct, as the autoencoder preset does."
        )
        clipped = (
            "With data.steps, a number beyond the training range adds nothing to a row's error. "
            "Without a target, start from the table-deep preset."
        )
        return [wide] * (code_size >= self.outputs) + [clipped] * self.encoder.has_steps

    def findings(self, network: Network, problem: Problem[Any]) -> dict[str, Any]:
        from dbn.learners.references.pca import principal_components

        held_out = problem.held_out(2000)
        points = {"codes": network.code(rows := held_out.take()), "rows": rows}
        for name, each in points.items():
            if min(each.shape) > 2:
                points[name] = principal_components(each, 2).transform(each.numpy())
        classes = problem.dataset.targets[held_out.index, 0]
        return points | {"classes": classes, "rebuilt": problem.rebuilt_by(self.model(network))}

    def features(self, network: Network, rows: Tensor, depth: int) -> Tensor:
        return network.code(rows) if depth == len(network.body) else network.features(rows, depth)

    def answer(self, network: Any, raw: Any, **options: float) -> dict[str, Any]:
        errors = apply(lambda x: (self.predict(network(x)) - x).square().sum(1), self.encoder, raw)
        codes = apply(network.code, self.encoder, raw)
        return {"squared_error": errors} | {f"code_{n}": code for n, code in enumerate(codes.T)}

    def export(self, graph: Any, outputs: str, code: str) -> None:
        graph.output("code", code, np.float32, graph.widths[code])
        rebuilt = graph.means(outputs, self.encoder.layout)
        graph.output("reconstruction", rebuilt, np.float32, self.outputs)


def _constant(row: Tensor) -> Model:
    return lambda rows: row.expand(len(rows), -1)
