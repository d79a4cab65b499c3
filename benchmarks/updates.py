"""The time of one RBM update, here and in the peers.

The trainers take turns, so that a busy moment hits them alike. A cell is the median of the rounds'
milliseconds, and in brackets that of the rounds' speed against scikit-learn.
"""

import time
from typing import Any

import numpy as np
import pandas as pd
from trainers import PEERS, SCIKIT_LEARN, TRAINERS, Train, digits

ROUNDS = 3
# rows, hidden units, batch size: how many rows, and epochs. The first is a default `pretrain`.
WORK = {
    ("binary", 500, 100): (5000, 50),
    ("grey", 500, 10): (2000, 2),
    ("grey", 500, 100): (5000, 4),
    ("grey", 500, 1000): (5000, 3),
    ("dense", 2000, 10): (1000, 1),
    ("dense", 2000, 100): (3000, 1),
    ("dense", 2000, 1000): (3000, 1),
}
MOST_EPOCHS_OF_A_PEER = 3  # unlike sparse sums, their products cost the same in every epoch


def milliseconds(train: Train, rows: Any, hidden: int, batch: int, epochs: int) -> float:
    time.sleep(0.1)  # the last library's idle threads spin for a while
    began = time.perf_counter()
    train(rows, hidden, batch, epochs)
    return 1000 * (time.perf_counter() - began) / (epochs * len(rows) / batch)


def main() -> None:
    pixels = digits()
    mixed = pixels @ np.random.default_rng(0).normal(0, 0.2, (784, 500)).astype(np.float32)
    dense = 1 / (1 + np.exp(2 - mixed))  # as an upper layer's rows are
    data = {"binary": np.float32(pixels > 0.5), "grey": pixels, "dense": dense}
    for train in TRAINERS.values():
        train(pixels[:200], 500, 100, 1)

    columns = {}
    for (kind, hidden, batch), (count, epochs) in WORK.items():
        rows, few = data[kind][:count], min(epochs, MOST_EPOCHS_OF_A_PEER)
        times = pd.DataFrame(
            {
                name: milliseconds(train, rows, hidden, batch, few if name in PEERS else epochs)
                for name, train in TRAINERS.items()
            }
            for _ in range(ROUNDS)
        )
        speeds = times.rdiv(times[SCIKIT_LEARN], axis=0).median()
        columns[f"{kind} {rows.shape[1]}×{hidden}, {batch}"] = [
            f"{ms:.2f} ({speed:.1f}×)" for ms, speed in zip(times.median(), speeds, strict=True)
        ]
    print(pd.DataFrame(columns, index=list(TRAINERS)).to_string())


if __name__ == "__main__":
    main()
