"""What params.yaml holds, and whether its parts fit together."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, ValidationError

from dbn import registry
from dbn.data.readers import READERS
from dbn.errors import DBNError, hint
from dbn.metrics import METRICS
from dbn.project import workflows
from dbn.project.fingerprint import find_own
from dbn.project.messages import explain
from dbn.project.yaml_files import load_yaml
from dbn.rbm.units import UNITS
from dbn.settings import (
    DBM,
    DENOISING,
    FROM_A_STACK,
    MAX_SEEDS,
    MAX_WEIGHTS,
    PRETRAINED,
    RATING_KEYS,
    STARTS,
    DataSettings,
    DenoisingSettings,
    DistributedSettings,
    FinetuneSettings,
    GenerateSettings,
    Labels,
    LayerShape,
    MachineSettings,
    RBMSettings,
    Rival,
    RunSettings,
    Trials,
    Width,
    Window,
    fewest_first,
)
from dbn.tasks import TASKS

PARAMS, DATA = Path("params.yaml"), "data"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_BUILT_IN_STARTS = dict.fromkeys((*STARTS, *FROM_A_STACK))
_TAKEN = {"layers": [DATA], "arms": ["reference", "probe", "generate", "compare", "epoch", "best"]}


class DataParams(DataSettings):
    labels: Labels | Annotated[list[Labels], Field(min_length=1, max_length=20)] = "all"
    stratify_labels: bool = False


class LayerParams(RBMSettings, Window):
    hidden: Width | None = None
    filters: Annotated[int, Field(ge=1, le=1024)] | None = None
    input: str

    @property
    def size_key(self) -> str:
        return "filters" if self.filters else "hidden"

    @property
    def size(self) -> int:
        return int(getattr(self, self.size_key))


class ArmParams(FinetuneSettings):
    start: str | None = None


class Params(RunSettings):
    workflow: ClassVar[str] = ""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    data: DataParams
    rbm: RBMSettings = RBMSettings()
    denoising: DenoisingSettings = DenoisingSettings()
    dbm: MachineSettings = MachineSettings()
    layers: dict[str, LayerParams]
    top: str
    finetune: FinetuneSettings = FinetuneSettings()
    arms: dict[str, ArmParams | None] = {}
    references: list[Rival] = []
    generate: GenerateSettings | Literal[False] = GenerateSettings()
    distributed: DistributedSettings = DistributedSettings()

    @property
    def task(self) -> Any:
        """Its class, or None if the data is to decide."""
        return None if self.data.task == "auto" else registry.load(self.data.task, TASKS)

    @property
    def starts(self) -> dict[str, str]:
        """Each arm's start, with the arm that the others are held against first.

        An arm for each built-in start is implied, unless one says `start: pretrained`.
        """
        given = {name: arm.start if arm else None for name, arm in self.arms.items()}
        given = given if PRETRAINED in given.values() else dict.fromkeys(STARTS) | given
        starts = {name: start or name for name, start in given.items()}
        first = min(starts, key=lambda name: (starts[name] != PRETRAINED, name != PRETRAINED))
        return {first: starts[first]} | starts

    @property
    def trials(self) -> Trials:
        given = self.data.labels if isinstance(self.data.labels, list) else [self.data.labels]
        shared = self.finetune_for(next(iter(self.starts)))
        return Trials(
            labels=fewest_first(given),
            stratified=self.data.stratify_labels,
            metric=shared.metric,
            seeds=[first + n for first in self.repeat_seeds for n in range(shared.seeds)],
            repeats=self.repeats,
        )

    @property
    def repeat_seeds(self) -> list[int]:
        """A repeat is the run that this `seed` would give."""
        return [self.seed + MAX_SEEDS * repeat for repeat in range(self.repeats)]

    @property
    def up_down(self) -> bool:
        return bool(self.generate and self.generate.up_down)

    def rbm_for(self, layer: str) -> RBMSettings:
        own = self.layers[layer].model_dump(
            exclude_unset=True, include=set(RBMSettings.model_fields)
        )
        if layer == self.top and self.task and self.task.top_units != "auto":
            own.setdefault("units", self.task.top_units)
        return self.rbm.model_copy(update=own)

    def shape_of(self, layer: str) -> LayerShape:
        own = self.layers[layer]
        window = Window(**own.model_dump(include=set(Window.model_fields))) if own.filters else None
        return LayerShape(hidden=own.size, units=self.rbm_for(layer).units, window=window)

    @property
    def network(self) -> dict[str, LayerShape]:
        return {name: self.shape_of(name) for name in self.chain(self.top)}

    def finetune_for(self, arm: str) -> FinetuneSettings:
        own = (self.arms.get(arm) or ArmParams()).model_dump(exclude_unset=True, exclude={"start"})
        return self.finetune.model_copy(update=own)

    def overridden(self) -> list[str]:
        """Warnings for the shared keys that reach no layer, or no arm."""
        arms = [self.arms.get(name) or ArmParams() for name in self.starts]
        return [
            f"{section}.{key} has no effect, as every entry of {group} sets its own. Change those."
            for section, group, entries in (
                ("rbm", "layers", self.layers.values()),
                ("finetune", "arms", arms),
            )
            for key in getattr(self, section).model_dump(
                exclude_defaults=group == "layers", exclude_unset=True
            )
            if all(key in entry.model_fields_set for entry in entries)
        ]

    def chain(self, layer: str) -> list[str]:
        """The layers from the data up to this one."""
        chain = [layer]
        while (below := self.layers[chain[0]].input) != DATA:
            if below not in self.layers:
                raise DBNError(
                    f"layers.{chain[0]}.input: there is no layer {below!r}. Use data or one of "
                    f"{', '.join(name for name in self.layers if name != chain[0])}."
                )
            if below in chain:
                raise DBNError(
                    f"layers.{chain[0]}.input: {' and '.join(chain)} feed each other in a circle. "
                    "Let the lowest one take `input: data`."
                )
            chain.insert(0, below)
        return chain


def read_params(path: Path) -> Params:
    if not path.is_file():
        raise DBNError(f"There is no {path} here. Go to a project, or make one with `dbn init`.")
    content = load_yaml(path)
    kind = workflows.part(name, "plan:Params") if (name := workflows.named_by(content)) else Params
    try:
        _check(params := kind.model_validate(content))
    except ValidationError as error:
        raise DBNError(f"{path}: {explain(error, kind)}") from error
    except DBNError as error:
        raise DBNError(f"{path}: {error}") from error
    return params


def _check(params: Params) -> None:
    _check_names(params)
    _check_layers(params)
    if params.top not in params.layers:
        raise DBNError(
            f"top: there is no layer {params.top!r}. Use one of {', '.join(params.layers)}."
        )
    arms, task = [params.finetune_for(arm) for arm in params.starts], params.task
    for key in ("seeds", "self_training", "metric", "shift", "flip"):
        if len({getattr(arm, key) for arm in arms}) > 1:
            raise DBNError(f"arms: a fair comparison shares `{key}`. Set it under finetune only.")
    changed = {key for x in (params.data, *arms) for key in x.model_dump(exclude_defaults=True)}
    if unused := changed & (task.unused_keys if task else RATING_KEYS):
        raise DBNError(f"{min(unused)} has no use with task: {params.data.task}. Change one.")
    if arms[0].metric not in (known := ["auto", *(task.metrics if task else METRICS)]):
        raise DBNError(
            f"finetune.metric: {arms[0].metric!r} is none of {', '.join(known)}. Use one."
        )
    if task:
        task.check(params.data)
    used, may_have_classes = params.network.values(), not task or task.has_classes
    if arms[0].self_training and not may_have_classes:
        raise DBNError("finetune.self_training needs classes, and data.task has none. Remove it.")
    binary = all(x.units in ("auto", "bernoulli") and not x.window for x in used)
    if DBM in params.starts.values() and not (len(used) == 2 and binary):
        raise DBNError(
            "arms: `start: dbm` needs exactly two dense layers of bernoulli units. Change those, "
            "or remove the arm."
        )
    if params.up_down and not (len(used) > 1 and binary and may_have_classes):
        raise DBNError(
            "generate.up_down needs classes, and two or more dense layers of bernoulli units. "
            "Change those, or remove it."
        )


def _check_layers(params: Params) -> None:
    for name, layer in params.layers.items():
        if not (layer.hidden or layer.filters):
            raise DBNError(f"layers.{name}.hidden is missing. Add it, or `filters` for images.")
        stray = layer.model_fields_set & ({"hidden"} if layer.filters else set(Window.model_fields))
        if stray := {key for key in stray if getattr(layer, key) is not None}:
            raise DBNError(
                f"layers.{name}.{min(stray)}: a dense layer has `hidden`; a convolutional one has "
                "`filters`, and may set kernel, pool and padding. Keep to one kind."
            )
    for name, layer in params.layers.items():
        params.chain(name)
        if layer.filters and DENOISING in params.starts.values():
            raise DBNError(f"layers.{name}.filters: a denoising arm needs dense layers. Drop one.")
        if (below := params.layers.get(layer.input)) is None:
            continue
        if layer.filters and below.hidden:
            raise DBNError(
                f"layers.{name}.input: {layer.input} is dense, so it has no maps to filter. Put "
                "the convolutional layers lowest."
            )
        if layer.size * below.size > MAX_WEIGHTS:
            raise DBNError(
                f"layers.{name}.hidden: with {layer.input} below, {layer.size:,} units are over "
                f"the limit of {MAX_WEIGHTS:,} weights a layer. Lower it."
            )


def _check_names(params: Params) -> None:
    for section, taken in _TAKEN.items():
        for name in getattr(params, section):
            if name in taken or not _NAME.fullmatch(name):
                raise DBNError(
                    f"{section}: rename {name!r}. Use letters, digits, - and _, but not "
                    f"{' or '.join(taken)}."
                )
    for name, arm in params.arms.items():
        if name not in _BUILT_IN_STARTS and not (arm and arm.start):
            raise DBNError(
                f"arms.{name} has no `start`. {hint(name, _BUILT_IN_STARTS)}Give it one, such as "
                "random."
            )
    if clash := set(params.arms) & set(params.references):
        raise DBNError(f"arms: rename {min(clash)!r}, which is also the name of a reference.")
    for key, name, known in _cases(params):
        try:
            if ":" in registry.require_known(name, known):
                find_own(name)
        except DBNError as error:
            raise DBNError(f"{key}: {error}.") from error
    if PRETRAINED not in params.starts.values():
        raise DBNError("arms: none has `start: pretrained`, so nothing is compared. Add one.")


def _cases(params: Params) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    """Each key that names a case, with that name and the built-in ones."""
    yield "data.format", params.data.format, {"auto": ""} | READERS
    yield "data.task", params.data.task, {"auto": ""} | TASKS | workflows.WORKFLOWS
    for key, rbm in [("rbm", params.rbm), *((f"layers.{n}", x) for n, x in params.layers.items())]:
        yield f"{key}.units", rbm.units.partition("(")[0], {"auto": ""} | UNITS
    for arm, start in params.starts.items():
        yield f"arms.{arm}.start", start, _BUILT_IN_STARTS
