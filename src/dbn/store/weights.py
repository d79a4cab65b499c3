"""A model on disk: `model.json` describes it and `model.safetensors` holds its tensors."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from dbn.store import files
from dbn.store.descriptions import DESCRIPTION, WEIGHTS, Description


def serialise(tensors: dict[str, Tensor]) -> bytes:
    """On the CPU, whatever device they were trained on."""
    return safetensors.torch.save(
        {
            name: tensor.detach().to("cpu", copy=True).contiguous()
            for name, tensor in tensors.items()
        }
    )


def save_model(folder: Path, description: Description, tensors: dict[str, Tensor]) -> None:
    content = serialise(tensors)
    folder.mkdir(parents=True, exist_ok=True)
    files.write_bytes(folder / WEIGHTS, content)
    signed = description.model_copy(update={"weights_sha256": hashlib.sha256(content).hexdigest()})
    signed.sha256 = _checksum(json.loads(files.as_json(signed)))
    files.write_json(folder / DESCRIPTION, signed)


def _checksum(fields: dict[str, Any]) -> str:
    """Of the values, so that a change of line ends does no harm."""
    return hashlib.sha256(json.dumps(fields | {"sha256": ""}, sort_keys=True).encode()).hexdigest()


@torch.no_grad()
def load_into(tensors: dict[str, Tensor], folder: Path, description: Description) -> None:
    fields, content = (
        json.loads(files.read_bytes(folder / DESCRIPTION)),
        files.read_bytes(folder / WEIGHTS),
    )
    if fields["format"] > 1 and _checksum(fields) != description.sha256:
        raise files.damaged(folder / DESCRIPTION)
    if hashlib.sha256(content).hexdigest() != description.weights_sha256:
        raise files.damaged(folder / WEIGHTS)
    stored = safetensors.torch.load(content)
    for name, tensor in tensors.items():
        if name not in stored or stored[name].shape != tensor.shape:
            raise files.damaged(folder / DESCRIPTION)
        tensor.copy_(stored[name])
