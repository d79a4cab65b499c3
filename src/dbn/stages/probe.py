"""What the stack knows before fine-tuning: probes, reconstructions, and references made of it."""

from dataclasses import replace

import numpy as np

from dbn.compute.rows import Rows
from dbn.finetune.objective import Examples, Model
from dbn.learners.base import Reference
from dbn.learners.evaluation import evaluate_all
from dbn.learners.probes import probe
from dbn.learners.references.pca import pca
from dbn.learners.references.supervised import linear
from dbn.models.belief import Belief
from dbn.project.graph import output_of
from dbn.project.plan import ReferencePlan
from dbn.project.stage import Stage
from dbn.store.datasets import load_dataset
from dbn.store.records import FINDINGS, Run
from dbn.tasks.base import problem_of

_ROWS_FOR_PCA = 10_000


def run(stage: Stage, plan: ReferencePlan) -> Run:
    problem, task = problem_of(load_dataset(output_of("prepare")), plan.budgets.stratified)
    belief, budgets, seeds = (
        Belief.load(output_of(plan.built_on[1])),
        plan.budgets.labels,
        range(*plan.seeds),
    )
    stack, fit = belief.stack, problem.fit(problem.folds(budgets[-1], seeds[0])[0], seeds[0])

    models: dict[str, Model] = {}
    if task.shows_reconstructions:
        models["original"] = lambda rows: rows
        for depth, name in enumerate(belief.layer_names, start=1):
            models[f"up to {name} and back"] = stack.lowest(depth).reconstruct
        rows = Rows.of(problem.dataset.rows).subset(problem.dataset.info.train)
        size = min(stack.layers[0 if task.supervised else -1].hidden.size, len(rows), _ROWS_FOR_PCA)
        if size < belief.encoder.width:  # otherwise PCA is the identity
            everything = replace(fit, train=Examples(rows, rows), limit=_ROWS_FOR_PCA)
            models[f"PCA, {size} components"] = pca(everything, size)
    np.savez(
        stage.out / FINDINGS,
        allow_pickle=False,
        **{name: problem.rebuilt_by(m) for name, m in models.items()},
    )

    return Run(
        name="probe",
        params={"labels": budgets[-1], "architecture": stack.architecture()},
        curves=probe(Reference(linear), fit, stack) if task.supervised else {},
        children=evaluate_all(task.stack_references(stack), problem, budgets, seeds, stage.out),
    )
