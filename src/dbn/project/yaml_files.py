"""Reading YAML as DVC does, with one clear sentence for a fault."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError

from dbn.errors import DBNError


class _Constructor(SafeConstructor):
    def refuse_date(self, node: Any) -> None:
        problem = f"{node.value} reads as a date. Put it in quotes"
        raise ConstructorError(problem=problem, problem_mark=node.start_mark)


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.refuse_date)


def load_yaml(path: Path) -> Any:
    """By DVC's own parser, so that 1e-3 and `no` mean the same to both."""
    parser = YAML(typ="safe")
    parser.Constructor = _Constructor
    try:
        return parser.load(path.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise DBNError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (YAMLError, ValueError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = getattr(error, "problem", error)
        raise DBNError(f"{path}{line}: {problem}. Correct the YAML there.") from error
