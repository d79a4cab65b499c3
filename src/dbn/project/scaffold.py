"""`dbn init` and `dbn upgrade`: a project, made of the repository's own files."""

import io
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

import dbn
from dbn.errors import DBNError
from dbn.project import released, workflows
from dbn.project.graph import GRAPH, UNWATCHED, WATCHED
from dbn.project.params import PARAMS, read_params
from dbn.project.pin import PIN, PINNED, REQUIREMENTS
from dbn.store import files

_PACKAGE = Path(dbn.__file__).parent
PRESETS = dict(sorted((path.stem, path) for path in (_PACKAGE / "presets").glob("*.yaml")))
# The wheel carries these under template/ (see pyproject.toml); a checkout has them at its root.
_TEMPLATE = _PACKAGE.parent.parent if _PACKAGE.parent.name == "src" else _PACKAGE / "template"
_FILES = (
    "dvc.yaml",
    "params.yaml",
    "pipeline/*.py",
    "data/*mnist*.yaml",
    "data/cifar-10.yaml",
    "data/20newsgroups.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)


def _template() -> dict[Path, str]:
    paths = [path for pattern in _FILES for path in sorted(_TEMPLATE.glob(pattern))]
    texts = {path.relative_to(_TEMPLATE): path.read_text(encoding="utf-8") for path in paths}
    graph = (
        texts[GRAPH].replace("code: src/dbn", f"code: {REQUIREMENTS}").replace(WATCHED, UNWATCHED)
    )
    pin = f"# The release that makes this project's results. Install it by path.\n{PIN}\n"
    return texts | {GRAPH: graph, REQUIREMENTS: pin}


def params_text(preset: str | None, changes: Mapping[str, Any]) -> str:
    params = (_TEMPLATE / PARAMS).read_text(encoding="utf-8")
    if preset is not None:
        if preset not in PRESETS:
            raise DBNError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
        text = PRESETS[preset].read_text(encoding="utf-8")
        heading = "".join(line for line in text.splitlines(keepends=True) if line.startswith("#"))
        is_whole = workflows.named_by(YAML().load(text))  # few of the default keys have a use there
        params = text if is_whole else heading + changed(params, YAML().load(text))
    return changed(params, changes) if changes else params


def change_params(path: Path, changes: Mapping[str, Any]) -> None:
    files.write_bytes(path, changed(path.read_text(encoding="utf-8-sig"), changes).encode())


def lay_out(directory: Path, preset: str | None, changes: Mapping[str, Any] = {}) -> None:
    texts = _template() | {PARAMS: params_text(preset, changes)}
    if (card := _PACKAGE / "presets" / "cards" / f"{preset}.yaml").exists():
        texts[Path("data", card.name)] = card.read_text(encoding="utf-8")
    if taken := [str(directory / name) for name in texts if (directory / name).exists()]:
        raise DBNError(f"{taken[0]} exists already, so nothing was written. Choose another folder.")
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    if not (directory / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=directory, check=True)


def upgrade() -> None:
    if empty := [name for name, arm in read_params(PARAMS).arms.items() if arm is None]:
        raise DBNError(f"{PARAMS}: DVC cannot list the empty arms.{empty[0]}. Give it {{}} first.")
    if not REQUIREMENTS.exists():
        raise DBNError(f"There is no {REQUIREMENTS} here. A checkout is upgraded by `git pull`.")
    texts = {
        path: text for path, text in _template().items() if path == GRAPH or path.suffix == ".py"
    }
    pinned = REQUIREMENTS.read_text(encoding="utf-8")
    texts[REQUIREMENTS] = PINNED.sub(PIN, pinned)
    known = {
        released.GRAPH,
        released.digest(pinned),
        *(pair[0] for pair in released.SCRIPTS.values()),
    }
    for path, text in texts.items():
        old = path.read_text(encoding="utf-8") if path.exists() else None
        if old is None or (old != text and released.digest(old) in known):
            files.write_bytes(path, text.encode())
            print(f"Wrote {path}")
        elif old.replace(WATCHED, UNWATCHED) != text:
            print(f"Left {path} alone, as it was edited. To get the new one, move it away first.")
    print(f"This project now runs {PIN}. Run `dvc repro`.")


def changed(params: str, changes: Mapping[str, Any]) -> str:
    """With its comments and its order."""
    yaml = YAML()
    yaml.width = 200
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.representer.add_representer(
        list, lambda writer, items: writer.represent_sequence("tag:yaml.org,2002:seq", items, True)
    )
    merged, result = yaml.load(params), io.StringIO()
    _overlay(merged, changes)
    yaml.dump(merged, result)
    return result.getvalue()


def _overlay(base: Any, changes: Mapping[str, Any]) -> None:
    """Sections are merged key by key, except that a preset's layers replace all others."""
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping) and key != "layers":
            _overlay(base[key], value)
        elif key in base:
            base[key] = value
        else:
            base.insert(len(base) - 1, key, value)  # the last key carries the blank line below it
