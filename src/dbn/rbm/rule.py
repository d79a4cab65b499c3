"""The learning rule: one step up the likelihood, from data statistics less model statistics."""

import torch
from torch import Tensor

from dbn.rbm.model import RBM
from dbn.rbm.units import Bernoulli
from dbn.settings import RBMSettings

_ACTIVITY_UPDATE = 0.1


class LearningRule:
    """Momentum, weight decay, a sparsity target and centring, applied to `rbm` in place.

    Centring measures both layers from their mean activities μ and λ (Melchior et al., 2016):

        ΔW = ⟨(h - λ)(v - μ)ᵀ⟩data - ⟨(h - λ)(v - μ)ᵀ⟩model
        Δb = ⟨v⟩data - ⟨v⟩model - ΔWᵀλ
        Δc = ⟨h⟩data - ⟨h⟩model - ΔW μ

    With μ = λ = 0 that is the plain gradient. The RBM itself keeps the ordinary parameters.
    """

    def __init__(
        self, rbm: RBM, settings: RBMSettings, data_mean: Tensor, dtype: torch.dtype
    ) -> None:
        self.rbm, self.settings, self.dtype = rbm, settings, dtype
        self.data_mean = data_mean
        automatic = _SPARSITY_OF_BINARY_UNITS if isinstance(rbm.hidden, Bernoulli) else None
        self.sparsity = (
            automatic if settings.sparsity_target == "auto" else settings.sparsity_target
        )
        self.activity = rbm.hidden_mean(data_mean[None])[0]
        self.weight_step = torch.zeros_like(rbm.weight)
        self.visible_step = torch.zeros_like(rbm.visible_bias)
        self.hidden_step = torch.zeros_like(rbm.hidden_bias)

    def state(self) -> dict[str, Tensor]:
        return {
            "activity": self.activity,
            "weight_step": self.weight_step,
            "visible_step": self.visible_step,
            "hidden_step": self.hidden_step,
        }

    def update(
        self, data: tuple[Tensor, Tensor], model: tuple[Tensor, Tensor], rate: float
    ) -> None:
        """`data` and `model` each hold visible states and their hidden means."""
        rbm, settings = self.rbm, self.settings
        rows, chains = len(data[0]), len(model[0])
        # Both phases share one product: data rows weigh 1/rows, model rows -1/chains.
        visible, hidden = torch.cat([data[0], model[0]]), torch.cat([data[1], model[1]])
        share = visible.new_full((rows + chains,), -rate / chains)
        share[:rows] = rate / rows

        self.activity.lerp_(data[1].mean(0), _ACTIVITY_UPDATE)
        if isinstance(settings.sparsity_target, float):
            hidden[:rows] += settings.sparsity_cost * (settings.sparsity_target - self.activity)
        if settings.centre:
            visible -= self.data_mean
            hidden -= self.activity

        self.visible_step.addmv_(visible.T, share, beta=settings.momentum)
        self.hidden_step.addmv_(hidden.T, share, beta=settings.momentum)
        self._accumulate_weight_step(hidden.mul_(share[:, None]), visible)
        if settings.weight_decay:
            self.weight_step.sub_(rbm.weight, alpha=rate * settings.weight_decay)

        rbm.weight.add_(self.weight_step)
        rbm.visible_bias.add_(self.visible_step)
        rbm.hidden_bias.add_(self.hidden_step)
        if settings.centre:
            rbm.visible_bias.addmv_(self.weight_step.T, self.activity, alpha=-1)
            rbm.hidden_bias.addmv_(self.weight_step, self.data_mean, alpha=-1)
        if settings.learn_variance:
            rbm.visible.learn(data[0], model[0], rate / (1 - settings.momentum))

    def _accumulate_weight_step(self, hidden: Tensor, visible: Tensor) -> None:
        momentum = self.settings.momentum
        if self.dtype == self.weight_step.dtype:
            self.weight_step.addmm_(hidden.T, visible, beta=momentum)
        else:
            gradient = (hidden.to(self.dtype).T @ visible.to(self.dtype)).float()
            torch.add(gradient, self.weight_step, alpha=momentum, out=self.weight_step)
