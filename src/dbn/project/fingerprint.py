"""A hash of the code that a stage's result depends on, without comments and docstrings."""

import ast
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dbn
from dbn.errors import DBNError
from dbn.project.released import is_released
from dbn.project.workflows import WORKFLOWS, package_of

_PACKAGE = Path(dbn.__file__).parent
_PROJECT = (Path(), Path("pipeline"))
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_LIBRARIES = ("torch", "scikit-learn", "numpy")
# Parts of the package that stages import, but that shape the output of these alone.
_MATTERS_TO = {
    "project": (),
    "tracking": (),
    "console.py": (),
    "errors.py": (),
    "data/readers": ("prepare",),
    "learners/references": ("reference", "probe"),
}


@dataclass(frozen=True)
class _Module:
    """`statements` are plain code, each with its name if it is a plain function."""

    statements: list[tuple[str, str]]
    imports: set[str]

    def code(self, wanted: str = "") -> str:
        """If one name is `wanted`, the functions that it does not lead to are left out."""
        kept = [text for name, text in self.statements if not (wanted and name)]
        while wanted and (added := self._called_by([wanted, *kept])):
            kept += added
        return "\n".join(kept)

    def _called_by(self, code: list[str]) -> list[str]:
        words = set(re.findall(r"\w+", "\n".join(code)))
        return [text for name, text in self.statements if name in words and text not in code]


def fingerprint(stage: str, own: list[str], workflow: str = "") -> str:
    """Of the stage's modules, its script, the user's `module:name`s, and libraries' versions."""
    parts = [version(name).partition("+")[0] for name in _LIBRARIES]
    parts += [_read(path).code() for path in sorted(modules_used(stage, workflow))]
    if stage == "compare":
        others = {_folder(name) for name in WORKFLOWS if name != workflow}
        templates = (x for x in sorted(_PACKAGE.rglob("*.jinja")) if x.parent not in others)
        parts += [path.read_text(encoding="utf-8") for path in templates]
    script, usual = Path("pipeline", f"{stage}.py"), f"from dbn.pipeline import run\nrun({stage!r})"
    edited = script.exists() and not is_released(script) and _read(script).code() != usual
    for path, wanted in [*map(find_own, own), *[(script, "")] * edited]:
        imported = sorted(_closure(path, _PROJECT) - {path})
        parts += [_read(path).code(wanted), *(_read(other).code() for other in imported)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def modules_used(stage: str, workflow: str = "") -> set[Path]:
    parts = ["__init__.py", *(part for part, stages in _MATTERS_TO.items() if stage not in stages)]
    ignored = tuple(str(_PACKAGE / part) for part in parts)
    work = _folder(workflow) / "stages" / f"{stage}.py"
    return _closure(work, (_PACKAGE.parent,), ignored, "dbn")


def _folder(workflow: str) -> Path:
    return _PACKAGE.parent.joinpath(*package_of(workflow).split("."))


def find_own(name: str) -> tuple[Path, str]:
    module, _, attribute = name.partition("(")[0].partition(":")
    if (path := next(_files(module, _PROJECT), None)) is None:
        raise DBNError(f"there is no {module.replace('.', '/')}.py in this project. Add it")
    if not re.search(rf"\b{attribute}\b", _read(path).code()):
        raise DBNError(f"{path} has no {attribute}. Check the name")
    return path, attribute


def _closure(
    start: Path, roots: tuple[Path, ...], ignored: tuple[str, ...] = (), package: str = ""
) -> set[Path]:
    """This file and all under the roots that it imports, directly or through a registry."""
    found, named, waiting = set(), set[str](), [start]
    while waiting:
        if not str(path := waiting.pop()).startswith(ignored):
            found.add(path)
            new = {name for name in _read(path).imports - named if name.startswith(package)}
            named |= new
            waiting += [file for name in new for file in _files(name, roots)]
    return found


def _files(module: str, roots: tuple[Path, ...]) -> Iterator[Path]:
    ends = [module.replace(".", "/") + end for end in (".py", "/__init__.py")]
    return (root / end for root in roots for end in ends if (root / end).is_file())


def _read(path: Path) -> _Module:
    return _parse(path, path.read_bytes())


@cache
def _parse(path: Path, content: bytes) -> _Module:
    try:
        tree = ast.parse(content)
    except SyntaxError as error:
        raise DBNError(f"{path}, line {error.lineno}: {error.msg}. Correct it") from error
    imports, nodes = set(), list[Any]([tree])
    for node in nodes:  # statements alone: walking every expression would cost a stage a second
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
        elif isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = path.parents[node.level - 1].parts if node.level else ()
            module = ".".join(filter(None, [*above, node.module]))
            imports |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
        nodes += [inner for block in _BLOCKS for inner in getattr(node, block, ())]
    names = [
        n.name if isinstance(n, ast.FunctionDef) and not n.decorator_list else "" for n in tree.body
    ]
    texts = list(map(ast.unparse, tree.body))
    entries = re.findall(r"'(dbn[\w.]+):\w+'", "".join(texts))
    return _Module(list(zip(names, texts, strict=True)), imports | set(entries))
