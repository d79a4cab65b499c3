"""Where the models that predict are stored, and the names that they go by."""

import json
from contextlib import suppress
from pathlib import Path

from dbn.settings import PRETRAINED

DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
FOR_ROWS = ("predictor", "belief")  # any other kind is the name of a workflow


def kind_of(folder: Path) -> str:
    """Empty if there is no readable model. Loading it says what is wrong."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((folder / DESCRIPTION).read_bytes())["kind"])
    return ""


def stored_models(stage: str, folder: Path) -> dict[str, Path]:
    """An arm's are `ARM` and `ARM-mean`. Another stage's are its subfolders, by their own names."""
    arm = stage.partition("@")[2] if stage.startswith("finetune@") else ""
    inner = sorted(path.parent for path in folder.glob(f"*/{DESCRIPTION}"))
    own = {arm: folder} if arm and (folder / DESCRIPTION).exists() else {}
    return own | {f"{arm}-" * bool(arm) + x.name: x for x in inner}


def stack_folder(layer: Path, start: str, repeat: int) -> Path:
    """The first repeat's RBMs lie in the layer's own folder. Other stacks go by no name."""
    return layer if (start, repeat) == (PRETRAINED, 0) else layer / "stacks" / f"{start}-{repeat}"
