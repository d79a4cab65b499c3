"""The time to the held-out log-likelihood that scikit-learn reaches in 20 epochs at its best rate.

784 x 500 at batch 100, on the bundled digits sampled to bits. Both sides choose their rate on
validation rows from one grid, and one AIS judges all the weights.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from trainers import digits, estimator, scikit_learn

from dbn.compute.noise import Noise
from dbn.rbm.likelihood import log_partition
from dbn.rbm.model import RBM, Sides

RATES = (0.03, 0.1, 0.3, 1.0)
OUR_EPOCHS = (2, 4, 6, 8, 12, 20)
AIS_STEPS, AIS_CHAINS = 3000, 50


@dataclass(frozen=True)
class Outcome:
    rate: float
    seconds: float
    validation: float
    test: float
    test_by_reverse_ais: float


def attempt(train: Any, parts: list[Any], epochs: int, rate: float, seed: int = 0) -> Outcome:
    time.sleep(0.2)
    began = time.perf_counter()
    model = train(parts[0], 500, 100, epochs, learning_rate=rate, random_state=seed)
    seconds = time.perf_counter() - began

    rows, validation, test = map(torch.from_numpy, parts)
    rbm = RBM.initial(Sides([("bernoulli", 784)], [("bernoulli", 500)]), rows.mean(0), Noise(0))
    rbm.weight.copy_(torch.tensor(model.components_))
    rbm.visible_bias.copy_(torch.tensor(model.intercept_visible_))
    rbm.hidden_bias.copy_(torch.tensor(model.intercept_hidden_))
    log_z = log_partition(rbm, validation, AIS_STEPS, AIS_CHAINS, Noise(0))
    assert log_z.reverse is not None
    held, tested = (-float(rbm.free_energy(part).mean()) for part in (validation, test))
    return Outcome(rate, seconds, held - log_z.value, tested - log_z.value, tested - log_z.reverse)


def best(name: str, train: Any, parts: list[Any], epochs: int) -> Outcome:
    outcomes = (attempt(train, parts, epochs, rate) for rate in RATES)
    winner = max(outcomes, key=lambda outcome: outcome.validation)
    print(
        f"{name}, {epochs} epochs at rate {winner.rate}: {winner.seconds:.2f} s, {winner.test:.1f} "
        f"nats ({winner.test_by_reverse_ais:.1f} by reverse AIS)",
        flush=True,
    )
    return winner


def main() -> None:
    pixels = digits()
    bits = (np.random.default_rng(0).random(pixels.shape) < pixels).astype(np.float32)
    parts = np.split(bits, [4000, 4500])
    theirs = best("scikit-learn", scikit_learn, parts, 20)
    for epochs in OUR_EPOCHS:
        if (
            ours := best("RBMTransformer", estimator, parts, epochs)
        ).validation >= theirs.validation:
            print(f"Reached in {ours.seconds / theirs.seconds:.2f} of scikit-learn's time.")
            return
    print("Not reached.")


if __name__ == "__main__":
    main()
