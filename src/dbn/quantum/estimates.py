"""What a wave function comes to, by sampling it afresh."""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.quantum.hamiltonian import Hamiltonian
from dbn.quantum.sampler import Sampler
from dbn.quantum.vmc import local_energies
from dbn.quantum.wave import WaveFunction

CHAINS, SWEEPS = 512, 100  # as many sweeps again come first, and are thrown away


class Observables(BaseModel):
    """<σᶻᵢ>, <σᶻᵢσᶻⱼ> and <|Σσᶻ|> / spins."""

    magnetisation: list[float]
    correlations: list[list[float]]
    absolute_magnetisation: float

    @classmethod
    def of(cls, bits: Tensor, probabilities: Tensor | None = None) -> Self:
        spins = 1 - 2 * bits.double()
        shares = spins.new_ones(len(bits)) / len(bits) if probabilities is None else probabilities
        return cls(
            magnetisation=(shares @ spins).tolist(),
            correlations=((spins.T * shares) @ spins).tolist(),
            absolute_magnetisation=float(shares @ spins.mean(1).abs()),
        )

    def means(self) -> dict[str, float]:
        mean = sum(self.magnetisation) / len(self.magnetisation)
        return {"magnetisation": mean, "absolute_magnetisation": self.absolute_magnetisation}


@dataclass(frozen=True)
class Estimate:
    """The chains are independent, so the spread of their means allows for any autocorrelation."""

    by_chain: NDArray[Any]
    figures: dict[str, float]
    observables: Observables


@torch.inference_mode()
def estimate(
    wave: WaveFunction, hamiltonian: Hamiltonian, sampler: Sampler, noise: Noise
) -> Estimate:
    bits, visited, local = sampler.start(wave, CHAINS, noise, SWEEPS), [], []
    for _ in range(SWEEPS):
        sampler.sweep(wave, bits, noise)
        visited.append(bits.bool())
        local.append(local_energies(hamiltonian, wave, bits))
    energies, observables = torch.stack(local), Observables.of(torch.cat(visited))
    by_chain = energies.real.mean(0)
    energy, variance = float(by_chain.mean()), float(energies.var())
    figures = {
        "energy": energy,
        "error_bar": float(by_chain.std()) / math.sqrt(CHAINS),
        "autocorrelation_time": SWEEPS * float(by_chain.var()) / (float(energies.real.var()) or 1),
        "variance": variance,
        "v_score": wave.spins * variance / ((energy - hamiltonian.trace) ** 2 or 1),
    }
    return Estimate(by_chain.numpy(), figures | observables.means(), observables)
