"""Writing the reports folder."""

import base64
import io
import itertools
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from dbn import tasks
from dbn.pictures import features_picture
from dbn.report import documents, plots, sections
from dbn.report.evidence import Evidence
from dbn.settings import STARTS
from dbn.store import files
from dbn.store.records import Run


def render(evidence: Evidence) -> dict[str, bytes]:
    """Each file of the report by name."""
    comparison, belief, info = evidence.comparison, evidence.belief, evidence.problem.dataset.info
    charts = {
        "curves": plots.learning_curves(evidence.arms, comparison),
        "health": plots.health(belief.layers),
        "features": features_picture(
            belief.stack.lowest(1).features_in_input_space(), info.encoder.image_shape
        ),
    }
    if comparison.by_labels:
        charts["labels"] = plots.label_efficiency(comparison)
    if scores := evidence.run("probe").curves:
        charts["probes"] = plots.probes(scores, belief.layer_names, comparison)
    findings = {name: evidence.findings(folder) for name, folder in evidence.models.items()}
    best = comparison.best.name if comparison.best else comparison.baseline

    def chart(name: str, image: Image.Image) -> Image.Image:
        return charts.setdefault(name, image)

    content = evidence.task.section(findings, best) | {
        "comparison": comparison,
        "info": info,
        "arms": evidence.arms,
        "findings": findings,
        "best": best,
        "importance": sections.importance(findings[best]),
        "charts": charts,
        "features": sections.features(evidence),
        "rebuilt": evidence.findings(evidence.output_of("probe")),
        "warnings": [warning for layer in belief.layers for warning in layer.warnings],
        "doubts": evidence.run("reference").warnings
        + [x for x in info.notes if x.startswith("Warning")],
        "generation": sections.generation(evidence),
        "documents": documents.section(evidence),
        "reconstruction": partial(sections.reconstruction, evidence),
        "chart": chart,
        "plots": plots,
    }
    return {
        "index.html": fill("index.html.jinja", content),
        "README.md": fill("README.md.jinja", content),
        "comparison.json": files.as_json(comparison),
        "curves.csv": curves_table(evidence.every_arm, f"validation_{comparison.metric}"),
        **{f"{name}.png": png(chart) for name, chart in charts.items()},
    }


def fill(template: str, content: dict[str, Any], *folders: Path) -> bytes:
    environment = Environment(
        loader=FileSystemLoader([Path(__file__).parent, Path(tasks.__file__).parent, *folders]),
        autoescape=".html" in template,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["embedded"] = _embedded
    return environment.get_template(template).render(content).encode()


def png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def _embedded(image: Image.Image) -> str:
    return "data:image/png;base64," + base64.b64encode(png(image)).decode()


def curves_table(runs: dict[str, Run], key: str, digits: str = ".6g") -> bytes:
    """For `dvc plots`, which wants a column for each built-in start. Cells may be empty."""
    curves = {arm: runs[arm].curves[key] if arm in runs else [] for arm in [*STARTS, *runs]}
    texts = ([f"{value:{digits}}" for value in curve] for curve in curves.values())
    rows = enumerate(itertools.zip_longest(*texts, fillvalue=""), start=1)
    lines = [["epoch", *curves], *([str(epoch), *values] for epoch, values in rows)]
    return "".join(",".join(line) + "\n" for line in lines).encode()
