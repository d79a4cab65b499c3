"""The plan: for each stage, exactly the settings and code that can change its result."""

from pathlib import Path

from pydantic import BaseModel

from dbn.project.fingerprint import fingerprint
from dbn.project.params import DATA, Params
from dbn.settings import (
    ARMS,
    DataSettings,
    Device,
    DistributedSettings,
    FinetuneSettings,
    GenerateSettings,
    Labels,
    LayerShape,
    Precision,
    RBMSettings,
)

PLANS = Path("plan")


def output_of(stage: str) -> Path:
    """Where dvc.yaml has each stage write."""
    kind, _, name = stage.partition("@")
    if kind in ("prepare", "pretrain"):
        return Path("artifacts", name or DATA)
    return Path("results", name or kind)


def script_of(stage: str) -> Path:
    return Path("pipeline", stage.partition("@")[0] + ".py")


class Plan(BaseModel):
    stage: str
    built_on: list[str] = []
    code: str = ""
    distributed: DistributedSettings = DistributedSettings()


class TrainingPlan(Plan):
    seed: int
    device: Device
    precision: Precision


class PreparePlan(Plan):
    data: DataSettings


class PretrainPlan(TrainingPlan):
    layer: str
    shape: LayerShape
    rbm: RBMSettings


class FinetunePlan(TrainingPlan):
    arm: str
    layers: dict[str, LayerShape]
    finetune: FinetuneSettings
    budgets: list[Labels]


class ReferencePlan(Plan):
    code_size: int
    budgets: list[Labels]
    seeds: tuple[int, int]


class GeneratePlan(TrainingPlan):
    generate: GenerateSettings
    top_rbm: RBMSettings
    labels: Labels


class ComparePlan(Plan):
    seed: int
    labels: Labels


def make_plans(params: Params) -> list[Plan]:
    """In an order in which each stage follows those it is built on."""
    budgets, top = params.data.budgets, f"pretrain@{params.top}"
    labels = budgets[-1]
    training = params.model_dump(include={"seed", "device", "precision"})
    shapes = {
        name: LayerShape(hidden=layer.hidden, units=params.rbm_for(name).units)
        for name, layer in params.layers.items()
    }
    plans: list[Plan] = [
        PreparePlan(
            stage="prepare", data=DataSettings(**params.data.model_dump(exclude={"labels"}))
        )
    ]
    for name in sorted(params.layers, key=lambda name: len(params.chain(name))):
        below = params.layers[name].input
        plans.append(
            PretrainPlan(
                stage=f"pretrain@{name}",
                built_on=["prepare" if below == DATA else f"pretrain@{below}"],
                layer=name,
                shape=shapes[name],
                rbm=params.rbm_for(name),
                distributed=params.distributed,
                **training,
            )
        )
    for arm in ARMS:
        plans.append(
            FinetunePlan(
                stage=f"finetune@{arm}",
                built_on=["prepare", top] if arm == "pretrained" else ["prepare"],
                arm=arm,
                layers={name: shapes[name] for name in params.chain(params.top)},
                finetune=params.finetune_for(arm),
                distributed=params.distributed,
                budgets=budgets,
                **training,
            )
        )
    seeds = params.seed, params.seed + params.finetune_for("pretrained").seeds
    may_need_pca = params.data.task in ("auto", "reconstruct")
    compared = ["prepare", *(f"finetune@{arm}" for arm in ARMS), "reference", "generate"]
    return [
        *plans,
        ReferencePlan(
            stage="reference",
            built_on=["prepare"],
            code_size=shapes[params.top].hidden if may_need_pca else 0,
            budgets=budgets,
            seeds=(0, 1) if labels == "all" else seeds,
        ),
        GeneratePlan(
            stage="generate",
            built_on=["prepare", top],
            generate=params.generate,
            top_rbm=params.rbm_for(params.top),
            labels=labels if params.generate.up_down else "all",
            **training,
        ),
        ComparePlan(stage="compare", built_on=compared, seed=params.seed, labels=labels),
    ]


def with_code(plan: Plan) -> Plan:
    return plan.model_copy(update={"code": fingerprint(script_of(plan.stage))})


def warnings(params: Params) -> list[str]:
    used = params.chain(params.top)
    return [
        f"{name} is trained, but the network leaves it out, as it ends at `top: {params.top}`."
        for name in params.layers
        if name not in used
    ]
