"""`dbn init`: a new project, made of the repository's own files."""

import io
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

import dbn
from dbn.errors import DBNError
from dbn.project.pin import PIN, REQUIREMENTS

_PACKAGE = Path(dbn.__file__).parent
_PRESETS = _PACKAGE / "presets"
# The wheel carries these under template/ (see pyproject.toml); a checkout has them at its root.
_TEMPLATE = _PACKAGE.parent.parent if _PACKAGE.parent.name == "src" else _PACKAGE / "template"
_FILES = (
    "dvc.yaml",
    "params.yaml",
    "pipeline/*.py",
    "data/*mnist*.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)


def lay_out(directory: Path, preset: str | None) -> None:
    paths = [path for pattern in _FILES for path in sorted(_TEMPLATE.glob(pattern))]
    texts = {path.relative_to(_TEMPLATE): path.read_text(encoding="utf-8") for path in paths}
    graph, params = Path("dvc.yaml"), Path("params.yaml")
    texts[graph] = texts[graph].replace("code: src/dbn", f"code: {REQUIREMENTS}")
    texts[REQUIREMENTS] = (
        f"# The release that makes this project's results. Install it by path.\n{PIN}\n"
    )
    if preset is not None:
        texts[params] = _with_preset(texts[params], preset)
    if taken := [str(directory / name) for name in texts if (directory / name).exists()]:
        raise DBNError(f"{taken[0]} exists already, so nothing was written. Choose another folder.")
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    if not (directory / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=directory, check=True)
    print(f"Made a project in {directory}. There, set `data` in params.yaml and run `dvc repro`.")


def _with_preset(params: str, preset: str) -> str:
    known = {path.stem: path for path in sorted(_PRESETS.glob("*.yaml"))}
    if preset not in known:
        raise DBNError(f"There is no preset {preset!r}. Choose from {', '.join(known)}.")
    yaml = YAML()
    yaml.width = 200
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    merged, text = yaml.load(params), known[preset].read_text(encoding="utf-8")
    _overlay(merged, yaml.load(text))
    result = io.StringIO()
    yaml.dump(merged, result)
    heading = "".join(line for line in text.splitlines(keepends=True) if line.startswith("#"))
    return heading + result.getvalue()


def _overlay(base: Any, changes: Mapping[str, Any]) -> None:
    """Sections are merged key by key, except that a preset's layers replace all others."""
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping) and key != "layers":
            _overlay(base[key], value)
        elif key in base:
            base[key] = value
        else:
            base.insert(len(base) - 1, key, value)  # the last key carries the blank line below it
