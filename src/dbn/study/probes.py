"""Linear probes: how much of the target a linear model reads off each layer, before backprop."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from dbn.compute.noise import Noise
from dbn.finetune.network import Network, random_layers
from dbn.finetune.tasks import Examples
from dbn.settings import Labels
from dbn.stack.model import Stack
from dbn.study.fit import Fit
from dbn.study.references import linear
from dbn.study.scoring import Problem

MAX_ROWS = 5000


def probe(problem: Problem, stack: Stack, labels: Labels, seed: int) -> dict[str, list[float]]:
    """Validation scores by depth, starting with the raw input, for both kinds of weights."""
    fold = problem.dataset.folds(labels, seed)[0]
    parts = problem.examples(fold.train), problem.examples(fold.validation)

    def score(features: Callable[[Tensor], Tensor]) -> float:
        train, validation = (Examples(part.inputs.then(features), part.targets) for part in parts)
        fit = Fit(problem.task, train, validation, MAX_ROWS)
        return fit.validation_score(linear(fit))

    hidden = [rbm.hidden.layout() for rbm in stack.layers]
    untrained = Network(
        random_layers(stack.layers[0].visible.size, hidden, Noise(seed, "body")), ()
    )
    raw, depths = score(Stack().up), range(1, len(stack) + 1)
    return {
        "pretrained": [raw, *(score(stack.lowest(depth).up) for depth in depths)],
        "untrained": [raw, *(score(partial(untrained.features, depth=depth)) for depth in depths)],
    }
