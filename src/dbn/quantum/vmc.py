"""Variational Monte Carlo: lowering the energy by stochastic reconfiguration."""

from collections.abc import Callable

import torch
from torch import Tensor

from dbn.compute.devices import CPU, Compute
from dbn.compute.noise import Noise
from dbn.errors import DivergenceError
from dbn.quantum.hamiltonian import Hamiltonian, signs
from dbn.quantum.sampler import Sampler
from dbn.quantum.settings import Descent
from dbn.quantum.wave import Ratios, WaveFunction
from dbn.training.schedule import rate_factor
from dbn.training.trainer import EpochRecord, Trainer

Monitor = Callable[[WaveFunction], EpochRecord]
DOUBLE = Compute(CPU.device, torch.float64)
_LONGEST_STEP = 0.5  # as the standard deviation of the change in log ψ
_PROBES = 128
_BURN_IN = 30  # sweeps; a random wave function is nearly uniform, and needs none


def local_energies(hamiltonian: Hamiltonian, wave: WaveFunction, bits: Tensor) -> Tensor:
    """<s|H|ψ> / <s|ψ> for each row s. Their mean under |ψ|² is the energy."""
    elements = hamiltonian.elements(bits) * signs(hamiltonian.flip_masks, wave.sign_rule)
    rows, flips = (elements[:, 1:] != 0).nonzero().T
    sites = hamiltonian.flip_sites[flips + 1]
    amplitude, *phase = (Ratios(rbm).of(bits, rows, sites) for rbm in wave.rbms())
    ratios = torch.polar(amplitude.sqrt(), phase[0].log() / 2) if phase else amplitude.sqrt()
    terms = (elements[rows, flips + 1] * ratios).to(torch.cdouble)
    return elements[:, 0].to(torch.cdouble).index_add(0, rows, terms)


def reconfigure(derivatives: Tensor, energies: Tensor, shift: float) -> Tensor:
    """x with (OᵀO + shift)·x = Oᵀe, solved in the smaller of parameter and sample space."""
    samples, parameters = derivatives.shape
    tall = derivatives if parameters <= samples else derivatives.T
    gram = tall.T @ tall
    gram.diagonal().add_(shift)
    factor = torch.linalg.cholesky_ex(gram).L
    if parameters <= samples:
        return torch.cholesky_solve((energies @ derivatives)[:, None], factor)[:, 0]
    return torch.cholesky_solve(energies[:, None], factor)[:, 0] @ derivatives


class EnergyTrainer(Trainer):
    """Trains `wave` in place. An epoch is one step, on one new sample from each chain."""

    def __init__(
        self,
        wave: WaveFunction,
        hamiltonian: Hamiltonian,
        sampler: Sampler,
        settings: Descent,
        seed: int,
        monitor: Monitor = lambda wave: {},
        name: str = "The wave function",
    ) -> None:
        super().__init__(settings.epochs, DOUBLE)
        self.wave, self.hamiltonian, self.sampler = wave, hamiltonian, sampler
        self.settings, self.seed, self.monitor, self.name = settings, seed, monitor, name
        sweeps = _BURN_IN if wave.is_trained else 1
        self.bits = sampler.start(wave, settings.batch_size, Noise(seed, "chains"), sweeps)

    def state(self) -> dict[str, Tensor]:
        return {"parameters": self.wave.parameters, "bits": self.bits}

    @torch.inference_mode()
    def run_epoch(self, epoch: int) -> EpochRecord:
        """The record is of the state before the step."""
        acceptance = self.sampler.sweep(self.wave, self.bits, self.noise(self.seed, epoch))
        energies = local_energies(self.hamiltonian, self.wave, self.bits)
        record = {"energy": float(energies.real.mean()), "variance": float(energies.var())}
        record |= {"acceptance": acceptance} | self.monitor(self.wave)

        # Amplitude and phase share no parameters, so the real part of S has a block for each.
        scale = len(energies) ** -0.5
        deviations = torch.view_as_real(energies - energies.mean()).T * scale
        derivatives = self.wave.log_derivatives(self.bits)
        derivatives.sub_(derivatives.mean(1, keepdim=True)).mul_(scale)
        blocks = zip(derivatives, deviations, strict=False)
        step = torch.stack([reconfigure(*block, self.settings.diagonal_shift) for block in blocks])
        step *= self.settings.learning_rate / self.hamiltonian.strength
        step *= rate_factor(self.settings.schedule, epoch, self.epochs)
        if not step.isfinite().all():
            raise DivergenceError(self.name, epoch + 1, self.settings.learning_rate)
        self._take(step)
        return record

    def _take(self, step: Tensor) -> None:
        """Halved until the chains can follow. S cannot tell, as it is blind at zero weights."""
        probes = self.bits[:_PROBES]
        before = self.wave.log_psi(probes)
        self.wave.parameters.sub_(step)
        while (self.wave.log_psi(probes) - before).std() > _LONGEST_STEP:
            self.wave.parameters.add_(step.div_(2))
