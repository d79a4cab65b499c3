"""Peak memory of each stage on 200,000 made-up documents over 20,000 words, for one epoch."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from sklearn.datasets import dump_svmlight_file

from dbn.project.params import PARAMS, read_params
from dbn.project.plan import make_plans
from dbn.project.scaffold import lay_out

DOCUMENTS, WORDS, LENGTH, SUBJECTS = 200_000, 20_000, 100, 20


def write_counts(folder: Path) -> None:
    """Words follow Zipf's law, and each subject has the rarer ones in an order of its own."""
    random, subjects = np.random.default_rng(0), np.arange(DOCUMENTS) % SUBJECTS
    ranks = (WORDS ** random.random((DOCUMENTS, LENGTH), np.float32)).astype(np.int32) - 1
    words = np.where(ranks < 100, ranks, (ranks + 997 * subjects[:, None]) % WORDS).astype(np.int32)
    starts = np.arange(0, words.size + 1, LENGTH, dtype=np.int32)
    counts = csr_array((np.ones(words.size, np.int64), words.ravel(), starts), (DOCUMENTS, WORDS))
    counts.sum_duplicates()
    dump_svmlight_file(counts, subjects, str(folder / "train.libsvm"))
    (folder / "vocabulary.txt").write_text("\n".join(f"w{n}" for n in range(WORDS)), "utf-8")


def run(project: Path, stage: str) -> None:
    script, began = f"pipeline/{stage.partition('@')[0]}.py", time.perf_counter()
    command = [sys.executable, script, f"plan/{stage}.json"]
    process = subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{stage} failed.")
    print(
        f"{stage}: {time.perf_counter() - began:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB", flush=True
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        changes = {
            "data": {"source": "counts", "labels": 2000},
            "rbm": {"epochs": 1},
            "finetune": {"epochs": 1, "seeds": 1},
            "generate": {"ais_steps": 20},
        }
        lay_out(project := Path(folder), "text", changes)
        (project / "counts").mkdir()
        # In a process of its own, as a child starts with its parent's peak.
        subprocess.run([sys.executable, __file__, project / "counts"], check=True)
        for stage in ("plan", *(plan.stage for plan in make_plans(read_params(project / PARAMS)))):
            run(project, stage)


if __name__ == "__main__":
    write_counts(Path(sys.argv[1])) if sys.argv[1:] else main()
