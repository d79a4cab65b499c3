"""Saving a trainer as it goes, so that a killed stage goes on where it stopped."""

import hashlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

import safetensors.torch
import torch

from dbn.core.trainer import EpochRecord, Trainer
from dbn.store import files, weights

_SECONDS_BETWEEN_SAVES = 2.0
_MOST_TIME_SPENT_SAVING = 0.02
_CHECKSUM_BYTES = 32


def resume(trainer: Trainer, path: Path) -> None:
    """A damaged checkpoint is passed over: starting again gives the same result."""
    stored = path.read_bytes() if path.exists() else b""
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if hashlib.sha256(content).digest() == checksum:
        state = safetensors.torch.load(content)
        trainer.restore(state, json.loads(state["history"].numpy().tobytes()))


def run_saving(trainer: Trainer, path: Path) -> Iterator[EpochRecord]:
    due = time.monotonic() + _SECONDS_BETWEEN_SAVES
    for record in trainer.run():
        began = time.monotonic()
        if began >= due or len(trainer.history) == trainer.epochs:
            history = bytearray(json.dumps(trainer.history).encode())
            extra = {"history": torch.frombuffer(history, dtype=torch.uint8)}
            content = weights.serialise(trainer.state() | extra)
            files.write_bytes(path, hashlib.sha256(content).digest() + content)
            cost = time.monotonic() - began
            due = began + max(_SECONDS_BETWEEN_SAVES, cost / _MOST_TIME_SPENT_SAVING)
        yield record
