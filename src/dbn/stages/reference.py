"""Score simpler models on the same rows and labels as the arms."""

from dbn.errors import DBNError
from dbn.learners.evaluation import evaluate_all
from dbn.project.plan import ReferencePlan
from dbn.project.stage import Stage
from dbn.stages.inputs import problem_for
from dbn.store.records import Run


def run(stage: Stage, plan: ReferencePlan) -> Run:
    problem, labels = problem_for(plan), plan.trials.labels
    if len(set(counts := list(map(problem.label_count, labels)))) < len(labels):
        raise DBNError(f"data.labels: on this data the budgets come to {counts}. Keep one of each.")
    runs = evaluate_all(problem.task.references(problem, plan.code_size), problem, stage.out)
    warnings = problem.task.warnings(plan.code_size)
    return Run(name="reference", params={"labels": labels[-1]}, children=runs, warnings=warnings)
