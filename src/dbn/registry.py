"""Finding a case by its name: one of a registry's, or `module:name` in the user's project."""

import importlib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dbn.errors import DBNError, hint

_OWN = re.compile(r"\w+(\.\w+)*:\w+")


def project_root() -> Path:
    """The real project, also from the temporary copy that an experiment runs in."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def require_known(name: str, known: Mapping[str, Any]) -> str:
    if name not in known and not _OWN.fullmatch(name):
        close = hint(name, known)
        raise DBNError(f"{name!r} is unknown. {close}Use {', '.join(known)}, or module:name")
    return name


def load(name: str, known: Mapping[str, str], base: type = object) -> Any:
    """Registries hold `module:name` too, so a run imports only the cases that it uses."""
    module, _, attribute = known.get(require_known(name, known), name).partition(":")
    if name not in known and (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        case = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise DBNError(f"Cannot load {name} ({error}). Check the name and the folder.") from error
    if base is not object and not (isinstance(case, type) and issubclass(case, base)):
        raise DBNError(f"{name} should be a subclass of dbn.extend.{base.__name__}. Make it one.")
    return case
