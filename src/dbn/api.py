"""RBMs and pretrained stacks as torch objects, to study or to train in your own code.

States are rows: visible ones (n, V) and hidden ones (n, H). Arrays and lists are taken too, and
results are float32 tensors on the CPU.
"""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from dbn import console
from dbn.compute.noise import Noise
from dbn.data.raw import chunks
from dbn.data.readers.source import read_inputs
from dbn.errors import DBNError
from dbn.finetune.network import Layer
from dbn.models.belief import Belief
from dbn.rbm import model
from dbn.store import files
from dbn.store.descriptions import DESCRIPTION, Kind

__all__ = ["RBM", "Stack"]


class RBM:
    """A restricted Boltzmann machine, p(v, h) = exp(-E(v, h)) / Z.

    `weight` W is (H, V), `visible_bias` b is (V,) and `hidden_bias` c is (H,); they are copied, and
    a bias that is left out is zero. `visible` and `hidden` name unit types, as `rbm.units` does.
    The formulas below are those of binary units; docs/method.md has the others.

    >>> rbm = RBM([[2.0, -2.0]])
    >>> rbm.hidden_mean([[1, 0], [1, 1]])
    tensor([[0.8808],
            [0.5000]])
    """

    def __init__(
        self,
        weight: Any,
        visible_bias: Any = None,
        hidden_bias: Any = None,
        *,
        visible: str = "bernoulli",
        hidden: str = "bernoulli",
    ) -> None:
        if (weight := torch.as_tensor(weight)).dim() != 2:
            raise DBNError(f"weight has shape {tuple(weight.shape)}. Give (hidden, visible).")
        self._rbm = model.RBM.zeros([(visible, weight.shape[1])], [(hidden, len(weight))])
        given = {"weight": weight, "visible_bias": visible_bias, "hidden_bias": hidden_bias}
        for name, values in given.items():
            if values is not None:
                own, values = getattr(self, name), torch.as_tensor(values).detach()
                if values.shape != own.shape:
                    raise DBNError(f"{name} should have shape {tuple(own.shape)}, to fit weight.")
                own.copy_(values)

    @property
    def weight(self) -> Tensor:
        """W, (H, V). Like the biases, it is the live tensor: change it in place."""
        return self._rbm.weight

    @property
    def visible_bias(self) -> Tensor:
        """b, (V,)."""
        return self._rbm.visible_bias

    @property
    def hidden_bias(self) -> Tensor:
        """c, (H,)."""
        return self._rbm.hidden_bias

    def energy(self, v: Any, h: Any) -> Tensor:
        """E(v, h) = -b·v - c·h - h·Wv, for each pair of rows: (n,)."""
        return self._rbm.energy(self._visible(v), self._hidden(h))

    def free_energy(self, v: Any) -> Tensor:
        """F(v) = -log Σ_h exp(-E(v, h)) = -b·v - Σ_i softplus(c_i + W_i·v): (n,).

        p(v) = exp(-F(v)) / Z, so lower is likelier.
        """
        return self._rbm.free_energy(self._visible(v))

    def hidden_mean(self, v: Any) -> Tensor:
        """The mean of p(h | v), which is σ(c + Wv): (n, H)."""
        return self._rbm.hidden_mean(self._visible(v))

    def visible_mean(self, h: Any) -> Tensor:
        """The mean of p(v | h), which is σ(b + Wᵀh): (n, V)."""
        return self._rbm.visible_mean(self._hidden(h))

    def sample_hidden(self, v: Any, *, seed: int | None = None) -> Tensor:
        """A draw from p(h | v): (n, H). Without a seed, torch's global generator gives one."""
        return self._rbm.sample_hidden(self._visible(v), _noise(seed, "hidden"))

    def sample_visible(self, h: Any, *, seed: int | None = None) -> Tensor:
        """A draw from p(v | h): (n, V)."""
        return self._rbm.sample_visible(self._hidden(h), _noise(seed, "visible"))

    def gibbs(self, v: Any, steps: int = 1, *, seed: int | None = None) -> Tensor:
        """The visible states after `steps` rounds of h ~ p(h | v), v ~ p(v | h): (n, V).

        Each row is a chain of its own, and tends to a draw from p(v).
        """
        return self._rbm.gibbs(self._visible(v), _noise(seed, "gibbs"), steps)

    def __repr__(self) -> str:
        return f"<RBM of {self._rbm.visible.size} visible and {self._rbm.hidden.size} hidden units>"

    @classmethod
    def _around(cls, rbm: model.RBM) -> Self:
        wrapper = cls.__new__(cls)
        wrapper._rbm = rbm
        return wrapper

    def _visible(self, states: Any) -> Tensor:
        return _rows(states, self._rbm.visible.size, "v")

    def _hidden(self, states: Any) -> Tensor:
        return _rows(states, self._rbm.hidden.size, "h")


