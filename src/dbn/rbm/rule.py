"""The learning rule: one step up the likelihood, from data statistics less model statistics."""

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.rbm.model import RBM
from dbn.settings import RBMSettings

_ACTIVITY_UPDATE = 0.1
_LEAST_RATE_OF_GAUSSIAN_BIASES = 0.002


class LearningRule:
    """Momentum, weight decay, a sparsity target and centring, applied to `rbm` in place.

    Centring measures both layers from their mean activities μ and λ (Melchior et al., 2016):

        ΔW = ⟨(h - λ)(v - μ)ᵀ⟩data - ⟨(h - λ)(v - μ)ᵀ⟩model
        Δb = ⟨v⟩data - ⟨v⟩model - ΔWᵀλ
        Δc = ⟨h⟩data - ⟨h⟩model - ΔW μ

    With μ = λ = 0 that is the plain gradient. The RBM itself keeps the ordinary parameters.
    """

    def __init__(
        self, rbm: RBM, settings: RBMSettings, data_mean: Tensor, compute: Compute
    ) -> None:
        self.rbm, self.settings, self.compute = rbm, settings, compute
        self.data_mean = data_mean
        self.units_learn = settings.learn_variance and bool(rbm.visible.state_dict())
        self.activity = rbm.hidden_mean(data_mean[None])[0]
        # Correlated inputs force a tiny rate on W. At that rate centred biases could not follow
        # the hidden activity, and every reconstruction would drift.
        self.bias_gain = 1.0
        if rbm.visible.exact and not rbm.visible.bounded and settings.learning_rate != "auto":
            self.bias_gain = max(1.0, _LEAST_RATE_OF_GAUSSIAN_BIASES / settings.learning_rate)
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

    def update(self, visible: Tensor, hidden: Tensor, data_rows: int, rate: float) -> None:
        """Visible states and their hidden means: `data_rows` from the data, then the model's.

        `hidden` is used up.
        """
        rbm, settings, ranks = self.rbm, self.settings, self.compute.ranks
        # One product serves both phases: data rows weigh 1/rows, and model rows -1/chains.
        rows, chains = ranks.mean(data_rows, len(visible) - data_rows)
        share = visible.new_full((len(visible),), -1 / chains)
        share[:data_rows] = 1 / rows

        ranks.average(activity := hidden[:data_rows].sum(0).div_(rows))
        self.activity.lerp_(activity, _ACTIVITY_UPDATE)
        if isinstance(settings.sparsity_target, float):
            hidden[:data_rows] += settings.sparsity_cost * (
                settings.sparsity_target - self.activity
            )
        if self.units_learn:
            ranks.average(excess := share @ rbm.visible.statistic(visible))
            rbm.visible.learn(excess, rate / (1 - settings.momentum))

        for_visible = for_hidden = share
        if settings.centre:
            visible = visible - self.data_mean
            hidden -= self.activity
            # ΔWᵀλ and ΔWμ only reweigh the rows, which spares two passes over W.
            for_visible = share * (self.bias_gain - hidden @ self.activity)
            for_hidden = share * (1 - visible @ self.data_mean)
        self.visible_step.addmv_(visible.T, for_visible, beta=settings.momentum, alpha=rate)
        self.hidden_step.addmv_(hidden.T, for_hidden, beta=settings.momentum, alpha=rate)
        ranks.average(self.visible_step, self.hidden_step)
        rbm.visible_bias.add_(self.visible_step)
        rbm.hidden_bias.add_(self.hidden_step)
        self._move_weights(hidden.mul_(share[:, None] * rate), visible, rate)

    def _move_weights(self, hidden: Tensor, visible: Tensor, rate: float) -> None:
        weight, ranks, dtype = self.rbm.weight, self.compute.ranks, self.compute.dtype
        momentum, decay = self.settings.momentum, rate * self.settings.weight_decay
        if not momentum and ranks.world_size == 1:
            self.rbm.coupling.add_gradient(weight, 1 - decay, hidden, visible, dtype)
            return
        self.rbm.coupling.add_gradient(self.weight_step, momentum, hidden, visible, dtype)
        ranks.average(self.weight_step)
        if decay:
            self.weight_step.sub_(weight, alpha=decay)
        weight.add_(self.weight_step)
