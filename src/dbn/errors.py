"""Faults that the user can mend. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class DBNError(ValueError):
    """Shown as one message, without a traceback, by the stages and the command."""


class DivergenceError(DBNError):
    """Training left the range of meaningful numbers."""

    def __init__(self, name: str, epoch: int, rate: float) -> None:
        super().__init__(
            f"{name} diverged in epoch {epoch}. Lower its learning_rate from {rate:.3g} to "
            f"{rate / 10:.3g} or less."
        )


def hint(name: str, known: Iterable[str]) -> str:
    return "".join(f"Did you mean {x}? " for x in difflib.get_close_matches(name, known, 1))
