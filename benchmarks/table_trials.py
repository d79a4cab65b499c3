"""Scoring a recipe for tables on validation rows, with the ideas that are no settings."""

import copy
import math
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from ruamel.yaml import YAML
from sklearn.preprocessing import QuantileTransformer
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.data.dataset import Dataset
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_source
from dbn.finetune.objective import Batch
from dbn.finetune.trainer import Finetuner
from dbn.learners.arm import Arm
from dbn.learners.base import Fit, Fitted
from dbn.project import scaffold
from dbn.project.params import Params
from dbn.settings import Labels
from dbn.stack.denoising import swapped
from dbn.store.datasets import load_dataset, save_dataset
from dbn.studies import suite
from dbn.studies.workbench import Workbench
from dbn.tasks.base import prepare_source, problem_of

Idea = Callable[[Arm, Fit], Fitted]
FIRST_SEED = 500  # the suite's own runs draw other labels


@dataclass(frozen=True)
class Recipe:
    """`changes` go over the preset. `recode` gives the encoded rows anew."""

    changes: dict[str, Any] = field(default_factory=dict)
    idea: Idea = Arm.fit
    recode: Callable[[Dataset], Any] | None = None


class Table:
    def __init__(self, path: Path) -> None:
        task = suite.task_settings(read_source(Source(source=str(path), target=-1)))
        self.text = scaffold.changed(scaffold.params_text("table", suite.settings_for(path)), task)
        self.benches: dict[str, Workbench] = {}
        self.folder = tempfile.TemporaryDirectory()

    def shortfall(self, recipe: Recipe, model: str, labels: Labels, draws: int) -> float:
        """The mean log of 1 - AUC, or of 1 - R², on validation rows that the fit did not see."""
        text = scaffold.changed(self.text, recipe.changes)
        params = Params.model_validate(YAML(typ="safe").load(text))
        bench = self._bench(params, recipe)
        problem, logs = problem_of(bench.dataset, params.trials), []
        for seed in range(FIRST_SEED, FIRST_SEED + draws):
            (fold,), (whole,) = problem.folds(labels, seed), problem.folds()
            fit = problem.fit(fold, seed)
            # An arm that keeps its last epoch needs no validation rows, so all of them can judge.
            blind = replace(fit, validation=fit.validation.subset(fold.train[:0]))
            arm = bench.arm(params, model)
            if not fit.task.has_classes:
                arm.settings = arm.settings.model_copy(update={"self_training": False})
            judges = problem.examples(whole.validation, fit.task)
            rows = fit.task.outcomes_of(recipe.idea(arm, blind).predict, judges)
            score = fit.task.value(rows)
            missed = 1 - score if fit.task.has_classes else score**2 / float(rows["truth"].var())
            logs.append(math.log(max(missed, 1e-3)))
        return statistics.fmean(logs)

    def _bench(self, params: Params, recipe: Recipe) -> Workbench:
        if (key := f"{params.data} {recipe.recode}") not in self.benches:
            (folder := Path(self.folder.name, str(len(self.benches)))).mkdir()
            own = params.data.model_dump(exclude={"labels", "stratify_labels"})
            save_dataset(folder, prepare_source(Source(**own)))
            dataset = load_dataset(folder)
            rows = recipe.recode(dataset) if recipe.recode else dataset.rows
            self.benches[key] = Workbench(replace(dataset, rows=rows))
        return self.benches[key]


def hard_steps(dataset: Dataset) -> Any:
    return dataset.rows.round()


def normal_quantiles(dataset: Dataset) -> Any:
    rows, (kind, numbers) = dataset.rows.copy(), dataset.info.encoder.layout[0]
    if kind == "gaussian":
        ranks = QuantileTransformer(output_distribution="normal", random_state=0)
        ranks.fit(rows[dataset.info.train, :numbers])
        rows[:, :numbers] = ranks.transform(rows[:, :numbers]).clip(-3, 3)
    return rows


def swapping(rate: float) -> Idea:
    """Fine-tuning on rows in which some cells are other rows'."""

    def idea(arm: Arm, fit: Fit) -> Fitted:
        task: Any = copy.copy(fit.task)
        donors, cells = fit.pool.spread(1000).take(), torch.from_numpy(task.encoder.cell_of_unit)
        task.corrupt = lambda x, y, _, noise: (swapped(x, donors, cells, rate, noise), y)
        return arm.fit(replace(fit, task=task))

    return idea


def averaging(count: int) -> Idea:
    def idea(arm: Arm, fit: Fit) -> Fitted:
        each = [arm.fit(replace(fit, seed=fit.seed + 100 * n)) for n in range(count)]
        return Fitted(lambda rows: torch.stack([x.predict(rows) for x in each]).mean(0), math.nan)

    return idea


def hybrid(weight: float) -> Idea:
    """Backprop plus `weight` times contrastive divergence on unlabelled rows, in the first layer
    (Larochelle and Bengio, 2008)."""

    def idea(arm: Arm, fit: Fit) -> Fitted:
        pool, pretrained = fit.pool.spread(5000).take(), arm.stack.layers[0]

        class Hybrid(Finetuner):
            def loss(self, batch: Batch, progress: float, noise: Noise) -> Tensor:
                matrix, bias, *_ = self.network.tensors().values()
                rbm = replace(pretrained, weight=matrix, hidden_bias=bias)
                rows = pool[noise.host.integers(len(pool), size=50)]
                with torch.no_grad():
                    dreamt = rbm.gibbs(rows, noise)
                gap = (rbm.free_energy(rows) - rbm.free_energy(dreamt)).mean()
                return super().loss(batch, progress, noise) + weight * gap

        def train(tuner: Any, title: str) -> None:
            tuner.__class__, tuner.fused = Hybrid, None  # the kernel knows no second objective
            tuner.finish()

        return replace(arm, train=train).fit(fit)

    return idea
