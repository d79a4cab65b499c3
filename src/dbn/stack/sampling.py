"""Drawing from a model: whole rows, or the missing part of given ones."""

from collections.abc import Iterator

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.rbm.mixture import Mixture
from dbn.rbm.model import RBM
from dbn.stack.model import Stack


def chain(
    rbm: RBM, count: int, steps: int, noise: Noise, clamp: tuple[Tensor, Tensor] | None = None
) -> Iterator[Tensor]:
    """Visible states after each Gibbs step; `clamp` holds values, and a mask of where they apply.

    Chains start at independent units and cool over the first half of the steps, so they spread
    over the modes and owe nothing to any training row.
    """
    visible = rbm.visible.sample(rbm.base_bias.expand(count, -1), noise)
    betas = (torch.arange(1, steps + 1, device=visible.device) * 2 / steps).clamp(max=1)
    for beta in betas:
        if clamp is not None:
            visible = torch.where(clamp[1], clamp[0], visible)
        visible = rbm.tempered_step(rbm.hidden_field(visible), beta, noise)
        yield visible if clamp is None else torch.where(clamp[1], clamp[0], visible)


def stack_samples(stack: Stack, count: int, steps: int, noise: Noise, snapshots: int = 1) -> Tensor:
    """Means of the data units, (snapshots, count, inputs), at even stages of the top chains.

    A mixture on top needs no chains for a single snapshot: it is drawn from exactly.
    """
    top, taken = stack.layers[-1], []
    if snapshots == 1 and (mixture := Mixture.of(top)):
        return stack.sample_down(mixture.sample_hidden(count, noise), noise)[None]
    wanted = {max(1, round(steps * (n + 1) / snapshots)) for n in range(snapshots)}
    for step, visible in enumerate(chain(top, count, steps, noise), start=1):
        if step in wanted:
            taken.append(stack.sample_down(top.sample_hidden(visible, noise), noise))
    return torch.stack(taken)


def impute(rbm: RBM, rows: Tensor, known: Tensor, steps: int, noise: Noise) -> Tensor:
    """The mean of each unknown unit given the known ones, over a clamped chain's second half."""
    if mixture := Mixture.of(rbm):
        return mixture.impute(rows, known)
    total = torch.zeros_like(rows)
    for step, visible in enumerate(chain(rbm, len(rows), steps, noise, (rows, known))):
        if step >= steps // 2:
            total += rbm.visible_mean(rbm.sample_hidden(visible, noise))
    return torch.where(known, rows, total / (steps - steps // 2))
