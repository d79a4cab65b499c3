"""What the stack is worth as a model of the data: its likelihood, and its up-down tuning."""

from dataclasses import replace

import torch
from torch import Tensor

from dbn.compute.devices import CPU, Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Index, Rows
from dbn.errors import DBNError
from dbn.models.belief import Belief
from dbn.rbm.likelihood import log_partition, why_undefined
from dbn.rbm.trainer import RBMTrainer
from dbn.rbm.units import Layout
from dbn.settings import GenerateSettings, Labels, RBMSettings, UpDownSettings
from dbn.stack.bound import unnormalised_bound
from dbn.stack.labelled import LabelledDBN
from dbn.stack.model import Stack
from dbn.stack.updown import UpDown, top_trainer
from dbn.store.records import Run
from dbn.study.arms import Train
from dbn.study.scoring import Problem, TestScores

MAX_SCORED_ROWS = 10_000
_LARGEST_COMPANION = 256


def assess(
    belief: Belief, problem: Problem, settings: GenerateSettings, seed: int, compute: Compute
) -> Run:
    """The likelihood at each depth as children, and the deepest one's figures as its own."""
    runs = _likelihoods(belief.stack, belief.layer_names, problem, settings, seed, compute)
    if belief.companion is not None:
        runs += _likelihoods(belief.density, ["companion"], problem, settings, seed, compute)
    summary = Run(name="generate", metrics=dict(runs[-1].metrics), children=runs)
    if doubtful := [run.params["layer"] for run in runs if run.params.get("doubtful")]:
        summary.warnings.append(
            f"AIS and reverse AIS disagree for {', '.join(doubtful)}, so read the two figures as "
            "a rough range. Raise generate.ais_steps to narrow it."
        )
    return summary


def with_companion(
    belief: Belief, rows: Rows, epochs: int, seed: int, compute: Compute, train: Train
) -> Belief:
    size = min(belief.stack.layers[0].hidden.size, _LARGEST_COMPANION)
    layouts: tuple[Layout, Layout] = belief.encoder.layout, [("bernoulli", size)]
    settings = RBMSettings(epochs=epochs, sparsity_target=None)
    trainer = RBMTrainer.afresh(layouts, rows, settings, seed, compute, name="The companion RBM")
    train(trainer, "companion RBM")
    return replace(belief, companion=trainer.rbm.copy(CPU.device))


def _likelihoods(
    stack: Stack,
    names: list[str],
    problem: Problem,
    settings: GenerateSettings,
    seed: int,
    compute: Compute,
) -> list[Run]:
    """For each depth, nats a held-out row: the likelihood of one layer, a bound for more."""
    stack = stack.to(compute.device)
    noise = Noise(seed, "likelihood", device=compute.device)
    visible = stack.layers[0].visible
    rows = visible.realise(problem.held_out(MAX_SCORED_ROWS).to(compute.device).take(), noise)
    runs, states, reason = [], rows, None
    for depth, (name, rbm) in enumerate(zip(names, stack.layers, strict=True), 1):
        run = Run(name=f"likelihood up to {name}", params={"layer": name})
        runs.append(run)
        if reason := reason or why_undefined(rbm):
            run.params["method"] = f"undefined: {reason}"
            continue
        log_z = log_partition(rbm, states, settings.ais_steps, settings.ais_chains, noise)
        bounds = [unnormalised_bound(stack.lowest(depth), part, noise) for part in rows.split(1000)]
        score = float(torch.cat(bounds).mean())
        run.metrics["log_likelihood"] = score - log_z.value
        method = "exact log Z"
        if log_z.reverse is not None and log_z.effective_chains is not None:
            method = "estimate by AIS"
            run.metrics |= {
                "log_likelihood_low": score - log_z.high,
                "log_likelihood_high": score - log_z.low,
                "log_likelihood_reverse": score - log_z.reverse,
                "effective_chains": log_z.effective_chains,
            }
        run.params["method"] = f"lower bound, {method}" if depth > 1 else method
        run.params["doubtful"] = log_z.doubtful
        states = rbm.sample_hidden(states, noise)
    return runs


def tune_up_down(
    belief: Belief,
    problem: Problem,
    settings: tuple[UpDownSettings, RBMSettings],
    budget: tuple[Labels, int],
    compute: Compute,
    train: Train,
) -> tuple[Belief, dict[str, float]]:
    """The model with labels, and its errors by free energy before and after the tuning."""
    (up_down, top_settings), (labels, seed) = settings, budget
    target = problem.dataset.info.target
    if target.task != "classify" or not 2 <= len(belief.stack) == len(belief.stack.exact_part()):
        raise DBNError(
            "generate.up_down needs class labels, and two or more layers of bernoulli units. "
            "Change those, or remove it."
        )
    fold = problem.dataset.folds(labels, seed)[0]
    examples = problem.examples(fold.train)
    counts = examples.targets.take()[:, 0].long().bincount(minlength=len(target.classes))
    dbn = LabelledDBN.from_stack(belief.stack, (counts / counts.sum()).to(compute.device))

    def error(index: Index) -> float:
        scores, batches = TestScores(problem), problem.examples(index).in_order()
        scores.add(
            index, ((dbn.class_probabilities(x.to(compute.device)).cpu(), y) for x, y in batches)
        )
        return float(scores.row_scores().mean())

    def errors(moment: str) -> dict[str, float]:
        parts = {"validation": fold.validation, "test": fold.test}
        return {f"{moment}_{part}_error": error(index) for part, index in parts.items()}

    top_settings = top_settings.model_copy(update={"epochs": up_down.joint_epochs})
    top = top_trainer(dbn, examples.inputs, examples.targets, top_settings, seed, compute)
    train(top, "top RBM with labels")
    greedy = errors("greedy")
    train(UpDown(dbn, top, examples.inputs, examples.targets, up_down), "up-down")
    stored = LabelledDBN(
        dbn.recognition.to(CPU.device), dbn.generative.to(CPU.device), dbn.top.copy(CPU.device)
    )
    return replace(belief, labelled=stored, classes=target.classes), greedy | errors("up_down")


def nearest(samples: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
    """Each sample's nearest row, and its Euclidean distance."""
    best, distance = torch.zeros_like(samples), torch.full((len(samples),), torch.inf)
    for chunk in rows.chunks():
        closest, position = torch.cdist(samples, chunk).min(1)
        nearer = closest < distance
        best[nearer], distance[nearer] = chunk[position[nearer]], closest[nearer]
    return best, distance
