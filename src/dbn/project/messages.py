"""One clear sentence for what pydantic finds wrong in params.yaml."""

from typing import Any, get_args, get_origin

from pydantic import ValidationError

from dbn.errors import hint
from dbn.settings import Settings


def explain(error: ValidationError, root: type[Settings]) -> str:
    """The first fault. A misspelt key goes before the missing key that it causes."""
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    first = faults[0]
    keys, section = _locate(first["loc"], root)
    name = ".".join(keys) or "the file"
    if first["type"] == "extra_forbidden":
        keys_here = f"The keys here are {', '.join(known := section.model_fields)}."
        return f"{name} is not a setting. {hint(keys[-1], known).strip() or keys_here}"
    if first["type"] == "missing":
        return f"{name} is missing. Add it."
    if first["type"] == "value_error":
        return f"{name}: {first['msg'].removeprefix('Value error, ')}."
    if first["type"] in ("model_type", "dict_type"):
        example = ", like `rbm1: {hidden: 500, input: data}`" if keys[:1] == ["layers"] else ""
        example += ", or be false" * (keys == ["generate"])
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


def _is_union_tag(step: Any) -> bool:
    return str(step).endswith("Settings") or str(step).startswith("literal[")


def _locate(location: tuple[Any, ...], root: type[Settings]) -> tuple[list[str], type[Settings]]:
    """The keys as the file has them, without pydantic's union tags, and the last key's section."""
    keys: list[str] = []
    section, steps = root, (step for step in location if not _is_union_tag(step))
    for step in steps:
        keys.append(str(step))
        annotation = section.model_fields[step].annotation if step in section.model_fields else None
        kinds = [annotation]
        for kind in kinds:
            kinds += get_args(kind)
        if not (inner := [k for k in kinds if isinstance(k, type) and issubclass(k, Settings)]):
            break
        section = inner[0]
        if get_origin(annotation) is dict and (name := next(steps, None)) is not None:
            keys.append(str(name))
    return keys, section
