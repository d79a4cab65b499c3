"""The pinned requirement, which stands for the code in a project that has no src/."""

import re
from pathlib import Path

import dbn
from dbn.errors import DBNError

REQUIREMENTS = Path("requirements.txt")
PIN = f"dbn-pipeline=={dbn.__version__}"
PINNED = re.compile(r"^dbn-pipeline==\S+", re.MULTILINE)


def require_pinned_version() -> None:
    text = REQUIREMENTS.read_text(encoding="utf-8") if REQUIREMENTS.exists() else ""
    if (pinned := PINNED.search(text)) and pinned[0] != PIN:
        raise DBNError(
            f"{REQUIREMENTS} pins {pinned[0]}, but {dbn.__version__} is installed. Install the "
            f"pinned version, or to rerun with this one change the line to {PIN}."
        )
