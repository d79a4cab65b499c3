"""Fine-tune one arm with each of its seeds. Write the best seed's model and every test score."""

from functools import partial

import numpy as np

from dbn.compute.devices import Compute
from dbn.finetune.arms import network_for
from dbn.finetune.trainer import resolve_dropout
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.pictures import features_picture
from dbn.project.plan import FinetunePlan, output_of
from dbn.project.stage import Stage, run_stage
from dbn.stack.model import Stack
from dbn.store.datasets import load_dataset
from dbn.store.records import Run
from dbn.study.arms import Arm
from dbn.study.scoring import Problem


def finetune(stage: Stage, plan: FinetunePlan) -> Run:
    problem = Problem(load_dataset(output_of("prepare")))
    encoder, target = problem.dataset.info.encoder, problem.dataset.info.target
    task, shapes = problem.task, list(plan.layers.values())
    stack = Belief.load(output_of(plan.built_on[1])).stack if plan.arm == "pretrained" else Stack()
    start = partial(network_for, plan.arm, stack, encoder.layout, shapes, task)

    compute = Compute.resolve(plan.device, plan.precision)
    settings = resolve_dropout(plan.finetune, encoder.layout, task)
    arm = Arm(plan.arm, start, problem, settings, compute, stage.train)
    result = arm.run(plan.budgets, plan.seed)
    stage.leave_ranks()

    Predictor(encoder, target, result.network, list(plan.layers)).save(stage.out)
    np.save(stage.out / "test_scores.npy", result.scores)
    np.save(stage.out / "confusion.npy", result.confusion)
    first_layer = result.network.body[0].weight
    features_picture(first_layer, encoder.image_shape).save(stage.out / "features.png")

    sizes = [encoder.width, *(shape.hidden for shape in shapes)]
    result.run.params |= compute.describe() | {
        "init": plan.arm,
        "seed": plan.seed,
        "architecture": "-".join(map(str, sizes)),
        "parameters": result.network.parameter_count(),
    }
    return result.run


if __name__ == "__main__":
    run_stage(FinetunePlan, finetune)
