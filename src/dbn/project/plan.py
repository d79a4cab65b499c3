"""The plan: for each stage, exactly the settings and code that can change its result."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dbn import console, settings
from dbn.errors import DBNError
from dbn.project import graph, workflows
from dbn.project.fingerprint import fingerprint
from dbn.project.params import DATA, PARAMS, Params, read_params
from dbn.project.pin import require_pinned_version
from dbn.settings import DBM, DENOISING, FROM_A_STACK, STARTS, LayerShape, Trials

PLANS = Path("plan")
_SHARED = {"seed", "device", "precision", "trials"}  # for every plan that has such a field


class Plan(BaseModel):
    """`own` names the code of the user's own that the stage runs."""

    stage: str
    built_on: list[str] = []
    own: list[str] = []
    workflow: str = ""
    code: str = ""
    distributed: settings.DistributedSettings = settings.DistributedSettings()

    @property
    def name(self) -> str:
        """Of its layer or arm."""
        return self.stage.partition("@")[2]


class TrainingPlan(Plan):
    seed: int
    device: settings.Device
    precision: settings.Precision


class ScoringPlan(Plan):
    trials: Trials


class PreparePlan(Plan):
    data: settings.DataSettings


class PretrainPlan(TrainingPlan):
    """Each of `seeds` has an RBM and, with `denoising`, an autoencoder.

    A deep Boltzmann machine has a `doubled` layer too, and at the top its joint training, `dbm`.
    """

    seeds: list[int]
    shape: LayerShape
    rbm: settings.RBMSettings
    denoising: settings.DenoisingSettings | None
    doubled: bool
    dbm: settings.MachineSettings | None


class FinetunePlan(TrainingPlan, ScoringPlan):
    start: str
    layers: dict[str, LayerShape]
    finetune: settings.FinetuneSettings


class ProbePlan(ScoringPlan):
    references: list[str]


class ReferencePlan(ProbePlan):
    """It runs before any training, so it also refuses what the data cannot give later stages."""

    needs_labels: bool
    code_size: int
    needs_classes: list[str]
    needs_images: list[str]
    needs_bits: bool
    not_for_documents: list[str]
    up_down: dict[str, LayerShape]


class GeneratePlan(TrainingPlan, ScoringPlan):
    generate: settings.GenerateSettings | None
    top_rbm: settings.RBMSettings
    dbm: bool = False


class ComparePlan(ScoringPlan):
    starts: dict[str, str]


def make_plans(params: Params) -> list[Plan]:
    """In an order in which each stage follows those it is built on."""
    if params.workflow:
        return workflows.part(params.workflow, "plan:make_plans")(params)
    layers, starts, on_top = params.layers, params.starts, ["prepare", f"pretrain@{params.top}"]
    rbms = {name: params.rbm_for(name) for name in layers}
    shapes = {name: params.shape_of(name) for name in layers}
    used = params.network
    units, plans = [shape.units for shape in used.values()], []

    def add(
        kind: type[Plan], stage: str, built_on: list[str], cases: list[str], **own: Any
    ) -> None:
        shared = dict(params, trials=params.trials)
        fields = {key: shared[key] for key in kind.model_fields.keys() & _SHARED} | own
        fields |= {"distributed": params.distributed} if "@" in stage else {}
        code = sorted({name for name in cases if ":" in name})
        plans.append(kind(stage=stage, built_on=built_on, own=code, **fields))

    data = params.data.model_dump(include=set(settings.DataSettings.model_fields))
    add(PreparePlan, "prepare", [], [params.data.format, params.data.task], data=data)
    denoising = params.denoising if DENOISING in starts.values() else None
    dbm = DBM in starts.values()
    stacks = {"seeds": params.repeat_seeds, "denoising": denoising}
    for name in sorted(layers, key=lambda name: len(params.chain(name))):
        below = "prepare" if layers[name].input == DATA else f"pretrain@{layers[name].input}"
        cases = [shapes[layer].units for layer in params.chain(name)]
        own: dict[str, Any] = {"shape": shapes[name], "rbm": rbms[name]}
        own |= {
            "doubled": dbm and name in used,
            "dbm": params.dbm if dbm and name == params.top else None,
        }
        add(PretrainPlan, f"pretrain@{name}", [below], cases, **own, **stacks)
    for arm, start in starts.items():
        own = {"start": start, "layers": used, "finetune": params.finetune_for(arm)}
        built_on = on_top if start in FROM_A_STACK else ["prepare"]
        add(FinetunePlan, f"finetune@{arm}", built_on, [start, *units], **own)
    code_size = 0 if params.task and params.task.supervised else shapes[params.top].hidden
    shared = params.finetune_for(next(iter(starts)))
    keys = ["finetune.self_training"] * shared.self_training + ["generate.up_down"] * params.up_down
    own = {"needs_classes": keys, "up_down": used if params.up_down else {}}
    own["needs_images"] = [f"layers.{name}.filters" for name in layers if shapes[name].window][:1]
    own["needs_images"] += [f"finetune.{key}" for key in ("shift", "flip") if getattr(shared, key)]
    unsuited = {"generate.up_down": params.up_down, "A denoising arm": bool(denoising)}
    unsuited["algorithm: tempering"] = rbms[next(iter(used))].algorithm == "tempering"
    own["not_for_documents"] = [name for name, is_used in unsuited.items() if is_used]
    frozen = [name for name in params.references if name.startswith("frozen")]
    own |= {"references": [name for name in params.references if name not in frozen]}
    own |= {"needs_labels": bool(params.references), "code_size": code_size}
    add(ReferencePlan, "reference", ["prepare"], [], **own, needs_bits=dbm)
    add(ProbePlan, "probe", on_top, units, references=frozen)
    trials = (
        params.trials.model_copy(update={"seeds": [], "repeats": 1, "metric": "auto"})
        if params.up_down
        else Trials()
    )
    own = {"generate": params.generate or None, "top_rbm": rbms[params.top], "trials": trials}
    add(GeneratePlan, "generate", on_top, units, **own, dbm=dbm)
    compared = ["prepare", *(f"finetune@{arm}" for arm in starts), "reference", "probe", "generate"]
    add(ComparePlan, "compare", compared, [], starts=starts)
    return plans


def with_code(plan: Plan) -> Plan:
    code = fingerprint(plan.stage.partition("@")[0], plan.own, plan.workflow)
    return plan.model_copy(update={"code": code})


def checked_params() -> Params:
    """The project's params, if its pin and its graph can run them."""
    params = read_params(PARAMS)
    require_pinned_version()
    new = [f"arms.{arm}" for arm, x in params.starts.items() if x != arm or x not in STARTS]
    new += [name for plan in make_plans(params) for name in plan.own]
    if new and graph.is_released():
        raise DBNError(f"{new[0]} needs a newer dvc.yaml than this one. Run `dbn upgrade`.")
    for name in set(params.layers) - set(params.chain(params.top)):
        console.warn(
            f"{name} is trained, but the network leaves it out, as it ends at `top: {params.top}`."
        )
    for warning in params.overridden():
        console.warn(warning)
    return params
