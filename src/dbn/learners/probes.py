"""Linear probes: how much of the target a linear model reads off each layer, before backprop."""

from dataclasses import replace
from functools import partial

from dbn.compute.noise import Noise
from dbn.finetune.network import Network, random_layers
from dbn.finetune.objective import Model
from dbn.learners.base import Fit, Learner
from dbn.stack.model import Stack

MAX_ROWS = 5000


def probe(linear: Learner, fit: Fit, stack: Stack) -> dict[str, list[float]]:
    """Validation scores by depth, starting with the raw input, for both kinds of weights."""

    def score(features: Model) -> float:
        train, held = (
            replace(e, inputs=e.inputs.then(features)) for e in (fit.train, fit.validation)
        )
        return linear.fit(replace(fit, train=train, validation=held, limit=MAX_ROWS)).validation

    untrained = Network(random_layers(stack.layouts(), Noise(fit.seed, "body")), ()).copy()
    raw, depths = score(Stack().up), range(1, len(stack) + 1)
    return {
        "pretrained": [raw, *(score(stack.lowest(depth).up) for depth in depths)],
        "untrained": [raw, *(score(partial(untrained.features, depth=depth)) for depth in depths)],
    }
