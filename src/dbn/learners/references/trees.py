"""Boosted trees as tensors, which can be stored and served without scikit-learn or pickle."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from dbn.learners.references.views import View

_CELLS_AT_ONCE = 1_000_000


class Trees(nn.Module):
    """Each output is its `baseline` plus the leaves that a row reaches in that output's trees.

    All trees' nodes lie end to end, and a leaf is its own child. With `components`, the trees see
    rows · projection + shift.
    """

    def __init__(self, inputs: int, outputs: int, trees: int, nodes: int, components: int) -> None:
        super().__init__()
        self.sizes = [inputs, outputs, trees, nodes, components]

        def zeros(*shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
            return nn.Buffer(torch.zeros(shape, dtype=dtype))

        self.projection, self.shift = zeros(inputs, components), zeros(components)
        self.baseline, self.threshold, self.value = zeros(outputs), zeros(nodes), zeros(nodes)
        self.root, self.output = zeros(trees, dtype=torch.long), zeros(trees, dtype=torch.long)
        self.feature, self.child = zeros(nodes, dtype=torch.long), zeros(nodes, 2, dtype=torch.long)

    @classmethod
    def of(cls, boosting: Any, view: View, baseline: Tensor, outputs: list[int]) -> Self:
        """From scikit-learn's histogram boosting, whose raw scores go to these `outputs`."""
        projection, shift = view
        trees = [tree.nodes for stage in boosting._predictors for tree in stage]
        self = cls(len(projection), len(baseline), len(trees), sum(map(len, trees)), len(shift))

        def field(name: str) -> Tensor:
            return torch.cat([torch.from_numpy(tree[name].astype(float)) for tree in trees])

        self.projection[:], self.shift[:], self.baseline[:] = projection, shift, baseline
        self.baseline[outputs] = torch.from_numpy(boosting._baseline_prediction).ravel()
        sizes = torch.tensor(list(map(len, trees)))
        self.root[:], self.output[:] = (
            sizes.cumsum(0) - sizes,
            torch.tensor(outputs * boosting.n_iter_),
        )
        children = torch.stack([field("left"), field("right")], 1)
        children += self.root.repeat_interleave(sizes)[:, None]
        self.child[:] = children.where(
            field("is_leaf")[:, None] == 0, torch.arange(len(children))[:, None]
        )
        self.feature[:], self.threshold[:] = field("feature_idx"), field("num_threshold")
        self.value[:] = field("value")
        return self

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.named_buffers())

    def forward(self, rows: Tensor) -> Tensor:
        rows = View(self.projection, self.shift)(rows)
        return torch.cat(
            [self._sums(part) for part in rows.split(1 + _CELLS_AT_ONCE // len(self.root))]
        )

    def _sums(self, rows: Tensor) -> Tensor:
        node, before = self.root.expand(len(rows), -1), None
        while before is None or not torch.equal(node, before):
            goes_right = rows.gather(1, self.feature[node]) > self.threshold[node]
            node, before = self.child[node, goes_right.long()], node
        return self.baseline.repeat(len(rows), 1).index_add_(1, self.output, self.value[node])
