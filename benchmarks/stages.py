"""Each stage's time in the default `dvc repro`, and its start-up: the time to import its code."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dbn.project.scaffold import lay_out


def seconds(project: Path, *command: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=project, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def repro(project: Path) -> dict[str, float]:
    name, began, spent = "DVC's start", time.perf_counter(), {}
    with subprocess.Popen(["dvc", "repro"], cwd=project, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout or ():
            if started := re.match(r"Running stage '(.*)'", line):
                spent[name] = time.perf_counter() - began
                name, began = started[1], time.perf_counter()
    if dvc.returncode:
        sys.exit("dvc repro failed.")
    return spent | {name: time.perf_counter() - began}


def main(project: Path) -> None:
    lay_out(project, None)
    spent = repro(project)
    for stage, total in list(spent.items())[1:]:
        kind = stage.partition("@")[0]
        imports = "import dbn.pipeline" + f", dbn.stages.{kind}" * (kind not in ("plan", "start"))
        start_up = seconds(project, sys.executable, "-c", imports)
        print(f"{stage}: {total:.1f} s, start-up {start_up:.1f} s")
    again = seconds(project, "dvc", "repro")
    print(f"dvc repro: {sum(spent.values()):.0f} s, and {again:.1f} s with nothing to do.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
