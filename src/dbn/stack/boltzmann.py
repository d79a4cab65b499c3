"""The deep Boltzmann machine with two hidden layers (Salakhutdinov and Hinton, 2009).

Given the middle layer, the data and the top are independent. So the machine is one RBM, with the
middle layer as its hidden units, and the data beside the top as its visible ones. Sampling,
annealing and the learning rule are that RBM's. What is new is that the top must be inferred.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus
from torch.special import entr

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.rbm.health import DEAD_BELOW_STD
from dbn.rbm.model import RBM, Sides
from dbn.rbm.trainer import RBMTrainer
from dbn.rbm.units.layout import make_units
from dbn.settings import MachineSettings, RBMSettings
from dbn.stack.model import Stack
from dbn.training.trainer import EpochRecord

_ACTIVITY_UPDATE = 0.05
_RIDGE = 1e-3
_RAREST = 1e-6
SETTLED = 30  # mean-field steps after which no bound here still moves


def doubled_trainer(
    sides: Sides,
    rows: tuple[Rows, Rows | None],
    is_lowest: bool,
    settings: RBMSettings,
    seed: int,
    compute: Compute,
    name: str,
) -> RBMTrainer:
    """Greedy pretraining. The outer layer is there twice, to stand in for the input that the
    middle layer will get from its other side."""
    (train, held), twice = rows, partial(torch.mul, other=2)
    outer = [("binomial", make_units(sides.visible if is_lowest else sides.hidden).size)]
    if is_lowest:
        train, held = train.then(twice), held.then(twice) if held else None
    sides = Sides(outer, sides.hidden) if is_lowest else Sides(sides.visible, outer)
    return RBMTrainer.afresh(sides, train, settings, seed, compute, held, name)


def undoubled(doubled: RBM, sides: Sides, is_lowest: bool) -> RBM:
    """An ordinary RBM with the same pass up."""
    rbm = sides.zeros()
    for name, tensor in rbm.tensors().items():
        tensor.copy_(doubled.tensors()[name])
    rbm.weight.mul_(2 if is_lowest else 1)
    return rbm


@dataclass(frozen=True)
class DeepMachine:
    """The first `inputs` visible units of `rbm` are the data. The `base_bias` of the others is the
    log-odds of their mean activity."""

    rbm: RBM
    inputs: int

    @classmethod
    def from_stack(cls, stack: Stack, activity: Tensor | None = None) -> Self:
        """Of two `undoubled` layers. The middle layer takes half of its field from each."""
        lower, upper = stack.layers
        outer = [("bernoulli", lower.visible.size + upper.hidden.size)]
        rbm = RBM.zeros(outer, lower.hidden.layout())
        rbm.weight.copy_(torch.cat([lower.weight / 2, upper.weight.T], 1))
        rbm.hidden_bias.copy_((lower.hidden_bias + upper.visible_bias) / 2)
        rbm.visible_bias.copy_(torch.cat([lower.visible_bias, upper.hidden_bias]))
        usual = upper.hidden_bias if activity is None else upper.hidden.field_for(activity)
        rbm.base_bias.copy_(torch.cat([lower.base_bias, usual]))
        return cls(rbm, lower.visible.size)

    def copy(self, device: torch.types.Device = "cpu") -> Self:
        return type(self)(self.rbm.copy(device), self.inputs)

    def completed(self, rows: Tensor, steps: int = SETTLED) -> Tensor:
        """The rows beside the top's means, by mean field from the top's usual activity."""
        rbm, top = self.rbm, slice(self.inputs, None)
        from_below = rbm.coupling.up(rows, rbm.weight[:, : self.inputs]) + rbm.hidden_bias
        means, weight = rbm.base_bias[top].sigmoid(), rbm.weight[:, top]
        for _ in range(steps):
            middle = (from_below + means @ weight.T).sigmoid_()
            means = torch.addmm(rbm.visible_bias[top], middle, weight).sigmoid_()
        return torch.cat([rows, means], 1)

    def unnormalised_bound(self, rows: Tensor) -> Tensor:
        """The mean-field bound on log p(row), plus log Z."""
        means = (whole := self.completed(rows))[:, self.inputs :]
        return (entr(means) + entr(1 - means)).sum(1) - self.rbm.free_energy(whole)

    def annealed_bound(self, rows: Tensor, steps: int, noise: Noise) -> Tensor:
        """A tighter one, in expectation: AIS from the mean field to each row's true posterior."""
        rbm, top = self.rbm, slice(self.inputs, None)
        guess = (whole := self.completed(rows))[:, top].logit(eps=_RAREST)
        start, weight, bias = rbm.hidden_field(whole), rbm.weight[:, top], rbm.visible_bias[top]
        from_below = start - whole[:, top] @ weight.T
        total = rows @ rbm.visible_bias[: self.inputs] + softplus(guess).sum(1)
        total += rbm.hidden.log_normaliser(start)
        states = noise.coins(guess.sigmoid())
        for step in range(steps):
            before, beta = step / steps, (step + 1) / steps
            end = torch.addmm(from_below, states, weight.T)
            total += (states * (bias - guess)).sum(1) / steps
            total -= rbm.hidden.log_normaliser(start.lerp(end, before))
            total += rbm.hidden.log_normaliser(field := start.lerp(end, beta))
            middle = noise.coins(field.sigmoid())
            states = noise.coins(guess.lerp(torch.addmm(bias, middle, weight), beta).sigmoid())
        return total

    def states(self, rows: Tensor, noise: Noise) -> Tensor:
        """The rows beside a top that is drawn from the mean field."""
        return self.rbm.visible.realise(self.completed(rows), noise)

    def feed_forward(self, rows: Tensor) -> Stack:
        """Two ordinary layers whose pass up comes close to mean field on rows like these.

        The top's input to the middle layer is replaced by its least-squares fit from the data.
        """
        rbm, data, top = self.rbm, slice(self.inputs), slice(self.inputs, None)
        from_above = self.completed(rows)[:, top] @ rbm.weight[:, top].T
        centred, ridge = rows - rows.mean(0), _RIDGE * torch.eye(self.inputs)
        slopes = torch.linalg.solve(
            centred.T @ centred / len(rows) + ridge, centred.T @ from_above / len(rows)
        )
        middle, outer = rbm.hidden.layout(), rbm.visible.size - self.inputs
        lower = RBM.zeros([("bernoulli", self.inputs)], middle)
        lower.weight.copy_(rbm.weight[:, data] + slopes.T)
        lower.hidden_bias.copy_(rbm.hidden_bias + from_above.mean(0) - rows.mean(0) @ slopes)
        lower.visible_bias.copy_(rbm.visible_bias[data])
        upper = RBM.zeros(middle, [("bernoulli", outer)])
        upper.weight.copy_(rbm.weight[:, top].T)
        upper.hidden_bias.copy_(rbm.visible_bias[top])
        return Stack((lower, upper))


