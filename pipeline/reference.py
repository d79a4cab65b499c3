"""Score simpler models on the same rows and labels as the arms."""

from dbn.errors import DBNError
from dbn.project.plan import ReferencePlan, output_of
from dbn.project.stage import Stage, run_stage
from dbn.store.datasets import load_dataset
from dbn.store.records import Run
from dbn.study.references import score_references
from dbn.study.scoring import Problem


def reference(stage: Stage, plan: ReferencePlan) -> Run:
    problem = Problem(load_dataset(output_of("prepare")))
    info, labels = problem.dataset.info, plan.budgets[-1]
    counts = [problem.dataset.label_count(budget) for budget in plan.budgets]
    if len(set(counts)) < len(counts):
        raise DBNError(f"data.labels: on this data the budgets come to {counts}. Keep one of each.")
    models = score_references(problem, plan.code_size, labels, range(*plan.seeds))
    run = Run(name="reference", params={"labels": labels}, children=models)
    if info.target.task == "reconstruct" and plan.code_size >= info.encoder.width:
        run.warnings.append(
            f"A code of {plan.code_size} units does not reduce {info.encoder.width} inputs. Narrow "
            "the top layer and set data.task: reconstruct, as the autoencoder preset does."
        )
    return run


if __name__ == "__main__":
    run_stage(ReferencePlan, reference)
