"""What the stack knows before fine-tuning: probes, reconstructions, and references made of it."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from dbn.compute.maps import as_maps
from dbn.compute.noise import Noise
from dbn.compute.rows import in_pieces, rows_that_fit
from dbn.compute.threads import in_turn, side_by_side
from dbn.data.encoding.documents import DocumentEncoder
from dbn.finetune.network import Network, random_layers
from dbn.finetune.objective import Model
from dbn.learners.base import Fit, Repeated
from dbn.learners.references.pca import pca
from dbn.learners.references.supervised import linear, plain_solver
from dbn.learners.references.tuned import rivals
from dbn.models.final import score_references
from dbn.project.plan import ProbePlan
from dbn.project.stage import Stage
from dbn.settings import PRETRAINED
from dbn.stack.model import Stack
from dbn.stages.inputs import belief_for, problem_for, stacks_for
from dbn.store import files
from dbn.store.records import FINDINGS, Run

_ROWS_FOR_PROBES, _ROWS_FOR_PCA = 5000, 10_000
_CELLS = 25_000_000
_PROBED_SIDE = 4


def run(stage: Stage, plan: ProbePlan) -> Run:
    problem, belief, seed = problem_for(plan), belief_for(plan), plan.trials.seeds[0]
    stack, task, labels = belief.stack, problem.task, plan.trials.labels[-1]
    models: dict[str, Model] = {}
    fitting = rows_that_fit(belief.encoder.width, _CELLS)
    if isinstance(belief.encoder, DocumentEncoder):
        from dbn.models.topic_study import STUDY, study

        files.write_json(stage.out / STUDY, study(stack.layers[0], problem))
    elif task.shows_reconstructions:
        models["original"] = Stack().up
        for depth, name in enumerate(belief.layer_names, start=1):
            models[f"up to {name} and back"] = stack.lowest(depth).reconstruct
        rows = problem.training_rows.spread(min(_ROWS_FOR_PCA, fitting)).take()
        size = stack.layers[0 if task.supervised else -1].hidden.size
        if size < belief.encoder.width:  # otherwise PCA is the identity
            size = min(size, len(rows))
            models[f"PCA, {size} components"] = pca(rows, size)
    rebuilt: dict[str, Any] = {name: problem.rebuilt_by(model) for name, model in models.items()}
    np.savez(stage.out / FINDINGS, **rebuilt)
    fit = problem.fit(problem.folds(labels, seed)[0], seed)
    fit = replace(fit, limit=min(fitting, _ROWS_FOR_PROBES))
    each = [
        task.stack_references(own) | rivals(plan.references, task.encoder, own)
        for own in stacks_for(plan, PRETRAINED)
    ]
    references = {name: Repeated([own[name] for own in each], plan.trials) for name in each[0]}
    return Run(
        name="probe",
        params={"labels": labels, "architecture": stack.architecture()},
        curves=_probes(fit, stack) if task.supervised else {},
        children=score_references(references, problem, stage.out),
    )


def _probes(fit: Fit, stack: Stack) -> dict[str, list[float]]:
    """A linear model's validation score on the raw input and at each depth, trained or not."""

    def score(features: Model, depth: int) -> float:
        if depth and (geometry := stack.layers[depth - 1].coupling.geometry):
            coarse = partial(_coarse, features, geometry.pooled)
            features = partial(in_pieces, coarse, widest=math.prod(geometry.pooled))
        return linear(fit.then(features)).validation

    untrained = Network(random_layers(stack.blueprint(), Noise(fit.seed, "body")), ()).copy()
    probes = [(stack.lowest(depth).up, depth) for depth in range(len(stack) + 1)]
    probes += [(partial(untrained.features, depth=depth), depth) for _, depth in probes[1:]]
    with plain_solver():  # for them all, as its settings are the whole process's
        raw, *scores = side_by_side(lambda probe: in_turn(lambda x: score(*x), probe), probes)
    return {"pretrained": [raw, *scores[: len(stack)]], "untrained": [raw, *scores[len(stack) :]]}


def _coarse(features: Model, shape: tuple[int, ...], rows: Tensor) -> Tensor:
    """Maps as the means of a few regions, which is enough for a linear model."""
    sides = min(shape[0], _PROBED_SIDE), min(shape[1], _PROBED_SIDE)
    return adaptive_avg_pool2d(as_maps(features(rows), shape), sides).flatten(1)
