"""Score simpler models on the same rows and labels as the arms."""

from dbn.project.plan import ReferencePlan, output_of
from dbn.project.stage import Stage, run_stage
from dbn.store.datasets import load_dataset
from dbn.store.records import Run
from dbn.study.references import score_references
from dbn.study.scoring import Problem


def reference(stage: Stage, plan: ReferencePlan) -> Run:
    problem = Problem(load_dataset(output_of("prepare")))
    models = score_references(problem, plan.code_size, plan.labels, range(*plan.seeds))
    return Run(name="reference", params={"labels": plan.labels}, children=models)


if __name__ == "__main__":
    run_stage(ReferencePlan, reference)
