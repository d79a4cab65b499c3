"""Tasks that have no rows to learn from, and so bring their own work for the stages.

Each is a package, reached only by name. It has `plan:Params`, `plan:make_plans`, `card:check`,
`comparison:Comparison`, `sampling:sample`, and under `stages` a module for each stage.
"""

import importlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

WORKFLOWS = {"ground_state": "dbn.quantum"}
_CARD_KEYS = {"hamiltonian": "ground_state"}  # by which `task: auto` knows one


def package_of(workflow: str) -> str:
    return WORKFLOWS[workflow] if workflow else "dbn"


def part(workflow: str, name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(f"{package_of(workflow)}.{module}"), attribute)


def named_by(params: Any) -> str:
    """The workflow that the unchecked content of a params.yaml asks for, if any."""
    with suppress(KeyError, TypeError, AttributeError, OSError, ValueError):
        if (task := params["data"].get("task", "auto")) != "auto":
            return task if task in WORKFLOWS else ""
        for card in cards_in(Path(params["data"]["source"])):
            for key, workflow in _CARD_KEYS.items():
                if re.search(rf"(?m)^[^#\w]*{key}\W*:", card.read_text(encoding="utf-8-sig")):
                    return workflow
    return ""


def cards_in(source: Path) -> list[Path]:
    paths = source.glob("[!.]*") if source.is_dir() else [source]
    return [path for path in paths if path.suffix.lower() in (".yaml", ".yml")]
