"""The kernel, as a trainer calls it."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dbn.compute.compiled import team
from dbn.compute.noise import Noise
from dbn.rbm.fused import kernel
from dbn.rbm.fused.layout import Batches, Model, Rule, Work, tasks
from dbn.rbm.negative import NegativePhase
from dbn.rbm.rule import ACTIVITY_UPDATE, LearningRule
from dbn.training.trainer import CHAINS


class FusedUpdate:
    """Does the work of `negative.draw` and `rule.update`, on their own tensors."""

    def __init__(self, negative: NegativePhase, rule: LearningRule) -> None:
        self.negative, self.rule, rbm = negative, rule, rule.rbm
        layout = rbm.visible.layout()
        ends = zip(layout, accumulate(size for _, size in layout), strict=True)
        groups = [(end - size, end) for (kind, size), end in ends if kind == "softmax"]
        gain = torch.ones(rbm.visible.size) if rule.gain is None else rule.gain
        vectors = [rbm.visible_bias, rule.visible_step, rbm.hidden_bias, rule.hidden_step]
        vectors += [rule.data_mean, rule.activity, gain]
        matrices = [rbm.weight.T, rule.weight_step.T, *(vector[None] for vector in vectors)]
        matrices.append(negative.state().get(CHAINS, torch.zeros(0, rbm.hidden.size)))
        views = [matrix.detach().numpy() for matrix in matrices]
        self.model = Model._make([*views, np.array(groups, np.int64).reshape(-1, 2)])
        self.work = Work.empty(1, 1, 0, 0, rule.compute.kernel_rounds)

    def __reduce__(self) -> Any:
        """A copy needs views of its own."""
        return type(self), (self.negative, self.rule)

    def __call__(self, batches: Tensor, rates: Sequence[float], k: int, noise: Noise) -> Tensor:
        """Learn from each of (batches, rows, visible) in turn. Returns the model's last visible
        states, which the next call overwrites."""
        model, settings, data_rows = self.model, self.rule.settings, batches.shape[1]
        (visible, hidden), rows = model.weight.shape, data_rows + (len(model.chains) or data_rows)
        threads = team.worth(products := model.weight.size * rows, torch.get_num_threads())
        if rows > len(self.work.near) or threads > len(self.work.tiles):
            self.work = Work.empty(visible, hidden, rows, threads, self.rule.compute.kernel_rounds)
        target = settings.sparsity_target
        sparsity = (target, settings.sparsity_cost) if isinstance(target, float) else (0, 0)
        rule = settings.momentum, settings.weight_decay, settings.centre, *sparsity, ACTIVITY_UPDATE
        keys = noise.host.bit_generator.random_raw((len(rates), k, 2))
        team.together(
            kernel.run,
            threads,
            *tasks(visible, hidden, data_rows, len(model.chains), k),
            Batches(
                np.require(batches.numpy(), np.float32, ["C", "W"]), np.array(rates, float), keys
            ),
            model,
            Rule._make(map(float, rule)),
            self.work,
            products=products,
        )
        return torch.from_numpy(self.work.visible.cells[data_rows:rows, :visible])
