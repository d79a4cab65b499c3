"""Reading params.yaml, with one clear message for whatever is wrong in it."""

import difflib
import math
import re
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import Field, ValidationError, field_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dbn.errors import DBNError
from dbn.settings import (
    ARMS,
    MAX_WEIGHTS,
    DataSettings,
    DistributedSettings,
    FinetuneSettings,
    GenerateSettings,
    Labels,
    RBMSettings,
    RunSettings,
    Settings,
    Width,
)

DATA = "data"
_LAYER_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


class DataParams(DataSettings):
    labels: Labels | Annotated[list[Labels], Field(min_length=1, max_length=20)] = "all"

    @property
    def budgets(self) -> list[Labels]:
        """From the fewest labels to the most."""
        given = self.labels if isinstance(self.labels, list) else [self.labels]
        return sorted(set(given), key=lambda labels: math.inf if labels == "all" else labels)


class LayerParams(RBMSettings):
    hidden: Width
    input: str


class ArmParams(Settings):
    pretrained: FinetuneSettings = FinetuneSettings()
    random: FinetuneSettings = FinetuneSettings()
    random_relu: FinetuneSettings = FinetuneSettings()

    @field_validator("*", mode="before")
    @classmethod
    def _empty_means_no_overrides(cls, value: Any) -> Any:
        return {} if value is None else value


class Params(RunSettings):
    data: DataParams
    rbm: RBMSettings = RBMSettings()
    layers: dict[str, LayerParams]
    top: str
    finetune: FinetuneSettings = FinetuneSettings()
    arms: ArmParams = ArmParams()
    generate: GenerateSettings = GenerateSettings()
    distributed: DistributedSettings = DistributedSettings()

    def rbm_for(self, layer: str) -> RBMSettings:
        own = self.layers[layer].model_dump(exclude_unset=True, exclude={"hidden", "input"})
        if layer == self.top and self.data.task == "reconstruct":
            own.setdefault("units", "gaussian")  # an autoencoder's code is linear
        return self.rbm.model_copy(update=own)

    def finetune_for(self, arm: str) -> FinetuneSettings:
        return self.finetune.model_copy(
            update=getattr(self.arms, arm).model_dump(exclude_unset=True)
        )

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
        raise DBNError(
            f"There is no {path} here. Go to a project, or make one with `dbn init DIR`."
        )
    try:
        # DVC's own parser, so that 1e-3 and `no` mean the same to both.
        params = Params.model_validate(YAML(typ="safe").load(path.read_text(encoding="utf-8-sig")))
        _check(params)
    except UnicodeError as error:
        raise DBNError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        problem = getattr(error, "problem", error)
        raise DBNError(f"{path}, line {line}: {problem}. Correct the YAML there.") from error
    except ValidationError as error:
        raise DBNError(f"{path}: {explain(error, Params)}") from error
    except DBNError as error:
        raise DBNError(f"{path}: {error}") from error
    return params


def _check(params: Params) -> None:
    for name, layer in params.layers.items():
        if name == DATA or not _LAYER_NAME.fullmatch(name):
            raise DBNError(
                f"layers: rename {name!r}. Use letters, digits, - and _, but not `data`."
            )
        params.chain(name)
        if layer.input != DATA and layer.hidden * params.layers[layer.input].hidden > MAX_WEIGHTS:
            raise DBNError(
                f"layers.{name}.hidden: with {layer.input} below, {layer.hidden:,} units are over "
                f"the limit of {MAX_WEIGHTS:,} weights a layer. Lower it."
            )
    if params.top not in params.layers:
        raise DBNError(
            f"top: there is no layer {params.top!r}. Use one of {', '.join(params.layers)}."
        )
    used = params.chain(params.top)
    binary = all(params.rbm_for(name).units in ("auto", "bernoulli") for name in used)
    classifies = params.data.task in ("auto", "classify")
    if params.generate.up_down and not (len(used) > 1 and binary and classifies):
        raise DBNError(
            "generate.up_down needs classes, and two or more layers of bernoulli units. Change "
            "those, or remove it."
        )
    _check_arms([params.finetune_for(arm) for arm in ARMS], params.data.task)


def _check_arms(arms: list[FinetuneSettings], task: str) -> None:
    for key in ("seeds", "self_training"):
        if len({getattr(arm, key) for arm in arms}) > 1:
            raise DBNError(f"arms: a fair comparison shares `{key}`. Set it under finetune only.")
    if arms[0].self_training and task not in ("auto", "classify"):
        raise DBNError(f"finetune.self_training needs classes, but the task is {task}. Remove it.")
    if task == "recommend" and any(arm.adversarial for arm in arms):
        raise DBNError("adversarial has no use with task: recommend. Remove it.")


def explain(error: ValidationError, root: type[Settings]) -> str:
    """The first fault. A misspelt key goes before the missing key that it causes."""
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    first = faults[0]
    keys, section = _locate(first["loc"], root)
    name = ".".join(keys) or "the file"
    if first["type"] == "extra_forbidden":
        known = list(section.model_fields)
        close = difflib.get_close_matches(keys[-1], known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(known)}."
        return f"{name} is not a setting. {hint}"
    if first["type"] == "missing":
        return f"{name} is missing. Add it."
    if first["type"] == "value_error":
        return f"{name}: {first['msg'].removeprefix('Value error, ')}."
    if first["type"] in ("model_type", "dict_type"):
        example = ", like `rbm1: {hidden: 500, input: data}`" if keys[:1] == ["layers"] else ""
        return f"{name} should hold keys with values{example}, not {first['input']!r}."
    own = [fault for fault in faults if _locate(fault["loc"], root)[0] == keys]
    # For a key that also takes a list, say only what is wrong with the form that was given.
    own = [f for f in own if f["type"] != "list_type"] or own
    if inside := [f for f in own if any(str(step).startswith("list[") for step in f["loc"])]:
        own, first = inside, inside[0]
        if first["type"] in ("too_short", "too_long"):
            return f"{name}: {first['msg']}. Change the list."
    options = [fault["msg"] for fault in own]
    wanted = " or ".join(dict.fromkeys(text.removeprefix("Input should be ") for text in options))
    return f"{name} is {first['input']!r}, but should be {wanted}."


def _locate(location: tuple[Any, ...], root: type[Settings]) -> tuple[list[str], type[Settings]]:
    """The keys as the file has them, without pydantic's union tags, and the last key's section."""
    keys: list[str] = []
    section, steps = root, iter(location)
    for step in steps:
        keys.append(str(step))
        annotation = section.model_fields[step].annotation if step in section.model_fields else None
        inner = [
            kind
            for kind in (annotation, *get_args(annotation))
            if isinstance(kind, type) and issubclass(kind, Settings)
        ]
        if not inner:
            break
        if step == "layers" and (name := next(steps, None)) is not None:
            keys.append(str(name))
        section = inner[0]
    return keys, section
