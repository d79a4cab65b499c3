"""The weights that an arm starts from."""

from collections.abc import Callable

import torch

from dbn import registry
from dbn.compute.noise import Noise
from dbn.errors import DBNError
from dbn.finetune.network import Layer, Network, random_layers
from dbn.finetune.objective import Objective
from dbn.rbm.units.layout import make_units
from dbn.settings import FROM_A_STACK, STARTS
from dbn.stack.blueprint import Blueprint
from dbn.stack.model import Stack

Start = str | Callable[[Network], object]


def network_for(
    start: Start, stack: Stack, blueprint: Blueprint, objective: Objective, seed: int
) -> Network:
    """Only a pretrained start needs the stack. A user's function is given the `random` net."""
    for_head = Noise(seed, "head")
    if start in FROM_A_STACK:
        return Network(map(Layer.of, stack.layers), objective.head(blueprint, stack, for_head))
    blueprint = _with_relus(blueprint) if start == "random_relu" else blueprint
    body = random_layers(blueprint, Noise(seed, "body"))
    network = Network(body, objective.head(blueprint, None, for_head))
    if start not in STARTS:
        function = start if callable(start) else registry.load(start, {})
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            returned = function(network)
        replaced = isinstance(returned, torch.nn.Module) and returned is not network
        if replaced or not all(tensor.isfinite().all() for tensor in network.parameters()):
            raise DBNError(f"The start {start} should set finite weights, in place. Correct it.")
    return network


def simplest(start: str, blueprint: Blueprint) -> str:
    """One name for starts that give the same net."""
    same = _with_relus(blueprint) == list(blueprint)
    return "random" if start == "random_relu" and same else start


def _with_relus(blueprint: Blueprint) -> Blueprint:
    layers, below = [], blueprint[0].visible
    for sides in blueprint:
        units = make_units(sides.hidden)
        layers.append(sides._replace(visible=below, hidden=[(units.as_rectified(), units.size)]))
        below = layers[-1].passes_up[0]
    return layers
