"""The kernel, as the backprop loop calls it."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from dbn.compute.compiled import Array, team
from dbn.compute.compiled.tiles import Listed, Lists, scratch
from dbn.compute.compiled.vectors import WIDE
from dbn.compute.noise import Noise
from dbn.finetune.fused import kernel
from dbn.finetune.network import Network
from dbn.training.optimiser import BETAS, EPSILON, AdamW

_ACTIVATIONS = {nn.Identity: kernel.LINEAR, nn.Sigmoid: kernel.SIGMOID, nn.ReLU: kernel.RECTIFIER}


class FusedNet:
    """Stands in for a network and its optimiser, and works on their own tensors. The weights must
    lie transposed in memory."""

    def __init__(self, network: Network, optimiser: AdamW, rounds: bool) -> None:
        self.network, self.optimiser, self.rounds = network, optimiser, rounds
        self.most_rows, self.threads = 0, torch.get_num_threads()

    def _make_room(self, rows: int) -> None:
        network, optimiser, self.most_rows = self.network, self.optimiser, rows
        tensors = zip(optimiser.parameters, optimiser.means, optimiser.squares, strict=True)
        views = [
            kernel.Parameter._make(np.atleast_2d(x.detach().numpy().T) for x in three)
            for three in tensors
        ]
        self.widths = [len(views[0].values), *(layer.size for layer in network.layers)]
        kinds = [kernel.LINEAR, *(_ACTIVATIONS[type(layer[1])] for layer in network.layers)]
        levels = [
            kernel.Level(Listed.empty(rows, n), Listed.empty(rows, n), Lists.empty(n, rows), kind)
            for n, kind in zip(self.widths, kinds, strict=True)
        ]
        shared = scratch(self.threads, max(rows, *self.widths), self.rounds)
        self.layers = [
            kernel.Layer(weight, bias, *ends, *shared)
            for weight, bias, ends in zip(views[::2], views[1::2], pairwise(levels), strict=True)
        ]

    def with_dropout(self, inputs: Tensor, dropout: float, noise: Noise) -> Tensor:
        if (rows := len(inputs)) > self.most_rows:
            self._make_room(rows)
        self.dropout, self.keys = dropout, noise.host.bit_generator.random_raw(len(self.layers))
        self.layers[0].below.values.cells[:rows, : self.widths[0]] = inputs.numpy()
        for layer, key in zip(self.layers, self.keys, strict=True):
            rate = 0.0 if layer is self.layers[-1] else dropout
            phases = [(kernel.LIST_INPUTS, rows)], [(kernel.FORWARD, layer.bias.values.size)]
            self._run(layer, phases, kernel.Pass(rows, key, rate, 0.0, 0.0, 0.0, *BETAS))
        outputs = self.layers[-1].above.values.cells[:rows, : self.widths[-1]]
        self.outputs = torch.tensor(outputs, requires_grad=True)
        return self.outputs

    def descend(self, loss: Tensor, rate: float) -> None:
        """`loss` must be of the latest outputs."""
        (slopes,) = torch.autograd.grad(loss, self.outputs)
        self.optimiser.flush()
        rows, count = len(slopes), float(self.optimiser.steps[0].add_(1))
        self.layers[-1].above.slopes.cells[:rows, : self.widths[-1]] = slopes.numpy()
        of_means, of_squares = 1 - BETAS[0] ** count, math.sqrt(1 - BETAS[1] ** count)
        for depth, layer in reversed(list(enumerate(self.layers))):
            inputs, outputs = layer.weight.values.shape
            own = rate * self.optimiser.factor_of(2 * depth)
            adam = own * of_squares / of_means, 1 - own * self.optimiser.weight_decay
            phases = (
                [(kernel.LIST_SLOPES, rows if depth else 0), (kernel.COLUMNS, inputs)],
                [(kernel.BACK, inputs if depth else 0)],
                [(kernel.STEP, outputs)],
            )
            now = kernel.Pass(
                rows, self.keys[depth - 1], self.dropout, *adam, EPSILON * of_squares, *BETAS
            )
            self._run(layer, phases, now)

    def _run(
        self, layer: kernel.Layer, phases: tuple[list[tuple[int, int]], ...], now: kernel.Pass
    ) -> None:
        threads = team.worth(products := layer.weight.values.size * now.rows, self.threads)
        team.together(
            kernel.run, threads, *_tasks(tuple(map(tuple, phases))), layer, now, products=products
        )


@lru_cache(64)
def _tasks(phases: tuple[tuple[tuple[int, int], ...], ...]) -> tuple[Array, Array]:
    """Each kind of task covers its rows or columns `WIDE` at a time."""
    return team.in_phases(
        [[(kind, start) for kind, end in each for start in range(0, end, WIDE)] for each in phases]
    )
