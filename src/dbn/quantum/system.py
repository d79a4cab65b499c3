"""A system of spins as it is stored, and a wave function stored with its system."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel

from dbn.compute.noise import Noise
from dbn.errors import DBNError
from dbn.quantum import lattice
from dbn.quantum.hamiltonian import Hamiltonian, Pauli
from dbn.quantum.sampler import Sampler
from dbn.quantum.settings import MAX_HIDDEN, Form
from dbn.quantum.wave import WaveFunction
from dbn.store import files, weights
from dbn.store.descriptions import DESCRIPTION, Description


class System(BaseModel):
    """`is_invariant` under shifts around `shape`. `magnetisation` is Σσᶻ, if that is conserved."""

    title: str
    shape: list[int]
    terms: list[tuple[Pauli, float]]
    is_invariant: bool
    magnetisation: int | None
    exact_energy: float | None

    @cached_property
    def hamiltonian(self) -> Hamiltonian:
        return Hamiltonian(math.prod(self.shape), dict(self.terms))

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.hamiltonian, self.magnetisation)

    def random_wave(self, form: Form, seed: int) -> WaveFunction:
        """`auto` takes the symmetry only where the ground state is sure to have it."""
        needs_phase = self.hamiltonian.needs_phase
        phase = needs_phase if form.phase == "auto" else form.phase
        certain = self.is_invariant and not needs_phase
        symmetric = certain if form.symmetric == "auto" else form.symmetric
        if symmetric and not self.is_invariant:
            raise DBNError(
                "layers: `symmetric` cannot be true, as a shift around the lattice changes this "
                "Hamiltonian. Set it to auto, or make the card periodic."
            )
        shifts = torch.tensor(lattice.translations(self.shape)[: None if symmetric else 1])
        signs, noise = self.hamiltonian.sign_rule, Noise(seed, "weights")
        return WaveFunction.random(form.hidden, phase, shifts, signs, noise)


class StoredWave(Description):
    kind: Literal["ground_state"] = "ground_state"
    encoder: None = None  # type: ignore[assignment]  # it takes no rows
    system: System
    form: Form
    sign_rule: list[int]


def form_of(wave: WaveFunction) -> Form:
    """Whole filters may come to more units than can be asked for; the limit gives as many."""
    hidden = min(wave.hidden, MAX_HIDDEN)
    return Form(hidden=hidden, symmetric=len(wave.translations) > 1, phase=wave.has_phase)


def describe(wave: WaveFunction) -> dict[str, Any]:
    size = {"architecture": f"{wave.spins}-{wave.hidden}", "parameters": wave.parameters.numel()}
    return size | form_of(wave).model_dump(exclude={"hidden"})


def save_wave(folder: Path, system: System, wave: WaveFunction) -> None:
    stored = StoredWave(system=system, form=form_of(wave), sign_rule=wave.sign_rule)
    weights.save_model(folder, stored, {"parameters": wave.parameters})


def load_wave(folder: Path) -> tuple[System, WaveFunction]:
    stored = files.read_json(folder / DESCRIPTION, StoredWave)
    wave = stored.system.random_wave(stored.form, 0)
    weights.load_into({"parameters": wave.parameters}, folder, stored)
    return stored.system, WaveFunction(wave.parameters, wave.translations, stored.sign_rule)
