"""Saving a trainer as it goes, so that a killed stage goes on where it stopped."""

import hashlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

import safetensors.torch
import torch

from dbn.store import files, weights
from dbn.training.trainer import CHAINS, EpochRecord, Trainer

_MOST_TIME_SPENT_SAVING = 0.01
_BYTES_A_SECOND_OF_TRAINING = 1_000_000  # until a save has been timed
_CHECKSUM_BYTES = 32


def resume(trainer: Trainer, path: Path) -> None:
    """A damaged checkpoint is passed over: starting again gives the same result."""
    ranks = trainer.compute.ranks
    stored = ranks.from_first(path.read_bytes() if ranks.rank == 0 and path.exists() else b"")
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if hashlib.sha256(content).digest() == checksum:
        state = safetensors.torch.load(content)
        if CHAINS in state:
            state[CHAINS] = state[CHAINS][ranks.rank]
        trainer.restore(state, json.loads(state["history"].numpy().tobytes()))


def save(trainer: Trainer, path: Path) -> None:
    ranks, state = trainer.compute.ranks, trainer.state()
    if CHAINS in state:
        state[CHAINS] = ranks.gather(state[CHAINS])
    if ranks.rank == 0:
        history = bytearray(json.dumps(trainer.history).encode())
        content = weights.serialise(
            state | {"history": torch.frombuffer(history, dtype=torch.uint8)}
        )
        files.write_bytes(path, hashlib.sha256(content).digest() + content)


def run_saving(trainer: Trainer, path: Path) -> Iterator[EpochRecord]:
    """Saves between epochs, as often as that takes a small share of the time, and at the end."""
    size = sum(tensor.nbytes for tensor in trainer.state().values())
    due = time.monotonic() + size // _BYTES_A_SECOND_OF_TRAINING
    for record in trainer.run():
        began = time.monotonic()
        (share_of_ranks_due,) = trainer.compute.ranks.mean(began >= due)
        if share_of_ranks_due == 1 or len(trainer.history) == trainer.epochs:
            save(trainer, path)
            cost = time.monotonic() - began
            due = began + cost / _MOST_TIME_SPENT_SAVING
        yield record
