"""The time of one update in the `pretrain` stage's loop on CUDA, beside scikit-learn on the CPU."""

import sys
from functools import partial

import numpy as np
import torch
from trainers import digits, scikit_learn, stage
from updates import milliseconds

COPIES = 12  # of the bundled digits, which makes an epoch as long as one of MNIST


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit(
            "torch finds no CUDA device here. Install a CUDA build of it, on a machine with one."
        )
    rows = np.tile(digits() > 0.5, (COPIES, 1)).astype(np.float32)
    peer = milliseconds(scikit_learn, rows, 500, 100, 1)
    print(f"784×500, batch 100. scikit-learn: {peer:.2f} ms")
    for algorithm in ("cd", "pcd"):
        for precision in ("float32", "auto"):
            train = partial(stage, algorithm=algorithm, device="cuda", precision=precision)
            train(rows[:200], 500, 100, 1)
            own = milliseconds(train, rows, 500, 100, 20)
            name = f"{torch.cuda.get_device_name()}, {algorithm}, {precision}"
            print(f"{name}: {own:.3f} ms ({peer / own:.0f}×)")


if __name__ == "__main__":
    main()
