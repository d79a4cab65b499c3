"""Fine-tuning one arm over its label budgets, seeds, folds and learning rates."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dbn import console
from dbn.compute.devices import CPU, Compute
from dbn.data.dataset import Fold
from dbn.errors import DBNError, DivergenceError
from dbn.finetune.network import Network
from dbn.finetune.selftraining import SelfTrainer
from dbn.finetune.tasks import Classify
from dbn.finetune.trainer import Finetuner, predictions
from dbn.settings import FinetuneSettings, Labels
from dbn.store.records import Run
from dbn.study.scoring import Problem, TestScores
from dbn.training.trainer import Trainer

Train = Callable[[Trainer, str], None]


@dataclass(frozen=True)
class ArmResult:
    """`network` is the best seed's by validation; `scores` is (budgets, seeds, test rows).

    All else is that of the last budget.
    """

    run: Run
    network: Network
    scores: NDArray[np.float64]
    confusion: NDArray[np.int64]


@dataclass(frozen=True)
class Arm:
    name: str
    start: Callable[[int], Network]
    problem: Problem
    settings: FinetuneSettings
    compute: Compute
    train: Train

    def run(self, budgets: list[Labels], first_seed: int) -> ArmResult:
        task, dataset = self.problem.task, self.problem.dataset
        seeds, scores = range(first_seed, first_seed + self.settings.seeds), []
        by_budget: dict[int, list[Run]] = {}
        for labels in budgets:
            runs, tests, best = [], [], None
            for seed in seeds:
                run, test, network = self._one_seed(labels, seed)
                runs.append(run)
                tests.append(test)
                cost = task.cost(run.metrics[f"best_validation_{task.metric}"])
                if best is None or cost < best[0]:
                    best = cost, seed, network, run
            by_budget[dataset.label_count(labels)] = runs
            scores.append([test.row_scores() for test in tests])
        assert best is not None
        _, best_seed, network, best_run = best
        if dataset.info.folds > 1:
            network = self._refit(labels, best_seed, best_run)

        summary = Run(
            name=self.name,
            params=self.settings.model_dump() | {"best_seed": best_seed, "labels": labels},
            metrics={key: np.mean([r.metrics[key] for r in runs]) for key in runs[0].metrics},
            curves={key: np.mean([r.curves[key] for r in runs], 0).tolist() for key in run.curves},
            children=runs,
        )
        if len(budgets) > 1:
            summary.by_labels = {
                key: {n: [run.metrics[key] for run in each] for n, each in by_budget.items()}
                for key in (f"best_validation_{task.metric}", f"test_{task.metric}")
            }
        confusion = np.sum([test.confusion for test in tests], 0)
        return ArmResult(summary, network, np.array(scores), confusion)

    def tuner(self, fold: Fold, seed: int, rate: float, name: str) -> Finetuner:
        problem, settings = self.problem, self.settings.model_copy(update={"learning_rate": rate})
        examples = problem.examples(fold.train), problem.examples(fold.validation)
        arguments = self.start(seed), problem.task, examples, settings, seed, self.compute, name
        if not settings.self_training:
            return Finetuner(*arguments)
        if not isinstance(problem.task, Classify):
            raise DBNError(
                "finetune.self_training needs classes, and this data has none. Remove it."
            )
        return SelfTrainer(problem.examples(problem.dataset.pool(fold)).inputs, *arguments)

    def _one_seed(self, labels: Labels, seed: int) -> tuple[Run, TestScores, Network]:
        task, folds = self.problem.task, self.problem.dataset.folds(labels, seed)
        test, histories, choices = TestScores(self.problem), [], []
        for number, fold in enumerate(folds, start=1):
            name = f"{self.name}, seed {seed}" + f", {labels} labels" * (labels != "all")
            tuner = self._at_best_rate(fold, seed, name + f", fold {number}" * (len(folds) > 1))
            network = tuner.best.copy(CPU.device)
            test.add(fold.test, predictions(network, task, self.problem.examples(fold.test)))
            histories.append([[e["train_loss"], e["validation"]] for e in tuner.history])
            choices.append((tuner.best_score, tuner.best_epoch + 1, tuner.rate))
        loss, validation = np.array(histories).transpose(2, 0, 1)
        best_scores, epochs, rates = zip(*choices, strict=True)
        run = Run(
            name=f"{self.name}, seed {seed}",
            params={"seed": seed},
            metrics={
                f"best_validation_{task.metric}": statistics.fmean(best_scores),
                **test.metrics(),
                "best_epoch": statistics.median(epochs),
                "best_learning_rate": statistics.median_low(rates),
            },
            curves={
                "train_loss": loss.mean(0).tolist(),
                f"validation_{task.metric}": validation.mean(0).tolist(),
            },
        )
        return run, test, network

    def _at_best_rate(self, fold: Fold, seed: int, name: str) -> Finetuner:
        """Every fit chooses for itself, so that no other fold's or seed's labels inform it."""
        task, rates, best = self.problem.task, self.settings.rates, None
        for rate in rates:
            title = name + f", rate {rate}" * (len(rates) > 1)
            tuner = self.tuner(fold, seed, rate, title)
            try:
                self.train(tuner, title)
            except DivergenceError:
                if best is None:
                    raise
                console.warn(f"{title} diverged, so this rate and higher ones are passed over.")
                break
            if best is None or task.cost(tuner.best_score) < task.cost(best.best_score):
                best = tuner
        assert best is not None
        return best

    def _refit(self, labels: Labels, seed: int, chosen: Run) -> Network:
        """Train on every label, at the rate and up to the epoch at which the folds did best."""
        rows = self.problem.dataset.final_rows(labels, seed)
        everything = Fold(rows, rows[:0], rows[:0])
        tuner = self.tuner(everything, seed, chosen.metrics["best_learning_rate"], self.name)
        list(islice(tuner.run(), round(chosen.metrics["best_epoch"])))
        return tuner.best.copy(CPU.device)
