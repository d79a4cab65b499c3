"""The files that `dbn init` wrote in 0.1.0, whose stage scripts import that release's internals."""

import hashlib
import re
import sys
from pathlib import Path

GRAPH = "1729c535351076f1"
# Digests of each script as it was written, and without its comments and docstrings.
SCRIPTS = {
    "compare": ("45216f97512a5e72", "a50fe0f189b140a2"),
    "finetune": ("d39d19fc066aa4b8", "ebaa3364430fb318"),
    "generate": ("795cc6e4601a86b0", "03832b8864036278"),
    "plan": ("ba389f058a80b10f", "854ad79cf408d150"),
    "prepare": ("9f91430a1fea771e", "f1573b834a9d052f"),
    "pretrain": ("421e35a6ceee8a73", "5d562c914786af20"),
    "reference": ("029e8a2d65c2f544", "e306b5354fdb418a"),
}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def is_released(script: Path) -> bool:
    code = re.sub(r'"""(?s:.*?)"""|#.*|\s', "", script.read_text(encoding="utf-8-sig"))
    return digest(code) in SCRIPTS.get(script.stem, ())


def needs_stand_in(script: Path) -> bool:
    """Whether today's stage must run instead of this script, whose imports would fail."""
    if script.stem not in SCRIPTS or "from dbn.project" not in script.read_text(encoding="utf-8"):
        return False
    return is_released(script) or sys.exit(
        f"Error: {script} was edited, and uses internals of dbn-pipeline 0.1.0 that are gone. "
        "Install and pin that release, or move the file away and run `dbn upgrade`."
    )
