"""An RBM's update as a CUDA graph, which launches its dozens of small operations as one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from dbn.compute.noise import Noise

Step = Callable[[Tensor, Any, int, Noise], Tensor]  # rows, rate, Gibbs steps, noise

CAPTURABLE_UNITS = frozenset({"bernoulli", "gaussian", "rectified", "softmax"})
_REHEARSALS = 3  # libraries set themselves up in their first calls, which a graph must not hold


class CapturedUpdate:
    """Replays `step` for batches like `rows`. It must change `state` in place, and nothing else.

    The graph has a generator of its own, which each new stream of noise seeds.
    """

    @torch.inference_mode()
    def __init__(self, step: Step, state: dict[str, Tensor], rows: Tensor, k: int) -> None:
        self.rows, self.rate, self.k = rows.clone(), rows.new_zeros(()), k
        self.noise, self.seeded_by = Noise(0, device=rows.device), Noise(0)
        before = {name: tensor.clone() for name, tensor in state.items()}
        (side := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_REHEARSALS):
                step(self.rows, self.rate, k, self.noise)
        torch.cuda.current_stream().wait_stream(side)
        for name, tensor in state.items():
            tensor.copy_(before[name])
        self.graph = torch.cuda.CUDAGraph()
        self.graph.register_generator_state(self.noise.generator)
        with torch.cuda.graph(self.graph):
            self.fantasy = step(self.rows, self.rate, k, self.noise)

    @torch.inference_mode()
    def __call__(self, batch: Tensor, rate: float, noise: Noise) -> Tensor:
        if noise is not self.seeded_by:
            self.seeded_by = noise
            self.noise.generator.manual_seed(int(noise.host.integers(2**63)))
        self.rows.copy_(batch)
        self.rate.fill_(rate)
        self.graph.replay()
        return self.fantasy
