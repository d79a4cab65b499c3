"""Use the stack as a generative model: likelihoods, samples and, if asked, up-down tuning."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.data.encoding.documents import DocumentEncoder
from dbn.data.encoding.encoder import TableEncoder
from dbn.learners.problem import Problem
from dbn.models.belief import Belief
from dbn.models.fidelity import FIDELITY, Fidelity
from dbn.models.likelihoods import assess
from dbn.pictures import rows_picture
from dbn.project.plan import GeneratePlan
from dbn.project.stage import Stage
from dbn.rbm.mixture import Mixture
from dbn.rbm.model import Sides
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import DBM, RBMSettings, UpDownSettings
from dbn.stack.labelled import LabelledDBN
from dbn.stack.updown import UpDown, top_trainer
from dbn.stages.inputs import belief_for, compute_for, problem_for
from dbn.store import files
from dbn.store.records import Run

_CHAINS, _SNAPSHOTS, _SAMPLES_PER_CLASS = 32, 16, 20
_MOST_SCORED_ROWS = 10_000
_LARGEST_COMPANION = 256
_MOST_TRAINING_ROWS, _MOST_CELLS = 20_000, 10_000_000
_COMPARED_SAMPLES, _MEASURED_ROWS = 2000, 200


def run(stage: Stage, plan: GeneratePlan) -> Run:
    belief = belief_for(plan)
    if plan.dbm:
        joint = belief_for(plan, DBM)
        belief.layers[-1].warnings += joint.layers[-1].warnings  # for the report
        belief = replace(belief, machine=joint.machine)
    if isinstance(belief.encoder, DocumentEncoder):
        from dbn.stages.documents import generate  # scikit-learn is slow to import

        return generate(stage, plan, belief, problem_for(plan), belief.encoder.vocabulary.words)
    if (settings := plan.generate) is None:
        belief.save(stage.out)
        return Run(name="generate")
    problem, compute = problem_for(plan), compute_for(plan)
    train, info = problem.training_rows, problem.dataset.info
    encoder = belief.encoder.plain
    typical = train.spread(min(_MOST_TRAINING_ROWS, _MOST_CELLS // belief.encoder.width))
    if isinstance(encoder, TableEncoder):
        plain_rows = belief.encoder.collapse(typical.take().numpy())
        noise = Noise(plan.seed, "companion")
        mixture = Mixture.fit(encoder.layout, torch.from_numpy(plain_rows), noise)
        belief = replace(belief, companion=mixture.as_rbm())
    elif not belief.stack.exact_part():
        size = min(belief.stack.layers[0].hidden.size, _LARGEST_COMPANION)
        sides = Sides(encoder.layout, [("bernoulli", size)])
        plain = RBMSettings(epochs=plan.top_rbm.epochs, sparsity_target=None)
        trainer = RBMTrainer.afresh(sides, train, plain, plan.seed, compute, name="companion RBM")
        stage.train(trainer, trainer.name)
        belief = replace(belief, companion=trainer.rbm.copy())
    held_out = problem.held_out(_MOST_SCORED_ROWS).to(compute.device)
    result = assess(belief, held_out, settings, plan.seed)
    result.params = settings.model_dump() | compute.describe()
    result.params |= {"binarize": info.binarize, "seed": plan.seed}

    def draw(name: str, rows: Tensor, columns: int) -> None:
        rows_picture(rows, encoder, columns).save(stage.out / f"{name}.png")

    steps = settings.gibbs_steps
    progress = belief.chains(_CHAINS, steps, Noise(plan.seed), _SNAPSHOTS)
    draw("chains", progress[:, :4].transpose(0, 1).flatten(0, 1), len(progress))
    samples = progress[-1]
    if settings.up_down:
        belief, errors = _tune_up_down(belief, problem, settings.up_down, stage, plan)
        result.metrics |= errors
        samples = belief.sample(_SAMPLES_PER_CLASS * len(belief.classes), steps, plan.seed)
        by_class = samples.view(_SAMPLES_PER_CLASS, len(belief.classes), -1).transpose(0, 1)
        np.save(stage.out / "by_class.npy", by_class.numpy())
        draw("by_class", by_class[:30].flatten(0, 1), _SAMPLES_PER_CLASS)

    if isinstance(encoder, TableEncoder):
        samples = belief.sample(_COMPARED_SAMPLES, steps, plan.seed)
        fidelity = Fidelity.of(encoder, plain_rows, samples.numpy())
        files.write_json(stage.out / FIDELITY, fidelity)
        result.metrics["largest_column_gap"] = max(column.gap for column in fidelity.columns)
        result.warnings += fidelity.warnings
        samples = samples[:_MEASURED_ROWS]

    neighbours, distances = _nearest(samples, train := train.then(belief.for_density))
    pairs = torch.stack([samples[:_CHAINS], neighbours[:_CHAINS]]).view(2, 2, _CHAINS // 2, -1)
    draw("samples", pairs.transpose(0, 1).flatten(0, 2), _CHAINS // 2)
    result.metrics["sample_to_training_distance"] = float(distances.median())
    if info.holds_out_rows:
        real = _nearest(problem.held_out(_MEASURED_ROWS).then(belief.for_density).take(), train)[1]
        result.metrics["held_out_to_training_distance"] = float(real.median())
    belief.ranked_among(typical).save(stage.out)
    return result


def _tune_up_down(
    belief: Belief,
    problem: Problem[Any],
    settings: UpDownSettings,
    stage: Stage,
    plan: GeneratePlan,
) -> tuple[Belief, dict[str, float]]:
    """The model with labels, and its errors by free energy before and after the tuning."""
    task, classes, compute = problem.task, problem.task.target.classes, compute_for(plan)
    fold = problem.folds(plan.trials.labels[-1], plan.seed)[0]
    examples = problem.examples(fold.train, task)
    counts = examples.targets.take()[:, 0].long().bincount(minlength=len(classes))
    dbn = LabelledDBN.from_stack(belief.stack, (counts / counts.sum()).to(compute.device))

    def errors(moment: str) -> dict[str, float]:
        parts = {"validation": fold.validation, "test": fold.test}
        held = ((part, problem.examples(x, task).to(compute.device)) for part, x in parts.items())
        outcomes = ((part, task.outcomes_of(dbn.class_probabilities, x)) for part, x in held)
        return {f"{moment}_{part}_error": task.value(rows) for part, rows in outcomes}

    joint = plan.top_rbm.model_copy(update={"epochs": settings.joint_epochs})
    top = top_trainer(dbn, examples.inputs, examples.targets, joint, plan.seed, compute)
    stage.train(top, "top RBM with labels")
    greedy = errors("greedy")
    stage.train(UpDown(dbn, top, examples.inputs, examples.targets, settings), "up-down")
    return replace(belief, labelled=dbn.copy(), classes=classes), greedy | errors("up_down")


def _nearest(samples: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
    """Each sample's nearest row, and its Euclidean distance."""
    best, distance = torch.zeros_like(samples), torch.full((len(samples),), torch.inf)
    for chunk in rows.chunks():
        closest, position = torch.cdist(samples, chunk).min(1)
        nearer = closest < distance
        best[nearer], distance[nearer] = chunk[position[nearer]], closest[nearer]
    return best, distance
