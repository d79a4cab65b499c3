"""The three starting points that a run compares."""

from collections.abc import Sequence

from dbn.compute.noise import Noise
from dbn.finetune.network import Network, pretrained_body, random_layers
from dbn.finetune.tasks import Task
from dbn.rbm.units import Layout, make_units
from dbn.settings import LayerShape
from dbn.stack.model import Stack, layouts


def network_for(
    arm: str, stack: Stack, data: Layout, shapes: Sequence[LayerShape], task: Task, seed: int
) -> Network:
    if arm == "pretrained":
        return pretrained_network(stack, task, seed)
    return random_network(data, shapes, task, seed, relu=arm == "random_relu")


def pretrained_network(stack: Stack, task: Task, seed: int) -> Network:
    chain = [stack.layers[0].visible.layout(), *(rbm.hidden.layout() for rbm in stack.layers)]
    return Network(pretrained_body(stack), task.head(chain, stack, Noise(seed, "head")))


def random_network(
    data: Layout, shapes: Sequence[LayerShape], task: Task, seed: int, relu: bool = False
) -> Network:
    """The net that the stack would give, with random weights; `relu` also swaps its activations.

    A linear code layer stays linear.
    """
    chain = layouts(data, shapes)
    if relu:
        chain[1:] = [
            [(kind if kind == "gaussian" else "rectified", size)] for [(kind, size)] in chain[1:]
        ]
    body = random_layers(make_units(data).size, chain[1:], Noise(seed, "body"))
    return Network(body, task.head(chain, None, Noise(seed, "head")))
