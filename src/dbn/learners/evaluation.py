"""The one routine that scores a learner, over budgets, seeds and folds."""

import statistics
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.rows import Rows
from dbn.finetune.objective import Objective
from dbn.learners.base import Fitted, Learner
from dbn.learners.problem import Problem
from dbn.settings import Labels
from dbn.store.records import SCORES, Run


@dataclass(frozen=True)
class Trial:
    """One seed's figures, and what it did on each test row. `fitted` is the last fold's."""

    run: Run
    rows: dict[str, Tensor]
    task: Any
    fitted: Fitted


@dataclass(frozen=True)
class Evaluation:
    """`scores` is (budgets, seeds, test rows). All else is of the last budget: the task's `notes`
    are (seeds, test rows), and `best` is the seed that validation prefers."""

    run: Run
    scores: NDArray[np.float64]
    notes: dict[str, Any]
    best: Trial


def evaluate(name: str, learner: Learner, problem: Problem[Objective]) -> Evaluation:
    """All learners meet the same rows, so their scores pair up."""
    task, scores, by_budget = problem.task, [], {}
    validation, test = f"best_validation_{task.metric}", f"test_{task.metric}"
    for labels in problem.trials.labels:
        runs, rows, best = list[Run](), [], None
        differs = learner.seeded or (labels != "all" and task.supervised)
        for seed in problem.trials.seeds:
            title = f"{name}, seed {seed}"
            if differs or not runs:
                trial = _trial(title, learner, problem, labels, seed)
            runs.append(trial.run.model_copy(update={"name": title, "params": {"seed": seed}}))
            rows.append(trial.rows)
            best = min(best or trial, trial, key=lambda t: task.cost(t.run.metrics[validation]))
        by_budget[problem.label_count(labels)] = runs
        notes = {key: np.array([seed[key].numpy() for seed in rows]) for key in rows[0]}
        scores.append(notes.pop("score"))
    assert best is not None
    summary = Run(
        name=name,
        params={"labels": labels},
        metrics={key: np.mean([run.metrics[key] for run in runs]) for key in runs[0].metrics},
        curves={key: np.mean([r.curves[key] for r in runs], 0).tolist() for key in runs[0].curves},
        children=runs,
    )
    for key in (validation, test) if len(by_budget) > 1 else ():
        summary.by_labels[key] = {n: [r.metrics[key] for r in by] for n, by in by_budget.items()}
    return Evaluation(summary, np.array(scores), notes, best)


def _trial(title: str, learner: Learner, problem: Problem[Any], labels: Labels, seed: int) -> Trial:
    folds, pieces, fits = problem.folds(labels, seed), [], []
    title += f", {labels} labels" * (labels != "all")
    for number, fold in enumerate(folds, start=1):
        fit = replace(problem.fit(fold, seed), title=title + f", fold {number}" * (len(folds) > 1))
        fits.append(learner.fit(fit))
        for inputs, targets in problem.examples(fold.test, task := fit.task).in_order():
            pair = fits[-1].predict(inputs), targets
            pieces.append({"loss": task.row_losses(*pair)} | task.row_notes(*pair))
    last = fits[-1]
    rows = {key: torch.cat([piece[key] for piece in pieces]) for key in pieces[0]}
    losses, tested = rows.pop("loss").double(), np.concatenate([fold.test for fold in folds])
    rows["score"] = task.row_scores(losses, Rows(problem.dataset.targets, tested))
    scores = {task.metric: float(rows["score"].mean())} | task.side_scores(losses, rows)
    metrics = {f"best_validation_{task.metric}": statistics.fmean(f.validation for f in fits)}
    metrics |= {f"test_{key}": score for key, score in scores.items()}
    metrics |= {key: statistics.median_low(f.choices[key] for f in fits) for key in last.choices}
    curves = {key: np.mean([f.curves[key] for f in fits], 0).tolist() for key in last.curves}
    run = Run(name=title, params={"seed": seed}, metrics=metrics, curves=curves)
    return Trial(run, rows, task, last)


def evaluate_all(learners: dict[str, Learner], problem: Problem[Objective], out: Path) -> list[Run]:
    """Their test rows' scores go to one file, in the order of the runs."""
    results = [evaluate(name, learner, problem) for name, learner in learners.items()]
    np.save(out / SCORES, [result.scores for result in results])
    return [result.run for result in results]
