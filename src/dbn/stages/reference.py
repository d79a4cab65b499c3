"""Score simpler models on the same rows and labels as the arms."""

from dbn.errors import DBNError
from dbn.learners.evaluation import evaluate_all
from dbn.project.graph import output_of
from dbn.project.plan import ReferencePlan
from dbn.project.stage import Stage
from dbn.store.datasets import load_dataset
from dbn.store.records import Run
from dbn.tasks.base import problem_of


def run(stage: Stage, plan: ReferencePlan) -> Run:
    problem, task = problem_of(load_dataset(output_of("prepare")), plan.budgets.stratified)
    counts = list(map(problem.label_count, budgets := plan.budgets.labels))
    if len(set(counts)) < len(counts):
        raise DBNError(f"data.labels: on this data the budgets come to {counts}. Keep one of each.")
    learners = task.references(problem, plan.code_size)
    runs = evaluate_all(learners, problem, budgets, range(*plan.seeds), stage.out)
    warnings = task.warnings(plan.code_size)
    return Run(name="reference", params={"labels": budgets[-1]}, children=runs, warnings=warnings)
