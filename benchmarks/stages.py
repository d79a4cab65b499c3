"""Each stage's seconds in the default `dvc repro`, with tracking: in release 0.1.0, in this one,
and in this one beside a busy process for each core. It needs the repository's git history."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from dbn.finetune.fused import kernel as for_backprop
from dbn.project.scaffold import lay_out
from dbn.rbm.fused import kernel as for_rbms
from dbn.report.comparison import Comparison
from dbn.store import files

FIRST_RELEASE = "0e14de4"


def repro(project: Path, **environment: str) -> dict[str, float]:
    name, began, spent = "DVC's start", time.perf_counter(), {}
    command, env = ["dvc", "repro"], os.environ | environment
    with subprocess.Popen(command, cwd=project, env=env, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout or ():
            if started := re.match(r"Running stage '(.*)'", line):
                spent[name] = time.perf_counter() - began
                name, began = started[1], time.perf_counter()
    if dvc.returncode:
        sys.exit("dvc repro failed.")
    spent[name] = time.perf_counter() - began
    arms = files.read_json(project / "reports/comparison.json", Comparison).arms
    print(project.name, *(f"{arm} {100 * x.test.mean:.2f}%" for arm, x in arms.items()), sep=", ")
    return spent | {"whole": sum(spent.values())}


@contextmanager
def busy_cores() -> Iterator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    processes = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def main(folder: Path) -> None:
    began = time.perf_counter()
    for kernel in (for_rbms, for_backprop):
        kernel.warm_up()
    print(f"Compiling or loading the kernels: {time.perf_counter() - began:.1f} s")
    old, quiet, busy = (folder / name for name in ("0.1.0", "quiet", "busy"))
    subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], old], check=True)
    subprocess.run(["git", "checkout", "--quiet", FIRST_RELEASE], cwd=old, check=True)
    for project in (quiet, busy):
        lay_out(project, None)
    seconds = {old.name: repro(old, PYTHONPATH=str(old / "src")), quiet.name: repro(quiet)}
    with busy_cores():
        seconds[busy.name] = repro(busy)
    table = pd.DataFrame(seconds).reindex(list(seconds[quiet.name]))
    table["quiet / 0.1.0"], table["busy / quiet"] = (
        table.quiet / table[old.name],
        table.busy / table.quiet,
    )
    print(table.round(2).to_string(na_rep=""))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
