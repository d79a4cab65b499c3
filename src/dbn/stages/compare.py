"""Compare the arms, and write the reports."""

import shutil
from pathlib import Path

from dbn.project.graph import output_of
from dbn.project.plan import ComparePlan
from dbn.project.stage import Stage
from dbn.report.comparison import Comparison
from dbn.report.evidence import Evidence
from dbn.report.pages import render
from dbn.report.terminal import summary
from dbn.stages.inputs import problem_for
from dbn.store.files import write_bytes
from dbn.store.models import DESCRIPTION, WEIGHTS
from dbn.store.records import Run

REPORTS = Path("reports")
FOR_GIT = ("index.html", "README.md", "comparison.json", "curves.csv", "curves.png", "features.png")


def run(stage: Stage, plan: ComparePlan) -> Run:
    evidence = Evidence(output_of, plan.starts, problem_for(plan))
    return publish(stage, render(evidence), evidence.comparison, evidence.arms)


def publish(
    stage: Stage, report: dict[str, bytes], comparison: Comparison, arms: dict[str, Run]
) -> Run:
    REPORTS.mkdir(exist_ok=True)
    for name, content in report.items():
        write_bytes(stage.out / name, content)
        if name in FOR_GIT:
            write_bytes(REPORTS / name, content)

    print(summary(comparison))
    assert comparison.best is not None
    (stage.out / "best").mkdir()
    for name in (DESCRIPTION, WEIGHTS):
        shutil.copyfile(Path(comparison.best.path, name), stage.out / "best" / name)
    metrics = {"validation_score": comparison.validation_score}
    for arm, result in comparison.arms.items():
        metrics[f"{arm}.validation_{comparison.metric}"] = result.validation.mean
        metrics[f"{arm}.test_{comparison.metric}"] = result.test.mean
    for arm, difference in comparison.differences.items():
        metrics |= {f"{arm}.difference_{end}": value for end, value in difference}
    params = {key: arms[comparison.baseline].params[key] for key in ("architecture", "parameters")}
    notes = comparison.verdicts() + comparison.recommendation()
    params["best"] = comparison.best.name
    return Run(name="compare", params=params, metrics=metrics, notes=notes)
