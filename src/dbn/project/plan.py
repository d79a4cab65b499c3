"""The plan: for each stage, exactly the settings and code that can change its result."""

from pathlib import Path

from pydantic import BaseModel

from dbn import console
from dbn.project import graph
from dbn.project.fingerprint import fingerprint
from dbn.project.params import DATA, PARAMS, Params, read_params
from dbn.project.pin import require_pinned_version
from dbn.settings import (
    PRETRAINED,
    STARTS,
    Budgets,
    DataSettings,
    Device,
    DistributedSettings,
    FinetuneSettings,
    GenerateSettings,
    LayerShape,
    Precision,
    RBMSettings,
)
from dbn.store import files
from dbn.store.records import record_key

PLANS = Path("plan")


class Plan(BaseModel):
    """`own` names the code of the user's own that the stage runs."""

    stage: str
    built_on: list[str] = []
    own: list[str] = []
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


class StartPlan(BaseModel):
    built_on: dict[str, list[str]]


class FinetunePlan(TrainingPlan):
    arm: str
    start: str
    layers: dict[str, LayerShape]
    finetune: FinetuneSettings
    budgets: Budgets


class ReferencePlan(Plan):
    code_size: int = 0
    budgets: Budgets
    seeds: tuple[int, int]


class GeneratePlan(TrainingPlan):
    generate: GenerateSettings | None
    top_rbm: RBMSettings
    budgets: Budgets


class ComparePlan(Plan):
    seed: int
    budgets: Budgets
    starts: dict[str, str]


def make_plans(params: Params) -> list[Plan]:
    """In an order in which each stage follows those it is built on."""
    budgets, top, starts = params.data.budgets, f"pretrain@{params.top}", params.starts
    training = params.model_dump(include={"seed", "device", "precision"})
    shared = training | {"distributed": params.distributed}
    shapes = {
        name: LayerShape(hidden=layer.hidden, units=params.rbm_for(name).units)
        for name, layer in params.layers.items()
    }

    def own(*names: str, up_to: str = params.top) -> list[str]:
        return _own(*names, *(shapes[layer].units for layer in params.chain(up_to)))

    data = DataSettings(**params.data.model_dump(include=set(DataSettings.model_fields)))
    plans: list[Plan] = [PreparePlan(stage="prepare", own=_own(data.format, data.task), data=data)]
    for name in sorted(params.layers, key=lambda name: len(params.chain(name))):
        below = params.layers[name].input
        plans.append(
            PretrainPlan(
                stage=f"pretrain@{name}",
                built_on=["prepare" if below == DATA else f"pretrain@{below}"],
                own=own(up_to=name),
                layer=name,
                shape=shapes[name],
                rbm=params.rbm_for(name),
                **shared,
            )
        )
    for arm, start in starts.items():
        plans.append(
            FinetunePlan(
                stage=f"finetune@{arm}",
                built_on=["prepare", top] if start == PRETRAINED else ["prepare"],
                own=own(start),
                arm=arm,
                start=start,
                layers={name: shapes[name] for name in params.chain(params.top)},
                finetune=params.finetune_for(arm),
                budgets=budgets,
                **shared,
            )
        )
    seeds = params.seed, params.seed + params.finetune_for(next(iter(starts))).seeds
    code_size = 0 if params.task and params.task.supervised else shapes[params.top].hidden
    scored, on_top = (
        {"budgets": budgets, "seeds": seeds},
        {"built_on": ["prepare", top], "own": own()},
    )
    compared = ["prepare", *(f"finetune@{arm}" for arm in starts), "reference", "probe", "generate"]
    return [
        *plans,
        ReferencePlan(stage="reference", built_on=["prepare"], code_size=code_size, **scored),
        ReferencePlan(stage="probe", **on_top, **scored),
        GeneratePlan(
            stage="generate",
            generate=params.generate or None,
            top_rbm=params.rbm_for(params.top),
            budgets=budgets if params.generate and params.generate.up_down else Budgets(),
            **on_top | training,
        ),
        ComparePlan(
            stage="compare", built_on=compared, seed=params.seed, budgets=budgets, starts=starts
        ),
    ]


def _own(*names: str) -> list[str]:
    return sorted({name for name in names if ":" in name})


def with_code(plan: Plan) -> Plan:
    return plan.model_copy(update={"code": fingerprint(plan.stage.partition("@")[0], plan.own)})


def checked_params() -> Params:
    """The project's params, if its pin and its graph can run them."""
    params = read_params(PARAMS)
    require_pinned_version()
    graph.require_open([f"arms.{arm}" for arm in params.starts if arm not in STARTS])
    graph.require_open([f"arms.{a}.start" for a, start in params.starts.items() if start != a])
    graph.require_open([name for plan in make_plans(params) for name in plan.own])
    for name in set(params.layers) - set(params.chain(params.top)):
        console.warn(
            f"{name} is trained, but the network leaves it out, as it ends at `top: {params.top}`."
        )
    return params


def write_plans() -> None:
    plans = make_plans(params := checked_params())
    if any(plan.own for plan in plans):
        graph.watch_own_code()
    # The graph has a stage for each built-in start, whether or not the params want that arm.
    idle = [Plan(stage=f"finetune@{arm}") for arm in STARTS if arm not in params.starts]
    PLANS.mkdir(exist_ok=True)
    for plan in [*map(with_code, plans), *idle]:
        files.write_json(PLANS / f"{plan.stage}.json", plan)
    arms = {p.stage: p.built_on[1:] for p in plans + idle if p.stage.startswith("finetune@")}
    files.write_json(PLANS / "start.json", StartPlan(built_on=arms))
    if read_params(PARAMS) != params:  # DVC hashes the file after this ends, edits included
        write_plans()


def write_starts(plan_file: Path) -> None:
    """A file for each arm that changes only if what the arm is built on does."""
    (folder := graph.output_of("start")).mkdir(exist_ok=True)
    for arm, stages in files.read_json(plan_file, StartPlan).built_on.items():
        keys = "".join(record_key(graph.output_of(stage)) for stage in stages)
        (folder / arm.partition("@")[2]).write_text(f"{keys}\n", encoding="utf-8")


def has_work(plan_file: Path) -> bool:
    if not (plan := files.read_json(plan_file, Plan)).code:
        (folder := graph.output_of(plan.stage)).mkdir(parents=True, exist_ok=True)
        (folder / "absent.txt").write_text("params.yaml has no such arm.\n", encoding="utf-8")
    return bool(plan.code)
