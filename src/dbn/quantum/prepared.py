"""What `prepare` leaves for the later stages."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from dbn.compute.noise import Noise
from dbn.quantum.estimates import Estimate, estimate
from dbn.quantum.exact import Space
from dbn.quantum.system import System
from dbn.quantum.tomography import Measurements
from dbn.quantum.wave import WaveFunction
from dbn.store import files

SYSTEM, OBSERVABLES = "system.json", "observables.json"
_MEASUREMENTS, _GROUND = "measurements.npy", "ground.npy"
_SUMMED_EACH_EPOCH = 2**16  # configurations


@dataclass(frozen=True)
class Prepared:
    """`ground` has a row for each exact ground state. It and `measurements` may have none."""

    system: System
    measurements: Measurements
    ground: NDArray[Any]

    def save(self, folder: Path) -> None:
        files.write_json(folder / SYSTEM, self.system)
        np.save(folder / _MEASUREMENTS, [self.measurements.outcomes, self.measurements.bases])
        np.save(folder / _GROUND, self.ground)

    @classmethod
    def load(cls, folder: Path) -> Self:
        measurements = Measurements(*torch.tensor(files.read_rows(folder / _MEASUREMENTS)))
        system = files.read_json(folder / SYSTEM, System)
        return cls(system, measurements, files.read_rows(folder / _GROUND))

    @cached_property
    def space(self) -> Space:
        return Space(self.system.hamiltonian, self.system.magnetisation)

    def monitor(self, wave: WaveFunction) -> dict[str, float]:
        """Exact figures, if they are cheap enough for each epoch. No training depends on them."""
        is_cheap = 0 < self.ground.shape[1] <= _SUMMED_EACH_EPOCH
        return self.space.judge(wave, self.ground) if is_cheap else {}

    def test(self, wave: WaveFunction, seed: int) -> Estimate:
        system = self.system
        result = estimate(wave, system.hamiltonian, system.sampler, Noise(seed, "test"))
        if len(self.ground):
            result.figures.update(self.space.judge(wave, self.ground))
        if exact := system.exact_energy:
            energy = result.figures.get("summed_energy", result.figures["energy"])
            result.figures["relative_error"] = (energy - exact) / abs(exact)
        return result
