"""Fine-tuning one arm over its seeds and folds."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from dbn.core.compute import CPU, Compute
from dbn.core.trainer import Trainer
from dbn.data.dataset import Dataset
from dbn.finetune.network import Network
from dbn.finetune.trainer import Finetuner, predictions, resolve_dropout
from dbn.settings import FinetuneSettings, Labels
from dbn.store.records import Run
from dbn.study.scoring import Problem, TestScores

Train = Callable[[Trainer, str], None]


@dataclass(frozen=True)
class ArmResult:
    """`network` is the best seed's by validation; `scores` is (seeds, test rows)."""

    run: Run
    network: Network
    scores: NDArray[np.float64]
    confusion: NDArray[np.int64]


@dataclass(frozen=True)
class Arm:
    name: str
    start: Callable[[int], Network]
    settings: FinetuneSettings
    labels: Labels
    compute: Compute

    def run(self, dataset: Dataset, first_seed: int, train: Train) -> ArmResult:
        problem = Problem(dataset)
        settings = resolve_dropout(self.settings, dataset.info.encoder.layout, problem.task)
        runs, tests = [], []
        best = None
        for seed in range(first_seed, first_seed + settings.seeds):
            run, test, network = self._one_seed(problem, settings, seed, train)
            runs.append(run)
            tests.append(test)
            rank = problem.task.cost(run.metrics[f"best_validation_{problem.task.metric}"])
            if best is None or rank < best[0]:
                best = rank, seed, network, round(run.metrics["best_epoch"])
        assert best is not None
        _, best_seed, network, epochs = best
        if dataset.info.folds > 1:
            network = self._refit(problem, settings, best_seed, epochs)
        summary = Run(
            name=self.name,
            params=settings.model_dump() | {"best_seed": best_seed, "labels": self.labels},
            metrics={
                key: statistics.fmean(r.metrics[key] for r in runs) for key in runs[0].metrics
            },
            curves={
                key: np.mean([r.curves[key] for r in runs], 0).tolist() for key in runs[0].curves
            },
            children=runs,
        )
        scores = np.stack([test.row_scores() for test in tests])
        return ArmResult(summary, network, scores, np.sum([test.confusion for test in tests], 0))

    def _one_seed(
        self, problem: Problem, settings: FinetuneSettings, seed: int, train: Train
    ) -> tuple[Run, TestScores, Network]:
        task, folds = problem.task, problem.dataset.folds(self.labels, seed)
        test, histories, best_epochs = TestScores(problem), [], []
        for number, fold in enumerate(folds, start=1):
            name = f"{self.name}, seed {seed}" + (f", fold {number}" if len(folds) > 1 else "")
            examples = problem.examples(fold.train), problem.examples(fold.validation)
            tuner = Finetuner(self.start(seed), task, examples, settings, seed, self.compute, name)
            train(tuner, name)
            network = tuner.best.copy(CPU.device)
            test.add(fold.test, predictions(network, task, problem.examples(fold.test)))
            histories.append([[e["train_loss"], e["validation"]] for e in tuner.history])
            best_epochs.append(tuner.best_epoch)
        loss, validation = np.array(histories).transpose(2, 0, 1)
        run = Run(
            name=f"{self.name}, seed {seed}",
            params={"seed": seed},
            metrics={
                f"best_validation_{task.metric}": validation[range(len(folds)), best_epochs].mean(),
                **test.metrics(),
                "best_epoch": statistics.median(best_epochs) + 1,
            },
            curves={
                "train_loss": loss.mean(0).tolist(),
                f"validation_{task.metric}": validation.mean(0).tolist(),
            },
        )
        return run, test, network

    def _refit(
        self, problem: Problem, settings: FinetuneSettings, seed: int, epochs: int
    ) -> Network:
        """Train on every label, and stop where the folds did best."""
        examples = problem.examples(problem.dataset.final_rows(self.labels, seed)), None
        tuner = Finetuner(self.start(seed), problem.task, examples, settings, seed, self.compute)
        list(islice(tuner.run(), epochs))
        return tuner.best.copy(torch.device("cpu"))
