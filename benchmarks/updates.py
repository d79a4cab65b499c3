"""The time of one RBM update, here and in the peers, and the peak memory of a fit.

The trainers take turns, so that a busy moment hits them alike. A cell is the median of the rounds'
milliseconds, and in brackets that of the rounds' speed against the fastest peer. Linux only.
"""

import multiprocessing
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from trainers import PEERS, TRAINERS, digits

ROUNDS = 3
# inputs, hidden units, batch size: rows, epochs
WORK = {
    (784, 500, 10): (2500, 2),
    (784, 500, 100): (5000, 10),
    (784, 500, 1000): (5000, 5),
    (500, 2000, 10): (1000, 2),
    (500, 2000, 100): (5000, 2),
    (500, 2000, 1000): (5000, 2),
}
HEADLINE, HEADLINE_ROUNDS = (784, 500, 100), 7


def milliseconds(name: str, rows: Any, hidden: int, batch: int, epochs: int) -> float:
    time.sleep(0.2)  # the last library's idle threads spin for a while
    began = time.perf_counter()
    TRAINERS[name](rows, hidden, batch, epochs)
    return 1000 * (time.perf_counter() - began) / (epochs * len(rows) / batch)


def peak_megabytes(name: str, rows: Any) -> int:
    TRAINERS[name](rows, 2000, 1000, 1)
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1000


def main() -> None:
    pixels = digits()
    mixed = pixels @ np.random.default_rng(0).normal(0, 0.2, (784, 500)).astype(np.float32)
    data = {784: pixels, 500: 1 / (1 + np.exp(2 - mixed))}  # dense, as an upper layer's rows are
    for train in TRAINERS.values():
        train(pixels[:200], 500, 100, 1)

    columns = {}
    for (inputs, hidden, batch), (rows, epochs) in WORK.items():
        rounds = HEADLINE_ROUNDS if (inputs, hidden, batch) == HEADLINE else ROUNDS
        work = data[inputs][:rows], hidden, batch, epochs
        times = pd.DataFrame(
            [{name: milliseconds(name, *work) for name in TRAINERS} for _ in range(rounds)]
        )
        speeds = times.rdiv(times[times[PEERS].median().idxmin()], axis=0).median()
        columns[f"{inputs}×{hidden}, {batch}"] = [
            f"{ms:.2f} ({speed:.2f}×)" for ms, speed in zip(times.median(), speeds, strict=True)
        ]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        peaks = [fresh.apply(peak_megabytes, (name, data[500])) for name in TRAINERS]
    print(pd.DataFrame(columns, index=list(TRAINERS)).assign(MB=peaks).to_string())


if __name__ == "__main__":
    main()
