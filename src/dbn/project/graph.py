"""What the code needs to know of the project's dvc.yaml."""

from pathlib import Path

from dbn.store import files

GRAPH, COMPARISON = Path("dvc.yaml"), Path("reports/comparison.json")
UNWATCHED, WATCHED = "always_changed: false", "always_changed: true"


def is_released() -> bool:
    """Whether it is the graph of 0.1.0, which has three fixed arms."""
    return GRAPH.exists() and "${arms}" not in GRAPH.read_text(encoding="utf-8")


def output_of(stage: str) -> Path:
    kind, _, name = stage.partition("@")
    if kind in ("prepare", "pretrain"):
        return Path("artifacts", name or "data")
    if kind == "start" or (kind == "compare" and not is_released()):
        return Path("artifacts", f"_{kind}")
    return Path("results", name or kind)


def watch_own_code() -> None:
    """DVC cannot depend on files that the params name, so `plan` must look at them every time."""
    if UNWATCHED.encode() in (content := GRAPH.read_bytes()):
        files.write_bytes(GRAPH, content.replace(UNWATCHED.encode(), WATCHED.encode(), 1))
        print(f"Set `{WATCHED}` for plan in {GRAPH}, so that it notices edits to your own code.")