class Stack:
    """Greedily pretrained RBMs, with the encoder that turns raw rows into their visible units.

    Get one from `Stack.load` or `Stack.of`. `layers` maps each layer's name to its `RBM`, from the
    data upwards.
    """

    def __init__(self, belief: Belief) -> None:
        self._belief = belief
        rbms = map(RBM._around, belief.stack.layers)
        self.layers: dict[str, RBM] = dict(zip(belief.layer_names, rbms, strict=True))

    @classmethod
    def load(cls, folder: str | os.PathLike[str] = "results/generate") -> Self:
        """A run's whole stack, a part such as artifacts/rbm1, or a saved transformer's."""
        if files.read_json(Path(folder, DESCRIPTION), Kind).kind != "belief":
            raise DBNError(f"{folder} is a fine-tuned net. Give a stack, like results/generate.")
        return cls(Belief.load(Path(folder)))

    @classmethod
    def of(cls, transformer: Any) -> Self:
        """That of a fitted `RBMTransformer` or `DBNTransformer`, whose weights it shares."""
        if not isinstance(belief := getattr(transformer, "_model", None), Belief):
            raise DBNError("Stack.of takes a fitted RBMTransformer or DBNTransformer.")
        return cls(belief)

    def encode(self, rows: Any) -> Tensor:
        """The visible units, (n, V), of raw rows like the training data.

        `rows` is an array, a sparse matrix, a table's DataFrame, or a path as `dbn predict` takes.
        """
        encoder = self._belief.encoder
        if isinstance(rows, str | os.PathLike):
            raw = read_inputs(Path(rows), encoder)
            for note in raw.notes:
                console.warn(note)
            rows = raw.features
        rows = rows if hasattr(rows, "iloc") or hasattr(rows, "toarray") else _array(rows)
        pieces = chunks(rows, width=encoder.width)
        return torch.cat([torch.from_numpy(encoder.encode(piece)) for piece in pieces])

    def to_module(self) -> nn.Sequential:
        """A trainable copy of the upward pass, from `encode`'s (n, V) to the top's means, (n, H).

        Each layer is an `nn.Linear` with the RBM's W and c, then the activation of its units. With
        built-in unit types it holds nothing but torch's own modules.
        """
        return nn.Sequential(*(part for rbm in self._belief.stack.layers for part in Layer.of(rbm)))

    def __repr__(self) -> str:
        return f"<Stack {self._belief.stack.architecture()}>"


def _array(rows: Any) -> Any:
    return rows.detach().cpu().numpy() if torch.is_tensor(rows) else np.asarray(rows)


def _rows(states: Any, width: int, name: str) -> Tensor:
    rows = torch.as_tensor(states, dtype=torch.float32, device="cpu")
    if rows.dim() != 2 or rows.shape[1] != width:
        raise DBNError(f"{name} has shape {tuple(rows.shape)}. Give rows, (n, {width}).")
    return rows


def _noise(seed: int | None, purpose: str) -> Noise:
    return Noise(int(torch.randint(2**62, ())) if seed is None else seed, purpose)
