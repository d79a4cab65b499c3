"""Use the stack as a generative model: likelihoods, samples and, if asked, up-down tuning."""

import numpy as np
import torch

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.models.belief import Belief
from dbn.pictures import rows_picture
from dbn.project.plan import GeneratePlan, output_of
from dbn.project.stage import Stage, run_stage
from dbn.stack.sampling import stack_samples
from dbn.store.datasets import load_dataset
from dbn.store.records import Run
from dbn.study.generative import assess, nearest, tune_up_down, with_companion
from dbn.study.scoring import Problem

CHAINS, SNAPSHOTS, SAMPLES_PER_CLASS = 32, 16, 20


def generate(stage: Stage, plan: GeneratePlan) -> Run:
    problem = Problem(load_dataset(output_of("prepare")))
    belief, settings = Belief.load(output_of(plan.built_on[1])), plan.generate
    compute = Compute.resolve(plan.device, plan.precision)
    train = Rows.of(problem.dataset.rows).subset(problem.dataset.info.train)
    if not belief.stack.exact_part():
        belief = with_companion(belief, train, plan.top_rbm.epochs, plan.seed, compute, stage.train)
    run = assess(belief, problem, settings, plan.seed, compute)
    run.params = settings.model_dump() | compute.describe()
    run.params |= {"binarize": problem.dataset.info.binarize, "seed": plan.seed}

    def draw(name: str, rows: torch.Tensor, columns: int) -> None:
        rows_picture(rows, belief.encoder, columns).save(stage.out / f"{name}.png")

    progress = stack_samples(
        belief.density, CHAINS, settings.gibbs_steps, Noise(plan.seed), SNAPSHOTS
    )
    draw("chains", progress[:, :4].transpose(0, 1).flatten(0, 1), len(progress))
    samples = progress[-1]
    if settings.up_down:
        both, budget = (settings.up_down, plan.top_rbm), (plan.labels, plan.seed)
        belief, errors = tune_up_down(belief, problem, both, budget, compute, stage.train)
        run.metrics |= errors
        classes = len(belief.classes)
        samples = belief.sample(SAMPLES_PER_CLASS * classes, settings.gibbs_steps, plan.seed)
        by_class = samples.view(SAMPLES_PER_CLASS, classes, -1).transpose(0, 1)
        np.save(stage.out / "by_class.npy", by_class.numpy())
        draw("by_class", by_class[:30].flatten(0, 1), SAMPLES_PER_CLASS)

    neighbours, distances = nearest(samples, train)
    pairs = torch.stack([samples[:CHAINS], neighbours[:CHAINS]]).view(2, 2, CHAINS // 2, -1)
    draw("samples", pairs.transpose(0, 1).flatten(0, 2), CHAINS // 2)
    run.metrics["sample_to_training_distance"] = float(distances.median())
    if problem.dataset.info.holds_out_rows:
        real = nearest(problem.held_out(200).take(), train)[1]
        run.metrics["held_out_to_training_distance"] = float(real.median())
    belief.save(stage.out)
    return run


if __name__ == "__main__":
    run_stage(GeneratePlan, generate)
