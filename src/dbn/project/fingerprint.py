"""A hash of the code that a stage's result depends on, without comments and docstrings."""

import ast
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

import dbn
from dbn.errors import DBNError
from dbn.project.released import is_released
from dbn.registry import OWN

_PACKAGE = Path(dbn.__file__).parent
_PROJECT = (Path(), Path("pipeline"))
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


def fingerprint(stage: str, own: list[str]) -> str:
    """Of the stage's modules, its script, the user's `module:name`s, and libraries' versions."""
    parts = [version(name).partition("+")[0] for name in _LIBRARIES]
    parts += [_code(path) for path in sorted(modules_used(stage))]
    if stage == "compare":
        parts += [path.read_text(encoding="utf-8") for path in sorted(_PACKAGE.rglob("*.jinja"))]
    script = Path("pipeline", f"{stage}.py")
    if script.exists() and not is_released(script) and not _only_runs(script, stage):
        parts += map(_code, sorted(_closure(script, _PROJECT)))
    for name in own:
        path, attribute = find_own(name)
        parts += [_code(path, attribute), *map(_code, sorted(_closure(path, _PROJECT) - {path}))]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def modules_used(stage: str) -> set[Path]:
    ignored = [_PACKAGE / part for part, stages in _MATTERS_TO.items() if stage not in stages]
    start = _PACKAGE / "stages" / f"{stage}.py"
    return _closure(start, (_PACKAGE.parent,), (_PACKAGE / "__init__.py", *ignored), "dbn")


def find_own(name: str) -> tuple[Path, str]:
    module, _, attribute = name.partition("(")[0].partition(":")
    if (path := next(_files(module, _PROJECT), None)) is None:
        raise DBNError(f"there is no {module.replace('.', '/')}.py in this project. Add it")
    if not re.search(rf"\b{attribute}\b", _code(path)):
        raise DBNError(f"{path} has no {attribute}. Check the name")
    return path, attribute


def _only_runs(script: Path, stage: str) -> bool:
    return _code(script) == f"from dbn.pipeline import run\nrun({stage!r})"


def _closure(
    start: Path, roots: tuple[Path, ...], ignored: tuple[Path, ...] = (), package: str = ""
) -> set[Path]:
    """This file and all under the roots that it imports, directly or through a registry."""
    found, waiting = set(), [start]
    while waiting:
        if (path := waiting.pop()) not in found and not any(map(path.is_relative_to, ignored)):
            found.add(path)
            names = (name for name in _imports(path, path.read_bytes()) if name.startswith(package))
            waiting += [file for name in names for file in _files(name, roots)]
    return found


def _files(module: str, roots: tuple[Path, ...]) -> Iterator[Path]:
    stem = module.replace(".", "/")
    return filter(
        Path.is_file, (r / (stem + end) for r in roots for end in (".py", "/__init__.py"))
    )


@cache
def _imports(path: Path, content: bytes) -> set[str]:
    names = set()
    for node in ast.walk(_parsed(path, content)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = path.parents[node.level - 1].parts if node.level else ()
            module = ".".join(filter(None, [*above, node.module]))
            names |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Constant) and (entry := OWN.fullmatch(str(node.value))):
            names.add(entry[1])
    return names


def _code(path: Path, wanted: str = "") -> str:
    """If one name is `wanted`, the functions that it does not lead to are left out."""
    statements = _statements(path, path.read_bytes())
    kept = [text for name, text in statements if not (wanted and name)]
    while added := [
        text
        for name, text in statements
        if text not in kept and re.search(rf"\b{name}\b", "\n".join([wanted, *kept]))
    ]:
        kept += added
    return "\n".join(kept)


@cache
def _statements(path: Path, content: bytes) -> list[tuple[str, str]]:
    """Each as plain code, with its name if it is a plain function."""
    return [
        (n.name if isinstance(n, ast.FunctionDef) and not n.decorator_list else "", ast.unparse(n))
        for n in _parsed(path, content).body
    ]


@cache
def _parsed(path: Path, content: bytes) -> ast.Module:
    try:
        tree = ast.parse(content)
    except SyntaxError as error:
        raise DBNError(f"{path}, line {error.lineno}: {error.msg}. Correct it") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return tree
