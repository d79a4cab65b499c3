"""The steps that each arm takes to a relative energy error of 1e-3, on a preset's 16 spins.

Each arm chooses its rate and its diagonal shift from one grid, and is then run with new seeds. Each
seed has 1,000 measurements of its own. The energy is summed over all configurations.
"""

import itertools
import sys
import time
from dataclasses import replace
from statistics import fmean, stdev

from dbn.compute.noise import Noise
from dbn.project.params import read_params
from dbn.project.plan import make_plans
from dbn.project.scaffold import PRESETS
from dbn.quantum.card import SIMULATED, read_source
from dbn.quantum.comparison import TARGET
from dbn.quantum.exact import Space
from dbn.quantum.plan import PretrainPlan
from dbn.quantum.settings import Descent
from dbn.quantum.tomography import TomographyTrainer
from dbn.quantum.vmc import EnergyTrainer
from dbn.quantum.wave import WaveFunction

RATES, SHIFTS = (0.15, 0.25, 0.35, 0.5, 0.7, 1.0, 1.5), (1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
TUNING_SEEDS, TEST_SEEDS = range(100, 106), range(10)
MOST_STEPS = 40  # a run that needs more counts as this many


def main(preset: str) -> None:
    plans = make_plans(read_params(PRESETS[preset]))
    plan = next(plan for plan in plans if isinstance(plan, PretrainPlan))
    system, *_ = read_source(PRESETS[preset].parent / "cards" / f"{preset}.yaml")
    exact, ground = (space := Space(system.hamiltonian, system.magnetisation)).ground()

    def start(arm: str, seed: int) -> WaveFunction:
        wave = system.random_wave(plan.form, seed)
        if arm == "pretrained":
            rows = space.measure(ground[0], SIMULATED, 0.0, Noise(seed, "measurements"))
            TomographyTrainer(wave, rows, system.sampler, plan.fit, seed).finish()
        return wave

    def steps(wave: WaveFunction, settings: Descent, seed: int, most: int = MOST_STEPS) -> int:
        wave = replace(wave, parameters=wave.parameters.clone())
        epochs = EnergyTrainer(wave, system.hamiltonian, system.sampler, settings, seed).run()
        for taken in range(most):
            if 1 - space.judge(wave, ground)["summed_energy"] / exact <= TARGET:
                return taken
            next(epochs)
        return most

    print(system.title)
    grid = [
        Descent(learning_rate=rate, diagonal_shift=shift, schedule="constant")
        for rate, shift in itertools.product(RATES, SHIFTS)
    ]
    for arm in ("pretrained", "random"):
        waves = {seed: start(arm, seed) for seed in TUNING_SEEDS}
        best, fewest = grid[0], MOST_STEPS * len(waves)
        for settings in grid:
            total = 0
            for seed, wave in waves.items():  # cut short once it cannot win
                total += steps(wave, settings, seed, min(MOST_STEPS, fewest - total))
            if total < fewest:
                best, fewest = settings, total
        counts = [steps(start(arm, seed), best, seed) for seed in TEST_SEEDS]
        print(
            f"{arm}, at rate {best.learning_rate} and shift {best.diagonal_shift}: "
            f"{fmean(counts):.1f} ± {stdev(counts):.1f} steps {counts}",
            flush=True,
        )
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "ising")
