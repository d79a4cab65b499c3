"""A pretrained stack that takes raw rows: it embeds, scores, completes and invents them."""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.data.encoding.apply import apply
from dbn.data.encoding.encoder import ArrayEncoder, TableEncoder
from dbn.data.raw import chunks
from dbn.errors import DBNError
from dbn.rbm import health
from dbn.rbm.model import RBM
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import LayerShape, RBMSettings
from dbn.stack import sampling
from dbn.stack.labelled import LabelledDBN
from dbn.stack.model import Stack, layouts
from dbn.store import files, weights
from dbn.store.descriptions import DESCRIPTION, BeliefDescription, LayerInfo
from dbn.store.records import as_curves
from dbn.training.trainer import Train, quietly

IMPUTATION_STEPS = 200


@dataclass(frozen=True)
class Belief:
    """`labelled` and its `classes` are there after up-down tuning.

    Gibbs chains of rectified units run away, so a stack that starts with them gets a `companion`
    with binary hidden units to sample, score and impute with.
    """

    encoder: ArrayEncoder | TableEncoder
    stack: Stack = field(default_factory=Stack)
    layers: list[LayerInfo] = field(default_factory=list)
    labelled: LabelledDBN | None = None
    classes: list[str] = field(default_factory=list)
    companion: RBM | None = None

    @property
    def density(self) -> Stack:
        """The layers that serve as the model of the data."""
        if self.companion is not None:
            return Stack((self.companion,))
        if not (exact := self.stack.exact_part()):
            raise DBNError(
                "This stack's first layer defines no distribution to draw from or score with. Use "
                "bernoulli hidden units, or results/generate of a run with `generate` on."
            )
        return exact

    @property
    def layer_names(self) -> list[str]:
        return [layer.name for layer in self.layers]

    def plus(self, rbm: RBM, info: LayerInfo) -> Self:
        return replace(self, stack=self.stack.plus(rbm), layers=[*self.layers, info])

    def pretrained(
        self, rows: Rows, sizes: dict[str, LayerShape], rbm: RBMSettings, seed: int, on: Compute
    ) -> Self:
        """With all these layers, each trained on rows that those below compute batch by batch."""
        for name, shape in sizes.items():
            self, _ = self.grown(name, shape, (rows, None), rbm, seed, on)
            rows = self.passed_up(rows)
        return self

    def grown(
        self,
        name: str,
        shape: LayerShape,
        rows: tuple[Rows, Rows | None],
        settings: RBMSettings,
        seed: int,
        compute: Compute,
        train: Train = quietly,
    ) -> tuple[Self, RBMSettings]:
        """With one more layer, trained on the top's training and validation rows; and what each
        `auto` of its settings came to."""
        below = self.stack.layers[-1].hidden.layout() if self.stack else self.encoder.layout
        own_seed = int(Noise(seed, "layer", len(self.stack)).host.integers(2**63))
        sides = below, layouts(below, [shape])[1]
        trainer = RBMTrainer.afresh(sides, rows[0], settings, own_seed, compute, rows[1], name)
        train(trainer, name)
        rbm, curves = trainer.rbm.copy(), as_curves(trainer.history)
        warnings = health.warnings(name, trainer.history, rbm.visible)
        return self.plus(
            rbm, LayerInfo(name=name, curves=curves, warnings=warnings)
        ), trainer.settings

    def passed_up(self, rows: Rows) -> Rows:
        """The next layer's data from the top's, in the half precision that the pipeline stores."""
        return rows.then(lambda visible: self.stack.layers[-1].hidden_mean(visible).half())

    def embed(self, raw: Any, depth: int) -> NDArray[np.float64]:
        precise = Stack(tuple(rbm.double() for rbm in self.stack.layers[:depth]))
        return apply(precise.up, self.encoder, raw)

    def score(self, raw: Any) -> dict[str, NDArray[np.float64]]:
        """Two columns in which higher is more plausible.

        `log_probability` is the first RBM's, up to a constant. On binary data it favours any row
        with few ones, so there `score` asks how well the second RBM rebuilds the first's features.
        """
        first, *above = (rbm.double() for rbm in self.density.layers)
        scores = {"log_probability": -apply(first.free_energy, self.encoder, raw)}
        if not (above and first.visible.bounded):
            return {"score": scores["log_probability"]} | scores

        def surprise(rows: Tensor) -> Tensor:
            features = first.hidden_mean(rows)
            return (above[0].reconstruct(features) - features).square().sum(1)

        return {"score": -apply(surprise, self.encoder, raw)} | scores

    def impute(self, raw: Any, seed: int) -> NDArray[np.float32]:
        """The encoded rows, with each unknown unit at its mean given the known ones."""
        noise, filled = Noise(seed, "impute"), []
        for piece in chunks(raw, width=self.encoder.width):
            rows, known = map(
                torch.from_numpy, (self.encoder.encode(piece), self.encoder.known(piece))
            )
            gaps = ~known.all(1)
            if gaps.any():
                first = self.density.layers[0]
                rows[gaps] = sampling.impute(
                    first, rows[gaps], known[gaps], IMPUTATION_STEPS, noise
                )
            filled.append(rows.numpy())
        return np.concatenate(filled)

    def sample(self, count: int, steps: int, seed: int, label: str | None = None) -> Tensor:
        """Encoded rows. Images are the data units' means; other rows are drawn around them."""
        noise = Noise(seed, "sample")
        if label is not None and label not in self.classes:
            remedy = (
                f"Choose from {self.classes}."
                if self.classes
                else ("Set generate.up_down, as the hinton2006 preset does, and run `dvc repro`.")
            )
            raise DBNError(f"The generative model has no label {label!r}. {remedy}")
        if self.labelled is None:
            means = sampling.stack_samples(self.density, count, steps, noise)[-1]
        else:
            chosen = [self.classes.index(label)] if label is not None else range(len(self.classes))
            labels = torch.tensor(list(itertools.islice(itertools.cycle(chosen), count)))
            means = self.labelled.sample(labels, steps, noise)
        visible = self.density.layers[0].visible
        drawn = means if self.encoder.image_shape else visible.around(means, noise)
        return torch.from_numpy(self.encoder.with_constants(drawn.numpy()))

    def save(self, folder: Path, estimator: dict[str, Any] | None = None) -> None:
        description = BeliefDescription(
            encoder=self.encoder,
            estimator=estimator or {},
            layers=self.layers,
            hidden=[list(rbm.hidden.layout()) for rbm in self.stack.layers],
            classes=self.classes,
            companion=list(self.companion.hidden.layout()) if self.companion else None,
        )
        weights.save_model(folder, description, self._tensors())

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = files.read_json(folder / DESCRIPTION, BeliefDescription)
        layouts = itertools.pairwise([stored.encoder.layout, *stored.hidden])
        stack = Stack(tuple(RBM.zeros(*pair) for pair in layouts))
        shares = torch.ones(len(stored.classes))
        labelled = LabelledDBN.from_stack(stack, shares) if stored.classes else None
        companion = RBM.zeros(stored.encoder.layout, stored.companion) if stored.companion else None
        belief = cls(stored.encoder, stack, stored.layers, labelled, stored.classes, companion)
        weights.load_into(belief._tensors(), folder, stored)
        return belief

    def _tensors(self) -> dict[str, Tensor]:
        tensors = self.stack.tensors() | (self.labelled.tensors() if self.labelled else {})
        extra = self.companion.tensors() if self.companion else {}
        return tensors | {f"companion.{name}": tensor for name, tensor in extra.items()}
