"""The saved view of MLflow's runs page that tells one comparison's story."""

import hashlib
import json
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

from filelock import FileLock

from dbn.metrics import METRICS
from dbn.pictures import COLOURS
from dbn.tracking import database
from dbn.tracking.runs import children
from dbn.tracking.sync import SCORE, Tracked, shown_name

_SHARED_VIEW = "mlflow.sharedViewState."  # the experiment's tag behind the UI's own Share button
_DESCRIPTION, _OURS, _LONGEST_TAG = "mlflow.note.content", "Test gaps to", 5000


@dataclass(frozen=True)
class Story:
    """`gaps` has each model's gap to the `baseline` arm, with its interval, as text."""

    metric: str
    baseline: str
    gaps: dict[str, str]


def save_view(root: Path, tracked: Tracked, story: Story) -> str:
    """Of the arms and the references. Returns its key."""
    arms = [run for stage, run in tracked.runs.items() if stage.startswith("finetune@")]
    with FileLock(root / "mlflow.db.lock"), database.connect(root) as (client, experiment):
        parents = (tracked.runs[stage] for stage in ("reference", "probe") if stage in tracked.runs)
        others = [run for parent in parents for run in children(client, experiment, parent)]
        scored = [run.info.run_id for run in others if f"test_{story.metric}" in run.data.metrics]
        for run, colour in zip([*arms, *scored], cycle(COLOURS)):
            client.set_tag(run, "mlflow.runColor", colour)
        view = json.dumps(_view([*arms, *scored], story))
        key = hashlib.sha256(view.encode()).hexdigest()[:16]
        client.set_experiment_tag(experiment, _SHARED_VIEW + key, view)
        # No chart can show an interval. A description that someone else wrote is left alone.
        described = client.get_experiment(experiment).tags.get(_DESCRIPTION, _OURS)
        if described.startswith(_OURS) and story.gaps:
            gaps = " · ".join(f"**{name}** {gap}" for name, gap in story.gaps.items())
            text = f"{_OURS} {story.baseline}, with 95% intervals: {gaps}"
            client.set_experiment_tag(experiment, _DESCRIPTION, text[:_LONGEST_TAG])
    return key


def _view(runs: list[str], story: Story) -> dict[str, Any]:
    metric = METRICS[story.metric]
    title = metric.title + ", %" * (metric.most == 1)
    curve = "energy" if story.metric == "energy" else f"validation_{story.metric}"
    test = shown_name(f"test_{story.metric}")
    charts = {"LINE": f"curves/{shown_name(curve)}", "BAR": test}
    columns = [f"metrics.`{SCORE}`", f"metrics.`{test}`", "params.`architecture`"]
    section = {"uuid": "0", "name": f"Validation and test {title}", "display": True, "columns": 2}
    return {
        "searchFilter": f"attributes.run_id IN ({', '.join(map(repr, runs))})",
        "orderByAsc": True,
        "selectedColumns": [*columns, "attributes.`Dataset`", "attributes.`Models`"],
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or the sections would be sorted by name
        "compareRunSections": [section],
        "compareRunCharts": [
            {"uuid": kind, "type": kind, "metricKey": key, "metricSectionId": "0"}
            | {"runsCountToCompare": len(runs), "xAxisKey": "step", "lineSmoothness": 0}
            for kind, key in charts.items()
        ],
    }
