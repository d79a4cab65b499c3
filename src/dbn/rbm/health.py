"""Cheap signs of how a layer's training is going, and what to do when it goes badly."""

import zlib

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from dbn.compute.noise import Noise
from dbn.rbm.model import RBM
from dbn.rbm.units.base import Units
from dbn.training.trainer import EpochRecord

DEAD_BELOW_STD = 0.02
_MOST_DEAD = 0.1
_LARGEST_GAP_PER_UNIT = 0.05
_FLIPS = 4


def measure(rbm: RBM, train: Tensor, validation: Tensor | None, noise: Noise) -> EpochRecord:
    """Figures on fixed samples of the rows, where the unit types define them."""
    held_out = train if validation is None else validation
    train_field, held_field = rbm.hidden_field(train), rbm.hidden_field(held_out)
    hidden, rebuilt = rbm.hidden.mean(train_field), rbm.visible_mean(rbm.hidden.mean(held_field))
    figures: dict[str, Tensor | float] = {
        "reconstruction_error": (rebuilt - held_out).square().mean(),
        **activity(rbm, hidden),
    }
    if validation is not None:
        gap = (
            rbm.free_energy(validation, held_field).mean()
            - rbm.free_energy(train, train_field).mean()
        )
        figures["free_energy_gap"] = gap
    if has_pseudo_likelihood(rbm):
        figures["pseudo_likelihood"] = pseudo_likelihood(rbm, noise.coins(held_out)).mean()
    return {name: float(value) for name, value in figures.items()}


def activity(rbm: RBM, hidden: Tensor) -> EpochRecord:
    variance = rbm.coupling.tied((hidden - hidden.mean(0)).square_().mean(0), hidden=True)
    dead = (variance < DEAD_BELOW_STD**2).float().mean()
    return {"mean_activity": float(hidden.mean()), "dead_share": float(dead)}


def has_pseudo_likelihood(rbm: RBM) -> bool:
    return rbm.exact and rbm.visible.binary and not rbm.coupling.geometry


def pseudo_likelihood(rbm: RBM, binary: Tensor) -> Tensor:
    """An unbiased estimate, for each row, of Σ_j log p(v_j | the other units).

    A hash of the row picks the units to flip, so a row always gets the same score.
    """
    width = rbm.visible.size
    flips = min(_FLIPS, width)
    hashes = torch.tensor([zlib.crc32(row.tobytes()) for row in binary.cpu().numpy()])
    field = rbm.hidden_field(binary)
    unflipped = rbm.hidden.log_normaliser(field)
    total = torch.zeros_like(unflipped)
    for flip in range(flips):
        unit = ((hashes + flip * width // flips) % width).to(binary.device)
        change = 1 - 2 * binary.gather(1, unit[:, None])
        flipped = rbm.hidden.log_normaliser(field + change * rbm.weight.T[unit])
        total += logsigmoid(unflipped - flipped - change[:, 0] * rbm.visible_bias[unit])
    return total * width / flips


def warnings(name: str, history: list[EpochRecord], visible: Units) -> list[str]:
    first, last = history[0], history[-1]
    found = []
    if last["dead_share"] > _MOST_DEAD:
        found.append(
            f"{name}: {last['dead_share']:.0%} of the hidden units are dead (the same for every "
            "row). Keep `centre: true`, and try more epochs, another learning_rate or fewer units."
        )
    if last.get("free_energy_gap", 0) > _LARGEST_GAP_PER_UNIT * visible.size:
        found.append(
            f"{name} may be overfitting: validation rows have {last['free_energy_gap']:.1f} more "
            "free energy than training rows. Try more weight_decay, fewer epochs or fewer units."
        )
    # Rectified visibles reconstruct from their mode, so this figure drifts even when all is well.
    if visible.exact and last["reconstruction_error"] > 1.1 * first["reconstruction_error"]:
        found.append(
            f"{name} reconstructs worse than after its first epoch. Lower its learning_rate."
        )
    return found
