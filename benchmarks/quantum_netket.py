"""The time to a relative energy error on critical Ising rings, beside NetKet.

    python benchmarks/quantum_netket.py PYTHON

PYTHON is that of an environment with NetKet; it runs this file too. Both sides train one model in
float64 from random weights: a symmetric RBM with ψ = √p. They draw as many samples a step, and
solve with the same diagonal shift. Each takes its fastest rate from one grid, NetKet its fastest
number of chains too, and is then timed with new seeds. A run has arrived when the mean energy of
its last steps has. Compiling is timed apart, as warming up. Both run on the cores that this
process may use.
"""

import io
import itertools
import math
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from statistics import fmean, median
from typing import Any

RINGS = {16: 1e-3, 32: 1e-4}  # spins, and the error to reach
HIDDEN, SAMPLES, SHIFT = 64, 1000, 0.01
RATES, TUNING_SEEDS, SEEDS = (0.35, 0.25, 0.5), (0, 1, 2), (3, 4, 5, 6, 7)
WINDOW, PATIENCE = 10, 10.0  # steps; seconds

GoOn = Callable[[float], bool]  # told each step's energy
Train = Callable[[float, int, GoOn], None]  # given a rate and a seed


def ours(spins: int) -> dict[str, Train]:
    from dbn.quantum.paulis import parse_terms
    from dbn.quantum.settings import Descent, Form
    from dbn.quantum.system import System
    from dbn.quantum.vmc import EnergyTrainer

    lines = [x for n in range(spins) for x in (f"-X{n}", f"-Z{n} Z{(n + 1) % spins}")]
    ring = System(
        title="ring",
        shape=[spins],
        terms=list(parse_terms(lines, spins).items()),
        is_invariant=True,
        magnetisation=None,
        exact_energy=None,
    )

    def train(rate: float, seed: int, go_on: GoOn) -> None:
        wave = ring.random_wave(Form(hidden=HIDDEN), seed)
        settings = Descent(
            epochs=10**6,
            batch_size=SAMPLES,
            learning_rate=rate,
            schedule="constant",
            diagonal_shift=SHIFT,
        )
        trainer = EnergyTrainer(wave, ring.hamiltonian, ring.sampler, settings, seed)
        all(go_on(record["energy"]) for record in trainer.run())

    return {"dbn": train}


def netket(spins: int) -> dict[str, Train]:
    import jax  # type: ignore[import-not-found]
    import netket as nk  # type: ignore[import-not-found]
    import optax  # type: ignore[import-not-found]

    ring, hilbert = nk.graph.Chain(spins), nk.hilbert.Spin(0.5, spins)
    hamiltonian = nk.operator.IsingJax(hilbert, ring, h=1.0, J=-1.0)
    model = nk.models.RBMSymm(
        symmetries=ring.translation_group(),
        alpha=HIDDEN // spins,
        activation=lambda field: nk.nn.activation.log_cosh(field) / 2,
        kernel_init=jax.nn.initializers.normal(0.7 / math.sqrt(HIDDEN)),
        hidden_bias_init=jax.nn.initializers.zeros,
        visible_bias_init=jax.nn.initializers.zeros,
    )
    # Our rate is in units of the Hamiltonian's strength, 2, and NetKet's gradient is twice ours.
    optimisers = {rate: optax.sgd(rate / 4) for rate in RATES}

    def with_chains(chains: int) -> Train:
        sampler = nk.sampler.MetropolisLocal(hilbert, n_chains=chains)

        def train(rate: float, seed: int, go_on: GoOn) -> None:
            state: Any = nk.vqs.MCState(
                sampler,
                model,
                n_samples=SAMPLES,
                n_discard_per_chain=0,
                seed=seed,
                sampler_seed=seed,
            )
            with redirect_stdout(io.StringIO()):  # its notes would bury the results
                driver = nk.driver.VMC_SR(
                    hamiltonian,
                    optimisers[rate],
                    diag_shift=SHIFT,
                    variational_state=state,
                    use_ntk=False,
                    on_the_fly=False,
                )
                driver.run(
                    10**6,
                    callback=lambda step, log, _: go_on(float(log["Energy"].mean.real)),
                    show_progress=False,
                )

        return train

    return {f"NetKet {nk.__version__}, {n} chains": with_chains(n) for n in (SAMPLES, 20)}


def seconds(train: Train, spins: int, rate: float, seed: int, most: float) -> float:
    exact, seen, began = -2 / math.sin(math.pi / 2 / spins), list[float](), time.perf_counter()

    def go_on(energy: float) -> bool:
        seen.append(energy)
        arrived = len(seen) >= WINDOW and abs(1 - fmean(seen[-WINDOW:]) / exact) <= RINGS[spins]
        return not arrived and time.perf_counter() - began < most

    train(rate, seed, go_on)
    spent = time.perf_counter() - began
    return spent if spent < most else math.inf


def race(side: Callable[[int], dict[str, Train]]) -> None:
    for spins, target in RINGS.items():
        ways, first = side(spins), dict[str, float]()
        for (name, train), rate in itertools.product(ways.items(), RATES):
            began = time.perf_counter()
            for seed in range(2):
                train(rate, seed, lambda energy: False)
            first.setdefault(name, time.perf_counter() - began)
        best = 2 * PATIENCE, next(iter(ways)), RATES[0]
        for name, rate in itertools.product(ways, RATES):
            total = 0.0
            for seed in TUNING_SEEDS:  # cut short once it cannot win
                total += seconds(ways[name], spins, rate, seed, min(PATIENCE, best[0] - total))
            best = min(best, (total, name, rate))
        _, name, rate = best
        times = [seconds(ways[name], spins, rate, seed, PATIENCE) for seed in SEEDS]
        print(
            f"{spins} spins to {target:g}, {name}, rate {rate}: median {median(times):.2f} s of "
            f"{[round(x, 2) for x in times]}; {first[name]:.1f} s to warm up",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:] == ["--netket"]:
        race(netket)
    elif len(sys.argv) == 2:
        race(ours)
        subprocess.run([sys.argv[1], __file__, "--netket"], check=True)
    else:
        sys.exit(__doc__)
