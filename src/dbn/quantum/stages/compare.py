"""Compare the arms, and write the reports."""

from pathlib import Path

from PIL import Image

from dbn.project.graph import output_of
from dbn.project.stage import Stage
from dbn.quantum import charts
from dbn.quantum.evidence import Evidence
from dbn.quantum.plan import ComparePlan
from dbn.report import pages
from dbn.stages.compare import publish
from dbn.store import files
from dbn.store.records import Run, read_record

_TEMPLATES = Path(charts.__file__).parent


def run(stage: Stage, plan: ComparePlan) -> Run:
    evidence, prepared = Evidence(plan.starts), read_record(output_of("prepare")).run
    comparison, arms = evidence.comparison, evidence.arms
    drawn = {"curves": charts.descent(evidence), "features": charts.observables(evidence)}
    content = {
        "comparison": comparison,
        "arms": arms,
        "prepared": prepared,
        "charts": drawn,
        "samples": {path.stem: Image.open(path) for path in output_of("generate").glob("*.png")},
        "is_summed": "summed_energy" in arms[comparison.baseline].curves,
    }
    report = {
        "index.html": pages.fill("ground_state.html.jinja", content, _TEMPLATES),
        "README.md": pages.fill("ground_state.md.jinja", content, _TEMPLATES),
        "comparison.json": files.as_json(comparison),
        "curves.csv": pages.curves_table(arms, "energy", ".9g"),
        **{f"{name}.png": pages.png(chart) for name, chart in drawn.items()},
    }
    return publish(stage, report, comparison, arms)
