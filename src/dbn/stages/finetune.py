"""Fine-tune one arm with each of its seeds. Write the best seed's model and every test score."""

import hashlib
import shutil
from pathlib import Path

import numpy as np

from dbn.finetune.starts import simplest
from dbn.learners.arm import Arm
from dbn.learners.base import Repeated
from dbn.learners.evaluation import evaluate
from dbn.models.final import final_models, save_findings
from dbn.pictures import features_picture
from dbn.project.graph import output_of
from dbn.project.plan import FinetunePlan
from dbn.project.stage import Stage
from dbn.stack.blueprint import architecture, blueprint
from dbn.stack.model import Stack
from dbn.stages.inputs import compute_for, problem_for, stacks_for
from dbn.store.records import RECORD, SCORES, Run, content_hash, read_record, record_key

_RECIPE = "recipe.sha256"


def run(stage: Stage, plan: FinetunePlan) -> Run:
    problem, compute = problem_for(plan), compute_for(plan)
    task = problem.task
    stacks = stacks_for(plan, plan.start) if plan.built_on[1:] else [Stack()] * plan.trials.repeats
    chain = blueprint(task.encoder.layout, plan.layers, task.image_shape)
    arms = [Arm(plan.start, stack, chain, plan.finetune, compute, stage.train) for stack in stacks]
    params = arms[0].resolved(task).model_dump() | compute.describe()
    params |= {"seed": plan.seed, "repeats": len(arms)}
    names = {"init": plan.name, "start": plan.start}
    inputs = [record_key(output_of(name)) for name in plan.built_on]
    rest = plan.model_dump(exclude={"stage", "start", "finetune"})
    recipe = hashlib.sha256(f"{simplest(plan.start, chain)}{params}{inputs}{rest}".encode())
    if twin := _made_by(recipe.hexdigest(), output_of(plan.stage)):
        stage.leave_ranks()
        return _copied(twin, stage.out, names)

    result = evaluate(plan.name, arm := Repeated(arms, plan.trials), problem)
    models = final_models(result, arm, problem, list(plan.layers))
    stage.leave_ranks()

    for folder, model in models.items():
        model.save(stage.out / folder)
    np.save(stage.out / SCORES, result.scores)
    save_findings(result, network := models[""].network, problem, stage.out)
    weights = network.layers[0].coupling.features(network.tensors()["0.weight"])
    features_picture(weights, task.encoder.image_shape).save(stage.out / "features.png")
    (stage.out / _RECIPE).write_text(recipe.hexdigest(), encoding="utf-8")

    result.run.params |= params | names | {"best_seed": result.trials[0].seed}
    result.run.params["architecture"] = architecture(chain)
    result.run.params["parameters"] = sum(tensor.numel() for tensor in network.parameters())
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
    shutil.copytree(
        twin,
        out,
        ignore=shutil.ignore_patterns(RECORD),
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    result = read_record(twin).run
    for each in (result, *result.children):
        each.name = each.name.replace(twin.name, names["init"], 1)
    result.params |= names
    return result
