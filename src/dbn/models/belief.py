"""A pretrained stack that takes raw rows: it embeds, scores, completes and invents them."""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.types import Device

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.data.encoding.apply import apply
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.documents import DocumentEncoder
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.raw import chunks
from dbn.errors import DBNError
from dbn.models.plausibility import blame, scorer
from dbn.rbm import health
from dbn.rbm.couplings import coupling_for
from dbn.rbm.mixture import Mixture
from dbn.rbm.model import RBM, Sides
from dbn.rbm.trainer import RBMTrainer
from dbn.rbm.units.layout import make_units
from dbn.rbm.words import WordTrainer
from dbn.settings import (
    DBM,
    DENOISING,
    PRETRAINED,
    DenoisingSettings,
    LayerShape,
    MachineSettings,
    RBMSettings,
)
from dbn.stack import sampling
from dbn.stack.blueprint import blueprint
from dbn.stack.boltzmann import DeepMachine, JointTrainer, doubled_trainer, undoubled
from dbn.stack.denoising import DenoisingTrainer
from dbn.stack.labelled import LabelledDBN
from dbn.stack.model import Stack
from dbn.store import files, weights
from dbn.store.descriptions import DESCRIPTION, BeliefDescription, LayerInfo
from dbn.store.records import as_curves
from dbn.training.trainer import Train, quietly

IMPUTATION_STEPS = 200
_QUANTILES = 1000
_ROWS_TO_IMITATE = 5000
_ROUNDING = 1e-9  # equal rows' scores may differ by this share, in batches of other sizes


