"""The weights that an arm starts from."""

from collections.abc import Callable

import torch

from dbn import registry
from dbn.compute.noise import Noise
from dbn.errors import DBNError
from dbn.finetune.network import Layer, Network, random_layers
from dbn.finetune.objective import Objective
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.settings import FROM_A_STACK, STARTS
from dbn.stack.model import Stack

Start = str | Callable[[Network], object]


def network_for(
    start: Start, stack: Stack, layouts: list[Layout], objective: Objective, seed: int
) -> Network:
    """Only a pretrained start needs the stack. A user's function is given the `random` net."""
    for_head = Noise(seed, "head")
    if start in FROM_A_STACK:
        return Network(map(Layer.of, stack.layers), objective.head(layouts, stack, for_head))
    layouts = _with_relus(layouts) if start == "random_relu" else layouts
    body = random_layers(layouts, Noise(seed, "body"))
    network = Network(body, objective.head(layouts, None, for_head))
    if start not in STARTS:
        function = start if callable(start) else registry.load(start, {})
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            returned = function(network)
        replaced = isinstance(returned, torch.nn.Module) and returned is not network
        if replaced or not all(tensor.isfinite().all() for tensor in network.parameters()):
            raise DBNError(f"The start {start} should set finite weights, in place. Correct it.")
    return network


def simplest(start: str, layouts: list[Layout]) -> str:
    """One name for starts that give the same net."""
    return "random" if start == "random_relu" and _with_relus(layouts) == layouts else start


def _with_relus(layouts: list[Layout]) -> list[Layout]:
    hidden = map(make_units, layouts[1:])
    return [layouts[0], *([(u.kind if u.linear else "rectified", u.size)] for u in hidden)]
