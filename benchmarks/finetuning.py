"""A fine-tuning epoch of a 784-500-500-1000 net against a plain float32 PyTorch loop."""

import itertools
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from trainers import digits

from dbn.compute.devices import Compute
from dbn.compute.rows import Rows
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.target import Target
from dbn.finetune.objective import Examples
from dbn.finetune.starts import network_for
from dbn.finetune.trainer import Finetuner
from dbn.rbm.model import Sides
from dbn.settings import FinetuneSettings
from dbn.stack.model import Stack
from dbn.tasks.base import task_for

SIZES, DROPOUT, ROUNDS = (784, 500, 500, 1000), 0.2, 9


def plain(pixels: Any, labels: Any) -> Callable[[], object]:
    blocks = ([nn.Dropout(DROPOUT), nn.Linear(*pair), nn.Sigmoid()] for pair in pairwise(SIZES))
    body = [module for block in blocks for module in block]
    net = nn.Sequential(*body, nn.Dropout(DROPOUT), nn.Linear(SIZES[-1], 10))
    optimiser, loss = torch.optim.AdamW(net.parameters()), nn.CrossEntropyLoss(label_smoothing=0.1)
    inputs, targets = torch.from_numpy(pixels), torch.from_numpy(labels)

    def epoch() -> None:
        for batch in torch.randperm(len(inputs)).split(100):
            optimiser.zero_grad()
            loss(net(inputs[batch]), targets[batch]).backward()
            optimiser.step()

    return epoch


def ours(pixels: Any, labels: Any, compute: Compute) -> Callable[[], object]:
    task = task_for(Target(task="classify", classes=list("0123456789")), ArrayEncoder.fit(pixels))
    layers = [Sides([("bernoulli", v)], [("bernoulli", h)]) for v, h in itertools.pairwise(SIZES)]
    network = network_for("random", Stack(), layers, task, 0)
    examples = Examples(Rows.of(pixels), Rows.of(labels[:, None]))
    settings = FinetuneSettings(dropout=DROPOUT, input_dropout=DROPOUT)
    tuner = Finetuner(network, task, (examples, None), settings, 0, compute)
    return lambda: tuner.run_epoch(0)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    pixels, compute = digits(), Compute.resolve("cpu")
    labels = np.arange(len(pixels)) % 10  # the time does not depend on them
    loops = plain(pixels, labels), ours(pixels, labels, compute)
    times = [[seconds(loop) for loop in loops] for _ in range(ROUNDS)]
    theirs, own = np.median(times, axis=0)
    speed = statistics.median(first / second for first, second in times)
    print(
        f"A fine-tuning epoch in {compute.describe()['precision']}: {own:.2f} s against "
        f"{theirs:.2f} s, {speed:.2f} times as fast."
    )


if __name__ == "__main__":
    main()