class JointTrainer(RBMTrainer):
    """Trains `machine` in place: mean field for the data, and persistent chains for the model."""

    fuses_batches = False

    def __init__(
        self,
        machine: DeepMachine,
        rows: tuple[Rows, Rows | None],
        settings: tuple[RBMSettings, MachineSettings],
        seed: int,
        compute: Compute,
        name: str,
    ) -> None:
        self.machine, self.joint = machine, settings[1]
        joint = settings[1].model_dump(exclude={"mean_field_steps", "top_rate"})
        joint |= {"algorithm": "pcd", "final_k": None, "sparsity_target": None}
        room = partial(pad, pad=(0, machine.rbm.visible.size - machine.inputs))
        train, held = rows[0].then(room), rows[1].then(room) if rows[1] else None
        super().__init__(
            machine.rbm, train, settings[0].model_copy(update=joint), seed, compute, held, name
        )
        self.rule.gain = torch.ones_like(machine.rbm.visible_bias)
        self.rule.gain[machine.inputs :] = self.joint.top_rate

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"data_mean": self.rule.data_mean}

    def measure(self, train: Tensor, validation: Tensor | None) -> EpochRecord:
        held = None if validation is None else self._completed(validation)
        top = (train := self._completed(train))[:, self.machine.inputs :]
        dead = (top.std(0, correction=0) < DEAD_BELOW_STD).float().mean()
        return super().measure(train, held) | {"top_dead_share": float(dead)}

    def update(self, batch: Tensor, rate: float, k: int, noise: Noise) -> Tensor:
        batch, top = self._completed(batch), slice(self.machine.inputs, None)
        (rows,), activity = self.compute.ranks.mean(len(batch)), batch[:, top].sum(0)
        self.compute.ranks.average(activity)
        self.rule.data_mean[top].lerp_(activity / rows, _ACTIVITY_UPDATE)
        self.rbm.base_bias[top] = self.rbm.visible.field_for(self.rule.data_mean[top])
        return super().update(batch, rate, k, noise)

    def warnings(self) -> list[str]:
        dead = self.history[-1]["top_dead_share"]
        return [
            f"{dead:.0%} of the top units of {self.name} are dead (the same for every row), so it "
            "is little more than an RBM. Lower dbm.top_rate."
        ] * (dead > 0.5)

    def _completed(self, rows: Tensor) -> Tensor:
        return self.machine.completed(rows[:, : self.machine.inputs], self.joint.mean_field_steps)
