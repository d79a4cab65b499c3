"""Fine-tune one arm with each of its seeds. Write the best seed's model and every test score."""

import hashlib
import shutil
from pathlib import Path

import numpy as np

from dbn.compute.devices import Compute
from dbn.finetune.starts import simplest
from dbn.learners.arm import Arm
from dbn.learners.evaluation import evaluate
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.pictures import features_picture
from dbn.project.graph import output_of
from dbn.project.plan import FinetunePlan
from dbn.project.stage import Stage
from dbn.stack.model import Stack, layouts
from dbn.store.datasets import load_dataset
from dbn.store.records import FINDINGS, RECORD, SCORES, Run, content_hash, read_record, record_key
from dbn.tasks.base import problem_of

_RECIPE = "recipe.sha256"


def run(stage: Stage, plan: FinetunePlan) -> Run:
    problem, task = problem_of(load_dataset(output_of("prepare")), plan.budgets.stratified)
    stack = Belief.load(output_of(plan.built_on[1])).stack if plan.built_on[1:] else Stack()
    chain, compute = (
        layouts(task.encoder.layout, plan.layers.values()),
        Compute.resolve(plan.device, plan.precision),
    )
    arm = Arm(plan.start, stack, chain, plan.finetune, compute, stage.train)
    settings, names = arm.resolved(task), {"init": plan.arm, "start": plan.start}

    made_of = (
        plan.model_dump(exclude={"stage", "arm", "start", "finetune"}),
        settings,
        compute.describe(),
    )
    keys = simplest(plan.start, chain), [record_key(output_of(name)) for name in plan.built_on]
    recipe = hashlib.sha256(repr((made_of, keys)).encode()).hexdigest()
    if twin := _made_by(recipe, output_of(plan.stage)):
        stage.leave_ranks()
        return _copied(twin, stage.out, names)

    budgets, seeds = plan.budgets.labels, range(plan.seed, plan.seed + settings.seeds)
    result = evaluate(plan.arm, arm, problem, budgets, seeds)
    best, seed = result.best, result.best.run.params["seed"]
    network, fitted_task = best.fitted.network, best.task
    if problem.dataset.info.folds > 1:
        everything = problem.final_fit(budgets[-1], seed)
        network, fitted_task = arm.refit(everything, best.run.metrics), everything.task
    stage.leave_ranks()

    Predictor(task.encoder, fitted_task.target, network, list(plan.layers)).save(stage.out)
    np.save(stage.out / SCORES, result.scores)
    np.savez_compressed(stage.out / FINDINGS, **result.notes, **task.findings(network, problem))
    weights = network.tensors()["0.weight"]
    features_picture(weights, task.encoder.image_shape).save(stage.out / "features.png")
    (stage.out / _RECIPE).write_text(recipe, encoding="utf-8")

    sizes = [task.encoder.width, *(shape.hidden for shape in plan.layers.values())]
    result.run.params |= settings.model_dump() | compute.describe() | names
    result.run.params |= {
        "seed": plan.seed,
        "best_seed": seed,
        "architecture": "-".join(map(str, sizes)),
        "parameters": sum(tensor.numel() for tensor in network.parameters()),
    }
    return result.run


def _made_by(recipe: str, own: Path) -> Path | None:
    """Another arm's output, if that is the same net trained in the same way, and whole."""
    for path in sorted(own.parent.glob(f"*/{_RECIPE}")):
        same = path.parent != own and path.read_text(encoding="utf-8") == recipe
        if same and content_hash(path.parent) == read_record(path.parent).content_hash:
            return path.parent
    return None


def _copied(twin: Path, out: Path, names: dict[str, str]) -> Run:
    """Exactly what training would have given, so it does not matter which twin ran first."""
    print(f"{names['init']} is the same as {twin.name}, so it is not trained again.")
    for path in set(twin.iterdir()) - {twin / RECORD}:
        shutil.copyfile(path, out / path.name)
    result = read_record(twin).run
    for each in (result, *result.children):
        each.name = each.name.replace(twin.name, names["init"], 1)
    result.params |= names
    return result
