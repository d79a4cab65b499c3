"""Score simpler models on the same rows and labels as the arms."""

import numpy as np

from dbn.data.encoding.documents import DocumentEncoder
from dbn.errors import DBNError
from dbn.learners.problem import Problem
from dbn.learners.references.tuned import rivals
from dbn.models.final import score_references
from dbn.project.plan import ReferencePlan
from dbn.project.stage import Stage
from dbn.stack.blueprint import blueprint
from dbn.stack.model import Stack
from dbn.stages.inputs import problem_for
from dbn.store.records import Run
from dbn.tasks.base import Task


def run(stage: Stage, plan: ReferencePlan) -> Run:
    problem, labels = problem_for(plan), plan.trials.labels
    if len(set(counts := list(map(problem.label_count, labels)))) < len(labels):
        raise DBNError(f"data.labels: on this data the budgets come to {counts}. Keep one of each.")
    _require_suited(plan, problem)
    learners = problem.task.references(problem, plan.code_size)
    learners |= rivals(plan.references, problem.task.encoder, Stack())
    runs = score_references(learners, problem, stage.out)
    warnings = problem.task.warnings(plan.code_size) + _poor_draws(problem)
    return Run(name="reference", params={"labels": labels[-1]}, children=runs, warnings=warnings)


def _require_suited(plan: ReferencePlan, problem: Problem[Task]) -> None:
    if plan.needs_classes and not problem.task.has_classes:
        raise DBNError(f"{plan.needs_classes[0]} needs classes, and this data has none. Remove it.")
    if plan.needs_labels and not problem.task.supervised:
        raise DBNError("`references` need a target to predict. Set data.target, or remove them.")
    if plan.needs_images and not (problem.task.image_shape and problem.task.supervised):
        raise DBNError(f"{plan.needs_images[0]} needs images with labels. Add those, or remove it.")
    if plan.not_for_documents and isinstance(problem.task.encoder, DocumentEncoder):
        raise DBNError(f"{plan.not_for_documents[0]} does not serve documents. Remove it.")
    if plan.needs_bits and any(kind != "bernoulli" for kind, _ in problem.task.encoder.layout):
        raise DBNError(
            "An arm with `start: dbm` needs bernoulli visible units throughout. Set data.units: "
            "bernoulli and drop columns of categories, or remove the arm."
        )
    if not all(x.zeros().exact for x in blueprint(problem.task.encoder.layout, plan.up_down)):
        raise DBNError(
            "generate.up_down needs bernoulli hidden units, but over number columns `auto` gives "
            "rectified ones. Set rbm.units: bernoulli, or remove it."
        )


def _poor_draws(problem: Problem[Task]) -> list[str]:
    warnings, targets = [], problem.dataset.targets
    for labels in problem.trials.labels if problem.task.has_classes else ():
        folds = [fold for seed in problem.trials.seeds for fold in problem.folds(labels, seed)]
        if poor := sum(
            not (np.ptp(targets[f.train]) and np.ptp(targets[f.validation])) for f in folds
        ):
            warnings.append(
                f"With {labels} labels, {poor} of {len(folds)} fits see one class only in their "
                "training or validation rows. Raise data.labels, or set data.stratify_labels."
            )
    return warnings
