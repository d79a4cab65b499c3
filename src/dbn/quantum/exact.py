"""A small system written out in full: its matrix, its ground states, and measurements of them."""

import math
from dataclasses import replace
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.quantum.hamiltonian import Hamiltonian, signs
from dbn.quantum.tomography import BASES, ROTATIONS, Measurements
from dbn.quantum.wave import WaveFunction

MAX_EXACT_SPINS = 20
_MAX_ELEMENTS = 2**28  # configurations times Pauli strings
_DENSE_UP_TO = 1024
_MOST_GROUND_STATES = 8
_DEGENERATE = 1e-8  # a gap under this, in units of the Hamiltonian's strength, is none
_MOST_TURNED = 4  # spins that a simulated measurement has in X or Y


def is_small(hamiltonian: Hamiltonian) -> bool:
    spins = hamiltonian.spins
    return spins <= MAX_EXACT_SPINS and len(hamiltonian.terms) * 2**spins <= _MAX_ELEMENTS


class Space:
    """Every configuration, or all with Σσᶻ at `magnetisation`, in the order of their numbers."""

    def __init__(self, hamiltonian: Hamiltonian, magnetisation: int | None) -> None:
        self.hamiltonian, self.spins = hamiltonian, hamiltonian.spins
        self.numbers = np.arange(2**self.spins)
        self._places = 2 ** np.arange(self.spins)[::-1]
        self._orbits = cache(self._find_orbits)
        if magnetisation is not None:
            down = (self.spins - magnetisation) // 2
            self.numbers = self.numbers[np.bitwise_count(self.numbers) == down]

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def bits(self) -> Tensor:
        return self._bits_of(self.numbers).double()

    @cached_property
    def matrix(self) -> Any:
        masks = self.hamiltonian.flip_masks.long().numpy() @ self._places
        place = np.zeros(2**self.spins, np.int32)
        place[self.numbers] = np.arange(len(self))
        blocks = []
        for rows in np.array_split(np.arange(len(self)), len(self) // 4096 + 1):
            elements = self.hamiltonian.elements(self.bits[rows]).numpy()
            row, flip = elements.nonzero()
            cells = row.astype(np.int32), place[self.numbers[rows][row] ^ masks[flip]]
            blocks.append(sparse.csr_array((elements[row, flip], cells), (len(rows), len(self))))
        return sparse.vstack(blocks, "csr")

    def ground(self) -> tuple[float, NDArray[Any]]:
        """The lowest energy, and a row for each state that has it."""
        energy, states = self._lowest_level()
        # Rounding noise in place of zero would pass for a scale of relative errors.
        return energy if abs(energy) > _DEGENERATE * self.hamiltonian.strength else 0.0, states

    def may_lack_some(self, ground: NDArray[Any]) -> bool:
        return len(self) > _DENSE_UP_TO and len(ground) == _MOST_GROUND_STATES

    def _lowest_level(self) -> tuple[float, NDArray[Any]]:
        strength = self.hamiltonian.strength
        if len(self) <= _DENSE_UP_TO:
            energies, states = linalg.eigh(self.matrix.toarray())
            return float(energies[0]), states.T[energies < energies[0] + _DEGENERATE * strength]
        # Lanczos finds one state of a level, so each is lifted out of the way of the next.
        found, lowest = np.zeros((0, len(self)), self.matrix.dtype), math.inf

        def lifted(vector: Any) -> Any:
            return self.matrix @ vector + strength * (found.conj() @ vector) @ found

        operator = LinearOperator(self.matrix.shape, lifted, dtype=found.dtype)
        while len(found) < _MOST_GROUND_STATES:
            start = Noise(len(found)).host.normal(size=len(self))
            (energy,), state = eigsh(operator, 1, which="SA", v0=start, tol=1e-10)
            if energy > lowest + _DEGENERATE * strength:
                break
            found, lowest = np.vstack([found, state.T]), min(lowest, float(energy))
        return lowest, found

    def judge(self, wave: WaveFunction, ground: NDArray[Any]) -> dict[str, float]:
        """The energy without sampling, and the probability of being in a ground state."""
        first, orbit = self._orbits(tuple(map(tuple, wave.translations.tolist())))
        log_psi = replace(wave, sign_rule=[]).log_psi(self.bits[first])
        psi = (log_psi - log_psi.real.max()).exp().numpy()
        psi = (psi if wave.has_phase else psi.real)[orbit] * signs(
            self.bits, wave.sign_rule
        ).numpy()
        psi = psi / linalg.norm(psi)
        return {
            "fidelity": float(linalg.norm(ground.conj() @ psi) ** 2),
            "summed_energy": float(np.vdot(psi, self.matrix @ psi).real),
        }

    def measure(self, state: NDArray[Any], count: int, error: float, noise: Noise) -> Measurements:
        """Each outcome is misread with the probability `error`."""
        whole = np.zeros(2**self.spins, complex)
        whole[self.numbers] = state
        bases, numbers = self._bases(count, noise), np.zeros(count, int)
        distinct, which = np.unique(bases, axis=0, return_inverse=True)
        for number, basis in enumerate(distinct):
            turned, rows = whole, which == number
            for site in basis.nonzero()[0]:
                turned = ROTATIONS[basis[site]].numpy() @ turned.reshape(2**site, 2, -1)
            numbers[rows] = noise.host.choice(len(whole), rows.sum(), p=abs(turned.ravel()) ** 2)
        misread = torch.from_numpy(noise.host.random(bases.shape) < error)
        return Measurements((self._bits_of(numbers) ^ misread).byte(), torch.from_numpy(bases))

    def _find_orbits(self, translations: tuple[tuple[int, ...], ...]) -> tuple[Any, Any]:
        """One of each set of configurations that are shifts of each other, and each one's set."""
        shifted = (self.bits.numpy() @ self._places[list(shift)] for shift in translations)
        return np.unique(reduce(np.minimum, shifted), return_index=True, return_inverse=True)[1:]

    def _bases(self, count: int, noise: Noise) -> NDArray[np.uint8]:
        """Z alone shows no phase. So where there is one, every other row has the spins of one of
        the Hamiltonian's flips in X or Y."""
        bases = np.zeros((count, self.spins), np.uint8)
        if self.hamiltonian.needs_phase:
            masks = self.hamiltonian.flip_masks[1:].byte().numpy()
            turned = noise.host.choice(masks * (masks.cumsum(1) <= _MOST_TURNED), count // 2)
            bases[1::2] = turned * noise.host.integers(1, len(BASES), turned.shape)
        return bases

    def _bits_of(self, numbers: NDArray[Any]) -> Tensor:
        return torch.from_numpy(np.stack([numbers & place > 0 for place in self._places], 1))


def lowest_sector(hamiltonian: Hamiltonian) -> int:
    """The Σσᶻ of the ground state; of several, the nearest to zero."""

    def energy(magnetisation: int) -> float:
        return round(Space(hamiltonian, magnetisation).ground()[0] / hamiltonian.strength, 7)

    return min(sorted(range(hamiltonian.spins, -hamiltonian.spins - 1, -2), key=abs), key=energy)
