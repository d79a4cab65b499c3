"""A hash of the installed code that a stage's result depends on."""

import hashlib
import re
from functools import cache
from pathlib import Path

import dbn

_PACKAGE = Path(dbn.__file__).parent
_IMPORT = re.compile(r"^\s*from dbn((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)
# These shape no output. Settings reach a stage as resolved values in its plan.
_WITHOUT_EFFECT = ("project", "tracking", "console.py", "settings.py", "errors.py")


def fingerprint(script: Path) -> str:
    """Of the script and every module of this package that it imports, directly or not."""
    total = hashlib.sha256()
    for path in [script, *sorted(modules_used(script))]:
        total.update(path.read_text(encoding="utf-8").encode())
    return total.hexdigest()[:16]


def modules_used(script: Path) -> set[Path]:
    found: set[Path] = set()
    waiting = list(_imports(script))
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _imports(path)
    return found | {template for path in found for template in path.parent.glob("*.jinja")}


@cache
def _imports(path: Path) -> list[Path]:
    candidates = []
    for module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        parts = module.split(".")[1:]
        candidates += [parts, *([*parts, name] for name in re.findall(r"\w+", names))]
    paths = [Path(*parts).with_suffix(".py") for parts in candidates if parts]
    wanted = [path for path in paths if path.parts[0] not in _WITHOUT_EFFECT]
    return [_PACKAGE / path for path in wanted if (_PACKAGE / path).is_file()]
