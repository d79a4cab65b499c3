"""DVC's experiments as one short table."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from dbn.errors import DBNError
from dbn.metrics import METRICS
from dbn.project.graph import COMPARISON
from dbn.report.comparison import Comparison

_WORKSPACE = "workspace"


class Experiment(NamedTuple):
    name: str
    params: dict[str, Any]
    comparison: Comparison


def finished(all_commits: bool) -> list[Experiment]:
    """The workspace, the commit and its experiments, as far as they have a comparison."""
    command = [sys.executable, "-m", "dvc", "exp", "show", "--json", *["-A"] * all_commits]
    shown = subprocess.run(command, capture_output=True, text=True, check=False)
    if shown.returncode:
        raise DBNError(f"`dvc exp show` failed. Run this in a project. {shown.stderr.strip()}")
    return list(_among(json.loads(shown.stdout)))


def table(experiments: list[Experiment]) -> list[list[str]]:
    """A header, then the best on validation first. Only params that differ get a column."""
    every = {key: None for each in experiments for key in each.params}
    varied = [key for key in every if len({str(x.params.get(key)) for x in experiments}) > 1]

    def rank(each: Experiment) -> tuple[str, float]:
        metric = each.comparison.metric
        return metric, METRICS[metric].cost(each.comparison.validation_score)

    rows = [
        [
            "Experiment",
            *varied,
            "Metric",
            "validation_score",
            "Best other arm",
            "Its test gap [95%]",
        ]
    ]
    for name, params, comparison in sorted(experiments, key=rank):
        cost = METRICS[comparison.metric].cost
        others = sorted(
            comparison.differences, key=lambda x: cost(comparison.arms[x].validation.mean)
        )
        rival = [others[0], comparison.gaps()[others[0]]] if others else ["", ""]
        score = comparison.measure, comparison.figure(comparison.validation_score)
        rows.append([name, *(str(params.get(key, "")) for key in varied), *score, *rival])
    return rows


def _among(states: list[Any]) -> Iterator[Experiment]:
    for state in states:
        rev = state["rev"]
        name = state["name"] or (rev if rev == _WORKSPACE else rev[:7])
        with suppress(KeyError, TypeError, ValueError, OSError):  # it has no comparison
            params = dict(_flat(state["data"]["params"]["params.yaml"]["data"]))
            yield Experiment(name, params, Comparison.model_validate_json(_comparison_at(rev)))
        for branch in state.get("experiments") or ():
            executor = branch.get("executor") or {}
            if executor.get("state", "success") == "success":  # others have their baseline's
                yield from _among(branch["revs"])


def _comparison_at(rev: str) -> bytes:
    """DVC's own listing keeps only the numbers of it."""
    if rev == _WORKSPACE:
        return COMPARISON.read_bytes()
    command = ["git", "show", f"{rev}:./{COMPARISON.as_posix()}"]
    return subprocess.run(command, capture_output=True, check=False).stdout


def _flat(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