@dataclass(frozen=True)
class Belief:
    """`labelled` and its `classes` are there after up-down tuning, and `machine` after the joint
    training of a deep Boltzmann machine. Either then gives the samples.

    Gibbs chains of rectified units run away, so a stack that starts with them gets a `companion`
    with binary hidden units to sample, score and impute with. Chains cannot cross between a
    table's modes, so every table has a companion, which is a mixture.
    """

    encoder: ArrayEncoder | TableEncoder
    stack: Stack = field(default_factory=Stack)
    layers: list[LayerInfo] = field(default_factory=list)
    labelled: LabelledDBN | None = None
    classes: list[str] = field(default_factory=list)
    companion: RBM | None = None
    score_quantiles: list[float] = field(default_factory=list)
    machine: DeepMachine | None = None
    topics: list[list[str]] = field(default_factory=list)  # each first-layer unit's words

    @property
    def density(self) -> Stack:
        """The layers that serve as the model of the data."""
        if isinstance(self.encoder, DocumentEncoder):
            raise DBNError(
                "A model of documents does not draw, score or complete them. Use `dbn topics`, "
                "`dbn similar` or `dbn embed`."
            )
        if self.companion is not None:
            return Stack((self.companion,))
        if not (exact := self.stack.exact_part()):
            raise DBNError(
                "This stack's first layer defines no distribution to draw from or score with. Use "
                "bernoulli hidden units, or results/generate of a run with `generate` on."
            )
        return exact

    @property
    def density_encoder(self) -> ArrayEncoder | TableEncoder:
        """The one whose units `density` has. A companion takes each number as one unit."""
        return self.encoder if self.companion is None else self.encoder.plain

    def for_density(self, rows: Tensor) -> Tensor:
        """Rows of the stack's visible units, as `density` takes them."""
        if self.companion is None or not self.encoder.has_steps:
            return rows
        return torch.from_numpy(self.encoder.collapse(rows.numpy()))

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
            rows = self.passed_up(rows, on.device)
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
        start: str = PRETRAINED,
        denoising: DenoisingSettings | None = None,
    ) -> tuple[Self, RBMSettings]:
        """With one more layer, trained on the top's training and validation rows as that `start`
        needs it. And what each `auto` came to."""
        data = self.encoder.layout, self.encoder.image_shape
        below, maps = self.stack.layers[-1].sides.passes_up if self.stack else data
        own_seed = int(Noise(seed, "layer", len(self.stack)).host.integers(2**63))
        (sides,) = blueprint(below, {name: shape}, maps)
        trainer: RBMTrainer | DenoisingTrainer
        if start == DENOISING:
            assert denoising
            cells = np.arange(rows[0].width) if self.stack else self.encoder.cell_of_unit
            both = settings, denoising
            trainer = DenoisingTrainer(sides, rows[0], cells, both, own_seed, compute, name)
        elif start == DBM:
            trainer = doubled_trainer(
                sides, rows, not self.stack, settings, own_seed, compute, name
            )
        else:
            kind = WordTrainer if make_units(below).counts else RBMTrainer
            trainer = kind.afresh(sides, rows[0], settings, own_seed, compute, rows[1], name)
        train(trainer, name)
        rbm, curves = trainer.rbm.copy(), as_curves(trainer.history)
        warnings = [] if start == DENOISING else health.warnings(name, trainer.history, rbm.visible)
        info = LayerInfo(name=name, curves=curves, warnings=warnings)
        rbm = undoubled(rbm, sides, not self.stack) if start == DBM else rbm
        return self.plus(rbm, info), trainer.settings

    def jointly_trained(
        self,
        rows: tuple[Rows, Rows | None],
        settings: tuple[RBMSettings, MachineSettings],
        seed: int,
        compute: Compute,
        train: Train = quietly,
    ) -> Self:
        """Two layers grown for a deep Boltzmann machine as one, and the stack that imitates it."""
        name, sample = "the deep Boltzmann machine", rows[0].spread(_ROWS_TO_IMITATE).take()
        start = DeepMachine.from_stack(self.stack, self.stack.up(sample).mean(0))
        trainer = JointTrainer(start.copy(compute.device), rows, settings, seed, compute, name)
        train(trainer, name)
        machine, (lower, upper) = trainer.machine.copy(), self.layers
        joint = {f"joint_{key}": curve for key, curve in as_curves(trainer.history).items()}
        found = {"curves": upper.curves | joint, "warnings": trainer.warnings()}
        layers = [lower, upper.model_copy(update=found)]
        return replace(self, stack=machine.feed_forward(sample), layers=layers, machine=machine)

    def passed_up(self, rows: Rows, device: Device = "cpu") -> Rows:
        """The next layer's data from the top's, in the half precision that the pipeline stores."""
        top = self.stack.layers[-1].copy(device)
        return rows.then(lambda visible: top.output(visible.to(device)).half())

    def embed(self, raw: Any, depth: int, device: Device = "cpu") -> NDArray[np.float64]:
        precise = Stack(tuple(rbm.copy(device).double() for rbm in self.stack.layers[:depth]))
        return apply(lambda rows: precise.up(rows.to(device)).cpu(), self.encoder, raw)

    def score(self, raw: Any) -> dict[str, NDArray[Any]]:
        """Columns in which higher is more plausible, and then a table's columns most to blame."""
        encoder = self.density_encoder
        score, log_probability = apply(scorer(self.density), encoder, raw).T
        columns = {"score": score, "log_probability": log_probability}
        if self.score_quantiles:
            below = np.searchsorted(self.score_quantiles, score + _ROUNDING * abs(score), "right")
            columns["percentile"] = 100 * below / len(self.score_quantiles)
        mixture = Mixture.of(self.companion and self.companion.double())
        if mixture and isinstance(encoder, TableEncoder):
            columns |= blame(mixture, encoder, raw)
        return columns

    def ranked_among(self, rows: Rows) -> Self:
        """With the quantiles of these encoded rows' scores, from which percentiles are read."""
        score, count = scorer(self.density), min(len(rows), _QUANTILES)
        pieces = rows.then(self.for_density).chunks()
        scores = torch.cat([score(chunk.double())[:, 0] for chunk in pieces]).sort().values
        middles = (2 * torch.arange(count) + 1) * len(scores) // (2 * count)
        return replace(self, score_quantiles=scores[middles].tolist())

    def impute(self, raw: Any, seed: int) -> NDArray[np.float32]:
        """Rows of `density_encoder`, with each unknown unit at its mean given the known ones."""
        noise, encoder, filled = Noise(seed, "impute"), self.density_encoder, []
        for piece in chunks(raw, width=encoder.width):
            rows, known = map(torch.from_numpy, (encoder.encode(piece), encoder.known(piece)))
            gaps = ~known.all(1)
            if gaps.any():
                first = self.density.layers[0]
                rows[gaps] = sampling.impute(
                    first, rows[gaps], known[gaps], IMPUTATION_STEPS, noise
                )
            filled.append(rows.numpy())
        return np.concatenate(filled)

    def chains(self, count: int, steps: int, noise: Noise, snapshots: int = 1) -> Tensor:
        """Means of the data units, (snapshots, count, inputs), as the chains cool and mix."""
        source = Stack((self.machine.rbm,)) if self.machine and not self.companion else self.density
        means = sampling.stack_samples(source, count, steps, noise, snapshots)
        return means[..., : self.density_encoder.width]

    def sample(self, count: int, steps: int, seed: int, label: str | None = None) -> Tensor:
        """Rows of `density_encoder`: an image is its units' means, others are drawn around them."""
        noise = Noise(seed, "sample")
        if label is not None and label not in self.classes:
            remedy = (
                f"Choose from {self.classes}."
                if self.classes
                else ("Set generate.up_down, as the hinton2006 preset does, and run `dvc repro`.")
            )
            raise DBNError(f"The generative model has no label {label!r}. {remedy}")
        source = self.density
        if self.labelled is None:
            means = self.chains(count, steps, noise)[-1]
        else:
            chosen = [self.classes.index(label)] if label is not None else range(len(self.classes))
            labels = torch.tensor(list(itertools.islice(itertools.cycle(chosen), count)))
            means = self.for_density(self.labelled.sample(labels, steps, noise))
        visible = source.layers[0].visible
        drawn = means if self.encoder.image_shape else visible.around(means, noise)
        return torch.from_numpy(self.encoder.with_constants(drawn.numpy()))

    def save(self, folder: Path, estimator: dict[str, Any] | None = None) -> None:
        description = BeliefDescription(
            encoder=self.encoder,
            estimator=estimator or {},
            layers=self.layers,
            hidden=[list(rbm.hidden.layout()) for rbm in self.stack.layers],
            geometries=[rbm.coupling.geometry for rbm in self.stack.layers],
            classes=self.classes,
            companion=list(self.companion.hidden.layout()) if self.companion else None,
            machine=self.machine is not None,
            topics=self.topics,
            score_quantiles=self.score_quantiles,
        )
        weights.save_model(folder, description, self._tensors())

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = files.read_json(folder / DESCRIPTION, BeliefDescription)
        stack = Stack()
        for hidden, geometry in itertools.zip_longest(stored.hidden, stored.geometries):
            below = stack.layers[-1].sides.passes_up[0] if stack else stored.encoder.layout
            stack = stack.plus(Sides(below, hidden, coupling_for(geometry)).zeros())
        shares = torch.ones(len(stored.classes))
        labelled = LabelledDBN.from_stack(stack, shares) if stored.classes else None
        plain = stored.encoder.plain.layout
        companion = RBM.zeros(plain, stored.companion) if stored.companion else None
        belief = cls(stored.encoder, stack, stored.layers, labelled, stored.classes, companion)
        belief = replace(belief, machine=DeepMachine.from_stack(stack) if stored.machine else None)
        weights.load_into(belief._tensors(), folder, stored)
        return replace(belief, score_quantiles=stored.score_quantiles, topics=stored.topics)

    def _tensors(self) -> dict[str, Tensor]:
        tensors = self.stack.tensors() | (self.labelled.tensors() if self.labelled else {})
        others = {
            "companion": self.companion,
            "machine": self.machine.rbm if self.machine else None,
        }
        for part, rbm in others.items():
            tensors |= {f"{part}.{name}": x for name, x in (rbm.tensors() if rbm else {}).items()}
        return tensors
