"""Whether the results on disk are the ones that dvc.lock and the params describe."""

import hashlib
import json
from pathlib import Path
from typing import Any

from dbn.errors import DBNError
from dbn.project.graph import output_of
from dbn.project.params import PARAMS, read_params
from dbn.project.plan import PLANS, Plan, make_plans, with_code
from dbn.project.yaml_files import load_yaml
from dbn.store import files
from dbn.store.records import RECORD, read_record, record_key

LOCK = Path("dvc.lock")
_LARGEST_SOURCE_TO_HASH = 200_000_000


def require_locked(paths: list[Path]) -> None:
    """Refuse an output that exists, but is not what dvc.lock records."""
    locked = {Path(out["path"]): out for stage in _locked().values() for out in stage["outs"]}
    for path in paths:
        if path in locked and path.exists() and _md5(path) != locked[path]["md5"]:
            raise DBNError(
                f"{path} is not the result that {LOCK} records, as happens after `git checkout`. "
                "Run `dvc checkout` to get that one, or `dvc repro`."
            )


def locked_stages() -> list[str]:
    return list(_locked())


def stage_of(model: Path) -> str | None:
    """The stage of this project whose output holds the model."""
    inside = model.resolve().is_relative_to
    return next((stage for stage in _locked() if inside(output_of(stage).resolve())), None)


def outdated(stage: str) -> str | None:
    """Why the stage's result is not what `dvc repro` would give now, if it is not."""
    try:
        plans = {plan.stage: plan for plan in make_plans(read_params(PARAMS))}
    except DBNError as error:
        return str(error)
    if stage not in plans:
        return f"{PARAMS} no longer has {stage}."
    needed, locked = [stage], _locked()
    for name in needed:
        needed += [parent for parent in plans[name].built_on if parent not in needed]
    reasons = (_changed(plans[name], locked.get(name)) for name in plans if name in needed)
    return next(filter(None, reasons), None)


def _changed(plan: Plan, locked: Any) -> str | None:
    if not locked or not (output_of(plan.stage) / RECORD).exists():
        return f"{plan.stage} has failed or not run. Run `dvc repro`."
    deps = {Path(dep["path"]): dep for dep in locked["deps"]}
    planned = hashlib.md5(files.as_json(with_code(plan)), usedforsecurity=False).hexdigest()
    if deps.pop(PLANS / f"{plan.stage}.json", {}).get("md5") != planned:
        return (
            f"{plan.stage} was made by other code or params than are here now. Run `dvc repro`, "
            "after an upgrade with `dvc repro --force plan` first."
        )
    for path, dep in deps.items() if not plan.built_on else ():
        if path.exists() and dep["size"] <= _LARGEST_SOURCE_TO_HASH and _md5(path) != dep["md5"]:
            return f"{path} has changed. Run `dvc repro`."
    for parent, key in read_record(output_of(plan.stage)).built_on.items():
        if not (output_of(parent) / RECORD).exists() or record_key(output_of(parent)) != key:
            return f"{plan.stage} was built on another {parent}. Run `dvc repro`."
    return None


def _locked() -> dict[str, Any]:
    return load_yaml(LOCK)["stages"] if LOCK.exists() else {}


def _md5(path: Path) -> str:
    """As DVC names a file or a folder. `dvc status` is slower, and waits for a running stage."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    names = sorted(x.relative_to(path).as_posix() for x in path.rglob("*") if x.is_file())
    listing = json.dumps([{"md5": _md5(path / name), "relpath": name} for name in names])
    return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir"
