"""The report's section on documents, as plain values for its template."""

from typing import Any

import numpy as np

from dbn.models.perplexities import AVERAGES
from dbn.models.topic_study import OURS, RECALLS, STUDY, Study
from dbn.report import plots
from dbn.report.evidence import Evidence
from dbn.report.statistics import paired_interval
from dbn.store import files
from dbn.store.records import Run


def section(evidence: Evidence) -> dict[str, Any] | None:
    if not evidence.belief.topics:
        return None
    study = files.read_json(evidence.output_of("probe") / STUDY, Study)
    run, classes = evidence.run("generate"), np.array(study.classes, float)
    curves = {name: found.curve for name, found in study.retrieval.items()}
    return {
        "topics": list(
            zip(evidence.belief.topics, study.by_documents[OURS].coherence, strict=True)
        ),
        "perplexity": perplexity_table(run),
        "warnings": run.warnings,
        "coherence": coherence_table(study),
        "retrieval": retrieval_table(study),
        "curves": plots.retrieval(RECALLS, curves) if curves else None,
        "map": plots.code_map({"": np.array(study.points)}, np.where(classes < 0, np.nan, classes)),
    }


def perplexity_table(run: Run) -> list[list[str]]:
    titles = {
        key: f"{key.partition('_')[0].capitalize()}, {AVERAGES[key.rpartition('_')[2]]}"
        for key in run.metrics
    }
    rows = (
        [x.name, *(f"{x.metrics[key]:,.0f}" if key in x.metrics else "" for key in titles)]
        for x in run.children
    )
    return [["Perplexity", *titles.values()], *rows] if titles else []


def coherence_table(study: Study) -> list[list[str]]:
    rows = [["Topics", "NPMI [95%]", "Diversity", "NPMI by weights [95%]", "Diversity by weights"]]
    for name in study.by_documents:
        rows.append([f"{name}, {study.sizes[name]:,}"])
        for topics in (study.by_documents[name], study.by_weights[name]):
            rows[-1] += [_interval(topics.coherence, ""), f"{topics.diversity:.2f}"]
    return rows


def retrieval_table(study: Study) -> list[list[str]]:
    precisions = {name: np.array(found.hits) / 10 for name, found in study.retrieval.items()}
    rows = [
        [
            f"{name}, {study.sizes[name]:,}",
            f"{own.mean():.3f}",
            _interval(own - precisions[OURS], "+") * (name != OURS),
        ]
        for name, own in precisions.items()
    ]
    return [["Codes", "Precision at 10", f"Gap to {OURS} [95%]"], *rows] if rows else []


def _interval(values: Any, sign: str) -> str:
    mean, low, high = paired_interval(np.array([values]), np.arange(len(values)))
    return f"{mean:{sign}z.3f} [{low:{sign}z.3f}, {high:{sign}z.3f}]"
