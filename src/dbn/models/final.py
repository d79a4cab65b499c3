"""From an evaluation to the models that a user leaves with."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from dbn.finetune.network import Mean
from dbn.finetune.objective import Batch
from dbn.learners.base import Learner
from dbn.learners.evaluation import Evaluation, Trial, evaluate
from dbn.learners.importance import importance
from dbn.learners.problem import Problem
from dbn.models.predictor import Predictor
from dbn.store.records import FINDINGS, SCORES, Run
from dbn.tasks.base import Task


class _Member(NamedTuple):
    task: Any
    network: Any
    held: list[Batch]


def final_models(
    result: Evaluation, learner: Learner, problem: Problem[Task], layers: list[str]
) -> dict[str, Predictor]:
    """By subfolder: the best seed's model, and for an arm that predicts labels its seeds' mean."""
    trials = result.trials if learner.seeded and problem.task.supervised else result.trials[:1]
    members = [_on_every_label(trial, learner, problem) for trial in trials]
    (task, network, _), encoder = members[0], problem.task.encoder
    models = {"": Predictor(encoder, _calibrated(task, members[:1]).target, network, layers)}
    if len(members) > 1:
        mean = Mean(task.in_own_units(member.network, member.task) for member in members)
        rows = {np.concatenate([fit.fold.validation for fit in t.fits]).tobytes() for t in trials}
        models["mean"] = Predictor(
            encoder, _calibrated(task, members, len(rows) == 1).target, mean, []
        )
    return models


def save_findings(result: Evaluation, network: Any, problem: Problem[Task], folder: Path) -> None:
    """What the report shows of a learner: every seed's outcomes, and more of the best one's."""
    best = result.trials[0]
    found: dict[str, Any] = result.notes | {
        key: rows.float() for key, rows in best.rows.items() if rows.dim() > 1
    }
    found |= {"best_guess": best.rows["guess"]} if "guess" in best.rows else {}
    if columns := importance(best, problem):
        found |= {"columns": list(columns), "importance": list(columns.values())}
        lines = (f"{columns[x]:+.4g}  {x}\n" for x in sorted(columns, key=lambda x: -columns[x]))
        (folder / "importance.txt").write_text("".join(lines), encoding="utf-8")
    np.savez_compressed(folder / FINDINGS, **found, **problem.task.findings(network, problem))


def score_references(learners: dict[str, Any], problem: Problem[Task], out: Path) -> list[Run]:
    """Their test rows' scores go to one file, in the order of the runs. Some have a model."""
    runs, scores = [], []
    for name, learner in learners.items():
        runs.append((result := evaluate(name, learner, problem)).run)
        scores.append(result.scores)
        if learner.stored_as:
            (model,) = final_models(result, learner, problem, []).values()
            model.save(out / learner.stored_as)
            save_findings(result, model.network, problem, out / learner.stored_as)
            result.run.params["model"] = learner.stored_as
    np.save(out / SCORES, scores)
    return runs


def _on_every_label(trial: Trial, learner: Learner, problem: Problem[Task]) -> _Member:
    """After cross-validation it is fitted once more, with the settings that the folds chose."""
    if len(trial.fits) == 1:
        (only,) = trial.fits
        return _Member(only.task, only.fitted.network, [only.held] if only.held else [])
    fitted = learner.fit(fit := replace(problem.final_fit(trial.seed), choices=trial.run.metrics))
    return _Member(fit.task, fitted.network, [fold.held_for(fit, fitted) for fold in trial.fits])


def _calibrated(task: Task, members: list[_Member], same_rows: bool = True) -> Task:
    """On all folds' validation rows: averaged over the seeds if they share them, or else pooled."""
    if not members[0].held:
        return task
    guesses, targets = ([torch.cat([fold[n] for fold in m.held]) for m in members] for n in (0, 1))
    if same_rows:
        return task.calibrated(torch.stack(guesses).mean(0), targets[0])
    return task.calibrated(torch.cat(guesses), torch.cat(targets))
