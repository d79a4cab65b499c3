"""The params of a ground state, and what each stage gets of them."""

from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError

from dbn.errors import DBNError
from dbn.project import graph, params, plan
from dbn.project.messages import explain
from dbn.project.params import PARAMS
from dbn.quantum.settings import Descent, Fit, Form
from dbn.settings import PRETRAINED, Auto, FinetuneSettings, Positive, Settings

TASK, RANDOM = "ground_state", "random"
EXACT, TOMOGRAPHY = "exact", "tomography"  # the references
_EXAMPLE = "`dbn init --preset ising` makes a project to start from."
_SECTIONS = {"seed", "data", "rbm", "layers", "top", "finetune", "arms"}


class LayerParams(params.LayerParams):
    symmetric: bool | Auto = "auto"
    phase: bool | Auto = "auto"


class FinetuneParams(FinetuneSettings):
    diagonal_shift: Positive | Auto = "auto"


class ArmParams(FinetuneParams, params.ArmParams):
    pass


class Params(params.Params):
    workflow: ClassVar[str] = TASK
    layers: dict[str, LayerParams]  # type: ignore[assignment]
    finetune: FinetuneParams = FinetuneParams()
    arms: dict[str, ArmParams | None] = {}  # type: ignore[assignment]

    @property
    def task(self) -> None:
        """It is no task on rows."""

    @property
    def starts(self) -> dict[str, str]:
        """The ReLU net is not implied."""
        starts = super().starts.items()
        return {arm: x for arm, x in starts if arm in self.arms or x in (PRETRAINED, RANDOM)}


class Plan(plan.Plan):
    workflow: str = TASK


class SeededPlan(Plan):
    seed: int


class PreparePlan(SeededPlan):
    source: str


class ReferencePlan(Plan):
    """It runs before any training, so it also refuses what later stages could not do."""

    form: Form
    most_samples: int
    needs_measurements: bool


class PretrainPlan(SeededPlan):
    form: Form
    fit: Fit


class FinetunePlan(Plan):
    start: str
    seeds: list[int]
    form: Form
    descent: Descent


class ComparePlan(Plan):
    starts: dict[str, str]


def make_plans(given: Params) -> list[plan.Plan]:
    _check(given)
    top, starts = given.top, given.starts
    layer: dict[str, BaseModel] = {f"layers.{top}": given.layers[top]}
    form, fit = _settings(Form, layer), _settings(Fit, {"rbm": given.rbm, **layer})
    arms = [
        FinetunePlan(
            stage=f"finetune@{arm}",
            built_on=["prepare", *[f"pretrain@{top}"] * (start == PRETRAINED)],
            start=start,
            seeds=given.trials.seeds,
            form=form,
            descent=_settings(
                Descent,
                {"finetune": given.finetune, f"arms.{arm}": given.arms.get(arm) or ArmParams()},
            ),
        )
        for arm, start in starts.items()
    ]
    seed, on_top = given.seed, ["prepare", f"pretrain@{top}"]
    compared = ["prepare", *(arm.stage for arm in arms), "reference", "probe", "generate"]
    return [
        PreparePlan(stage="prepare", seed=seed, source=given.data.source),
        PretrainPlan(stage=on_top[1], built_on=["prepare"], seed=seed, form=form, fit=fit),
        *arms,
        ReferencePlan(
            stage="reference",
            built_on=["prepare"],
            form=form,
            most_samples=max(arm.descent.batch_size for arm in arms),
            needs_measurements=RANDOM not in starts.values(),
        ),
        SeededPlan(stage="probe", built_on=on_top, seed=seed),
        SeededPlan(stage="generate", built_on=on_top, seed=seed),
        ComparePlan(stage="compare", built_on=compared, starts=starts),
    ]


def _settings(kind: type[Settings], sections: dict[str, BaseModel]) -> Any:
    """What the sections set, the later over the earlier. `auto` and the rest are as in `kind`."""
    values: dict[str, Any] = {}
    for name, section in sections.items():
        values |= section.model_dump(exclude_unset=True, include=set(kind.model_fields))
        try:
            settings = kind(**{key: value for key, value in values.items() if value != "auto"})
        except ValidationError as error:
            raise DBNError(f"{PARAMS}: {name}.{explain(error, kind)}") from error
    return settings


def _check(given: Params) -> None:
    if graph.is_released():
        raise DBNError(f"task: {TASK} needs a newer dvc.yaml than this one. Run `dbn upgrade`.")
    if len(given.layers) > 1:
        raise DBNError(f"{PARAMS}: layers: a ground state takes one RBM. Keep one; or {_EXAMPLE}")
    for arm, start in given.starts.items():
        if start not in (PRETRAINED, RANDOM):
            raise DBNError(
                f"{PARAMS}: arms.{arm}: a ground state starts {PRETRAINED} or {RANDOM}, not "
                f"{start}. Change or remove it."
            )
        if arm in (EXACT, TOMOGRAPHY):
            raise DBNError(f"{PARAMS}: arms: rename {arm!r}, which is the name of a reference.")
    unused = set(given.model_dump(exclude_defaults=True)) - _SECTIONS
    unused -= {"device"} if given.device == "cpu" else set()
    data = set(given.data.model_dump(exclude_defaults=True)) - {"source", "task"}
    unused |= {f"data.{key}" for key in data}
    sections: list[tuple[str, BaseModel | None, set[str]]] = [
        ("rbm", given.rbm, set(Fit.model_fields)),
        (
            f"layers.{given.top}",
            given.layers[given.top],
            {"input", *Form.model_fields, *Fit.model_fields},
        ),
        ("finetune", given.finetune, {"seeds", "metric", *Descent.model_fields}),
        *((f"arms.{arm}", x, {"start", *Descent.model_fields}) for arm, x in given.arms.items()),
    ]
    for name, section, used in sections:
        unused |= {f"{name}.{key}" for key in section.model_fields_set - used} if section else set()
    unused |= set() if given.finetune.metric in ("auto", "energy") else {"finetune.metric"}
    if unused:
        raise DBNError(
            f"{PARAMS}: a ground state has no use for {', '.join(sorted(unused))}. Remove "
            f"{'them' if len(unused) > 1 else 'it'}; or {_EXAMPLE}"
        )
