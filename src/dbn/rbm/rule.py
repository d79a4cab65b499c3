"""The learning rule: one step up the likelihood, from data statistics less model statistics."""

import torch
from torch import Tensor

from dbn.compute.devices import Compute
from dbn.rbm.model import RBM
from dbn.settings import RBMSettings

ACTIVITY_UPDATE = 0.1
_LEAST_RATE_OF_GAUSSIAN_BIASES = 0.002


class LearningRule:
    """Momentum, weight decay, a sparsity target and centring, applied to `rbm` in place.

    Centring measures both layers from their mean activities μ and λ (Melchior et al., 2016):

        ΔW = ⟨(h - λ)(v - μ)ᵀ⟩data - ⟨(h - λ)(v - μ)ᵀ⟩model
        Δb = ⟨v⟩data - ⟨v⟩model - ΔWᵀλ
        Δc = ⟨h⟩data - ⟨h⟩model - ΔW μ

    With μ = λ = 0 that is the plain gradient. The RBM itself keeps the ordinary parameters.
    """

    sparsity_gain = 1.0
    gain: Tensor | None = None  # a factor for the steps of each visible unit's weights and bias

    def __init__(
        self, rbm: RBM, settings: RBMSettings, data_mean: Tensor, compute: Compute
    ) -> None:
        self.rbm, self.settings, self.compute = rbm, settings, compute
        self.data_mean = data_mean
        self.units_learn = settings.learn_variance and bool(rbm.visible.state_dict())
        self.activity = rbm.coupling.tied(rbm.hidden_mean(data_mean[None])[0], hidden=True)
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

        `hidden` is used up. In a CUDA graph the rate is a tensor, so that it can change.
        """
        rbm, settings, ranks = self.rbm, self.settings, self.compute.ranks
        # One product serves both phases: data rows weigh 1/rows, and model rows -1/chains.
        rows, chains = ranks.mean(data_rows, len(visible) - data_rows)
        share = visible.new_full((len(visible),), -1 / chains)
        share[:data_rows] = 1 / rows

        ranks.average(activity := hidden[:data_rows].sum(0).div_(rows))
        self.activity.lerp_(rbm.coupling.tied(activity, hidden=True), ACTIVITY_UPDATE)
        if isinstance(settings.sparsity_target, float):
            cost = self.sparsity_gain * settings.sparsity_cost
            hidden[:data_rows] += cost * (settings.sparsity_target - self.activity)
        if self.units_learn:
            ranks.average(excess := share @ rbm.visible.statistic(visible))
            rbm.visible.learn(excess, rate / (1 - settings.momentum))
        self._move(visible, hidden, share, rate)

    def _move(self, visible: Tensor, hidden: Tensor, share: Tensor, rate: float) -> None:
        rbm, settings, ranks = self.rbm, self.settings, self.compute.ranks
        for_visible = for_hidden = share = share * rate
        visible = visible - self.data_mean if settings.centre else visible
        visible = visible if self.gain is None else visible * self.gain
        if settings.centre:
            hidden -= self.activity
            # ΔWᵀλ and ΔWμ only reweigh the rows, which spares two passes over W.
            for_visible = share * (self.bias_gain - hidden @ self.activity)
            for_hidden = share * (1 - visible @ self.data_mean)
        self.visible_step.addmv_(visible.T, for_visible, beta=settings.momentum)
        self.hidden_step.addmv_(hidden.T, for_hidden, beta=settings.momentum)
        self._step_biases()
        products = hidden.mul_(share[:, None]), visible, self.compute.dtype
        if not settings.momentum and ranks.world_size == 1 and not torch.is_tensor(rate):
            rbm.coupling.add_gradient(rbm.weight, 1 - rate * settings.weight_decay, *products)
        else:
            rbm.coupling.add_gradient(self.weight_step, settings.momentum, *products)
            self._step_weights(rate)

    def _step_biases(self) -> None:
        self.compute.ranks.average(self.visible_step, self.hidden_step)
        self.rbm.visible_bias.add_(self.visible_step)
        self.rbm.hidden_bias.add_(self.hidden_step)

    def _step_weights(self, rate: float | Tensor) -> None:
        self.compute.ranks.average(self.weight_step)
        if isinstance(rate, Tensor):
            self.weight_step.addcmul_(self.rbm.weight, rate, value=-self.settings.weight_decay)
        elif decay := rate * self.settings.weight_decay:
            self.weight_step.sub_(self.rbm.weight, alpha=decay)
        self.rbm.weight.add_(self.weight_step)


class SharedRule(LearningRule):
    """The same for filters, and biases that a whole map shares. μ and λ are the maps' means.

    Gradients are means over the hidden places, so that a rate suits images of any size.
    """

    sparsity_gain = 20.0  # a whole map's mean is steady enough for a strong pull

    def _move(self, visible: Tensor, hidden: Tensor, share: Tensor, rate: float) -> None:
        filters, channels = (weight := self.rbm.weight).shape[:2]
        share = share * (rate * filters / hidden.shape[1])
        for_visible = (share @ visible).view(-1, channels).sum(0)
        for_hidden = (share @ hidden).view(-1, filters).sum(0)
        gradient = torch.zeros_like(weight)
        if len(visible):
            products = hidden, visible * share[:, None], self.compute.dtype
            self.rbm.coupling.add_gradient(gradient, 0.0, *products)
        if self.settings.centre:
            mean, activity = self.data_mean[:channels], self.activity[:filters]
            gradient -= (for_hidden.outer(mean) + activity.outer(for_visible))[..., None, None]
            for_visible = for_visible - activity @ gradient.sum((2, 3))
            for_hidden = for_hidden - gradient.sum((2, 3)) @ mean
        self.visible_step.mul_(self.settings.momentum).view(-1, channels).add_(for_visible)
        self.hidden_step.mul_(self.settings.momentum).view(-1, filters).add_(for_hidden)
        self.weight_step.mul_(self.settings.momentum).add_(gradient)
        self._step_biases()
        self._step_weights(rate)
