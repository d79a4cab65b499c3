"""Metropolis sampling of |ψ|², with many chains side by side."""

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.quantum.hamiltonian import Hamiltonian
from dbn.quantum.wave import Ratios, WaveFunction


class Sampler:
    """Flips one spin at a time; or, to keep Σσᶻ at `magnetisation`, exchanges two."""

    def __init__(self, hamiltonian: Hamiltonian, magnetisation: int | None) -> None:
        self.spins, self.magnetisation = hamiltonian.spins, magnetisation
        if magnetisation is None:
            self.moves = torch.arange(self.spins)[:, None]
        else:
            pairs = {sites for sites in hamiltonian.flips if len(sites) == 2}
            links = {(site, site + 1) for site in range(self.spins - 1)}  # so that all are joined
            self.moves = torch.tensor(sorted(pairs | links))

    def start(self, wave: WaveFunction, chains: int, noise: Noise, sweeps: int) -> Tensor:
        """A configuration for each chain, after these sweeps from a uniform draw."""
        draws = torch.from_numpy(noise.host.random((chains, self.spins)))
        if self.magnetisation is None:
            bits = (draws < 0.5).double()
        else:
            bits = (draws.argsort(1) < (self.spins - self.magnetisation) // 2).double()
        for _ in range(sweeps):
            self.sweep(wave, bits, noise)
        return bits

    @torch.no_grad()
    def sweep(self, wave: WaveFunction, bits: Tensor, noise: Noise) -> float:
        """Propose as many moves as there are spins, in place. Returns the share accepted."""
        ratios, shape = Ratios(wave.rbms()[0]), (self.spins, len(bits))
        proposals = self.moves[torch.from_numpy(noise.host.integers(len(self.moves), size=shape))]
        thresholds = torch.from_numpy(noise.host.random(shape))
        means, accepted = ratios.means(bits), 0
        for sites, threshold in zip(proposals, thresholds, strict=True):
            before = bits.gather(1, sites)
            by_unit = ratios.by_unit(means, factors := ratios.factors(sites, before))
            taken = threshold < by_unit.prod(1)
            if self.magnetisation is not None:
                taken &= before[:, 0] != before[:, 1]
            bits.scatter_(1, sites, torch.where(taken[:, None], 1 - before, before))
            rows = taken.nonzero()[:, 0]
            old, factors, by_unit = (x.index_select(0, rows) for x in (means, factors, by_unit))
            means.index_copy_(0, rows, old.mul_(factors).div_(by_unit))
            accepted += len(rows)
        if not self.magnetisation:
            self._turn_over(ratios, bits, noise)
        return accepted / thresholds.numel()

    def _turn_over(self, ratios: Ratios, bits: Tensor, noise: Noise) -> None:
        """Flip all spins at once: single moves would take for ever to cross an ordered phase."""
        gain = ratios.rbm.free_energy(bits) - ratios.rbm.free_energy(1 - bits)
        taken = noise.uniform(gain.shape) < gain.sigmoid()
        bits.copy_(torch.where(taken[:, None], 1 - bits, bits))
