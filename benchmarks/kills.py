"""Kill a small pipeline at random moments; each time, `dvc repro` must end in the same bytes.

Run `python benchmarks/kills.py [KILLS]`. Kills alternate between DVC alone and all its processes.
"""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from dbn.project.scaffold import lay_out

PARAMS = {
    "data": {"source": "data/rows.npz", "folds": 1},
    "rbm": {"epochs": 250, "algorithm": "pcd"},
    "layers": {"rbm1": {"hidden": 16, "input": "data"}, "rbm2": {"hidden": 8, "input": "rbm1"}},
    "top": "rbm2",
    "finetune": {"epochs": 60, "seeds": 2},
    "generate": {"gibbs_steps": 20, "ais_steps": 20},
}


def results(project: Path) -> dict[Path, bytes]:
    paths = [
        p for name in ("artifacts", "results", "reports") for p in project.glob(f"{name}/**/*.*")
    ]
    return {path.relative_to(project): path.read_bytes() for path in paths}


def tracked(project: Path) -> list[tuple[str, str, int]]:
    """Each live run's name, status and number of metric points."""
    query = """SELECT name, status, (SELECT count(*) FROM metrics m WHERE m.run_uuid = r.run_uuid)
               FROM runs r WHERE lifecycle_stage = 'active' OR status = 'RUNNING' ORDER BY name"""
    return sqlite3.connect(project / "mlflow.db").execute(query).fetchall()


def repro(project: Path, kill_after: float | None = None, whole_group: bool = False) -> bool:
    """Whether the run reached its end."""
    with (project / "log").open("a") as log:
        process = subprocess.Popen(
            ["dvc", "repro"], cwd=project, stdout=log, stderr=log, start_new_session=True
        )
    try:
        if process.wait(kill_after):
            sys.exit(f"dvc repro failed:\n{(project / 'log').read_text()[-2000:]}")
    except subprocess.TimeoutExpired:
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        return False
    subprocess.run(["dbn", "summary"], cwd=project, check=True, capture_output=True)
    return True


def main(wanted: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Path(scratch, "fresh")
        lay_out(fresh, None)
        (fresh / "params.yaml").write_text(yaml.safe_dump(PARAMS))
        bits = np.random.default_rng(0).random((300, 20)) < 0.3
        np.savez(fresh / "data/rows.npz", x=bits, y=bits[:, :3].sum(1) > 0)
        unbroken, began = shutil.copytree(fresh, Path(scratch, "unbroken")), time.monotonic()
        repro(unbroken)
        longest_life = (time.monotonic() - began) / 6

        moments, kills = random.Random(0), 0
        while kills < wanted:
            project = shutil.copytree(fresh, Path(scratch, f"after {kills}"))
            while not repro(project, moments.uniform(0.5, longest_life), kills % 2 == 0):
                kills += 1
            resumed = (project / "log").read_text().count("Resuming")
            same = results(project) == results(unbroken), tracked(project) == tracked(unbroken)
            print(
                f"{kills} kills, {resumed} resumptions: same bytes {same[0]}, same runs {same[1]}"
            )
            if not all(same):
                sys.exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
