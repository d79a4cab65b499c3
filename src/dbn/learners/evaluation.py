"""The one routine that scores a learner, over budgets, seeds and folds."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from dbn.compute.threads import side_by_side
from dbn.finetune.objective import Batch, Objective, joined
from dbn.learners.base import Fit, Fitted, Fold, Learner
from dbn.learners.problem import Problem
from dbn.settings import Labels
from dbn.store.records import Run

MOST_KEPT_SEEDS = 10


@dataclass(frozen=True)
class FoldFit:
    """`held` are the validation rows' decoded predictions and targets, which calibrated `task`."""

    fold: Fold
    fitted: Fitted
    task: Any
    held: Batch | None

    @classmethod
    def of(cls, fold: Fold, fit: Fit, fitted: Fitted) -> Self:
        held = fit.task.held_out(fitted.predict, fit.validation.spread(fit.limit))
        return cls(fold, fitted, fit.task.calibrated(*held) if held else fit.task, held)

    def held_for(self, final: Fit, fitted: Fitted) -> Any:
        """`held`, as a stand-in for a model that has seen those rows too.

        Each fit ends with an offset of its own, which shows on the rows that both trained on.
        """
        both = final.train.subset(
            np.flatnonzero(np.isin(final.train.inputs.index, self.fold.train))
        )
        models = (final.task, fitted), (self.task, self.fitted)
        theirs, own = (task.held_out(model.predict, both.spread(5000)) for task, model in models)
        return (
            self.held
            and theirs
            and own
            and (self.held[0] + (theirs[0] - own[0]).mean(0), self.held[1])
        )


@dataclass(frozen=True)
class Trial:
    """One seed's figures and fits, and the outcome of each test row."""

    seed: int
    run: Run
    fits: list[FoldFit]
    rows: dict[str, Tensor]


@dataclass(frozen=True)
class Evaluation:
    """`scores` is (budgets, seeds, test rows). All else is of the last budget: `notes` are the
    outcomes of one number a row, (seeds, test rows), and `trials` are the first few distinct
    seeds', after the one that validation prefers."""

    run: Run
    scores: NDArray[np.float64]
    notes: dict[str, Any]
    trials: list[Trial]


def evaluate(name: str, learner: Learner, problem: Problem[Objective]) -> Evaluation:
    """All learners meet the same rows, so their scores pair up."""
    task, seeds, scores, by_budget = problem.task, problem.trials.seeds, [], {}
    validation, test = f"best_validation_{task.metric}", f"test_{task.metric}"
    for labels in problem.trials.labels:
        runs, rows, kept, best = list[Run](), [], list[Trial](), None
        differs = learner.seeded or (labels != "all" and task.supervised)
        each = side_by_side if learner.shares_cores else map
        fresh = each(
            partial(_trial, name, learner, problem, labels), seeds[: None if differs else 1]
        )
        for new, seed in zip_longest(fresh, seeds):
            if new:
                trial = new
                kept += [trial] * (len(kept) < MOST_KEPT_SEEDS)
            own = {"name": f"{name}, seed {seed}", "params": {"seed": seed}}
            runs.append(trial.run.model_copy(update=own))
            rows.append({key: values for key, values in trial.rows.items() if values.dim() == 1})
            best = min(best or trial, trial, key=lambda t: task.cost(t.run.metrics[validation]))
        by_budget[problem.label_count(labels)] = runs
        notes = {key: np.array([seed[key].numpy() for seed in rows]) for key in rows[0]}
        scores.append(notes.pop("score"))
    assert best is not None
    shared = [key for key in runs[0].metrics if all(key in run.metrics for run in runs)]
    summary = Run(
        name=name,
        params={"labels": labels},
        metrics={key: np.mean([run.metrics[key] for run in runs]) for key in shared},
        curves={key: np.mean([r.curves[key] for r in runs], 0).tolist() for key in runs[0].curves},
        children=runs,
    )
    for key in (validation, test) if len(by_budget) > 1 else ():
        summary.by_labels[key] = {n: [r.metrics[key] for r in by] for n, by in by_budget.items()}
    others = [trial for trial in kept if trial is not best][: MOST_KEPT_SEEDS - 1]
    return Evaluation(summary, np.array(scores), notes, [best, *others])


def tested(
    fits: list[FoldFit],
    problem: Problem[Any],
    limit: int = 0,
    change: Callable[[Tensor], Tensor] | None = None,
) -> dict[str, Tensor]:
    """The outcomes of the folds' test rows, or of up to `limit` a fold under some `change`."""
    pieces = []
    for fit in fits:
        examples = problem.examples(fit.fold.test, fit.task)
        examples = examples.spread(limit).then(change) if change else examples
        pieces.append(fit.task.outcomes_of(fit.fitted.predict, examples))
    return joined(pieces)


def _trial(name: str, learner: Learner, problem: Problem[Any], labels: Labels, seed: int) -> Trial:
    folds, fits, task = problem.folds(labels, seed), [], problem.task
    title = f"{name}, seed {seed}" + f", {labels} labels" * (labels != "all")
    for number, fold in enumerate(folds, start=1):
        fit = replace(problem.fit(fold, seed), title=title + f", fold {number}" * (len(folds) > 1))
        fits.append(FoldFit.of(fold, fit, learner.fit(fit)))
    rows, each = tested(fits, problem), [fit.fitted for fit in fits]
    scores = {task.metric: task.value(rows)} | task.side_scores(rows)
    metrics = {f"best_validation_{task.metric}": statistics.fmean(f.validation for f in each)}
    metrics |= {f"test_{key}": score for key, score in scores.items()}
    for key in {key: None for fitted in each for key in fitted.choices}:
        metrics[key] = statistics.median_low(f.choices[key] for f in each if key in f.choices)
    curves = {key: np.mean([f.curves[key] for f in each], 0).tolist() for key in each[0].curves}
    run = Run(name=title, metrics=metrics, curves=curves)
    return Trial(seed, run, fits, rows | {"score": task.row_scores(rows)})
