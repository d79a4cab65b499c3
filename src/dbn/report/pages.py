"""Writing the reports folder."""

import base64
import io
import itertools
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from dbn.pictures import features_picture
from dbn.report import plots, sections
from dbn.report.evidence import Evidence
from dbn.store import files
from dbn.study.probes import probe


def render(evidence: Evidence) -> dict[str, bytes]:
    """Each file of the report by name."""
    comparison, belief, info = evidence.comparison, evidence.belief, evidence.problem.dataset.info
    charts = {
        "curves": plots.learning_curves(evidence.arms, comparison),
        "health": plots.health(belief.layers),
        "features": features_picture(belief.stack.layers[0].weight, info.encoder.image_shape),
    }
    if comparison.by_labels:
        charts["labels"] = plots.label_efficiency(comparison)
    if info.target.task == "reconstruct":
        charts["codes"] = sections.code_map(evidence)
    elif info.target.supervised:
        scores = probe(evidence.problem, belief.stack, evidence.labels, evidence.seed)
        charts["probes"] = plots.probes(scores, belief.layer_names, comparison)
    content = {
        "comparison": comparison,
        "info": info,
        "arms": evidence.arms,
        "charts": charts,
        "features": sections.features(evidence),
        "reconstructions": sections.reconstructions(evidence)
        if info.target.task != "recommend"
        else None,
        "warnings": [warning for layer in belief.layers for warning in layer.warnings],
        "confusion": sections.confusion(evidence) if info.target.task == "classify" else None,
        "generation": sections.generation(evidence),
        "class_colour": plots.class_colour,
    }
    return {
        "index.html": _fill("index.html.jinja", content),
        "README.md": _fill("README.md.jinja", content),
        "comparison.json": files.as_json(comparison),
        "curves.csv": _curves_table(evidence),
        **{f"{name}.png": _png(chart) for name, chart in charts.items()},
    }


def _fill(template: str, content: dict[str, Any]) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=".html" in template,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["embedded"] = _embedded
    return environment.get_template(template).render(content).encode()


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", optimize=True)
    return buffer.getvalue()


def _embedded(image: Image.Image) -> str:
    return "data:image/png;base64," + base64.b64encode(_png(image)).decode()


def _curves_table(evidence: Evidence) -> bytes:
    """For `dvc plots`. An arm with fewer epochs has empty cells."""
    key = f"validation_{evidence.comparison.metric}"
    curves = ([f"{value:.6g}" for value in run.curves[key]] for run in evidence.arms.values())
    rows = enumerate(itertools.zip_longest(*curves, fillvalue=""), start=1)
    lines = [["epoch", *evidence.arms], *([str(epoch), *values] for epoch, values in rows)]
    return "".join(",".join(line) + "\n" for line in lines).encode()
