"""The card that names a Hamiltonian and its measurements, and the checks that it must pass."""

import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from dbn.errors import DBNError
from dbn.project.messages import explain
from dbn.project.workflows import cards_in
from dbn.project.yaml_files import load_yaml
from dbn.quantum import lattice, paulis, tables
from dbn.quantum.exact import MAX_EXACT_SPINS, is_small, lowest_sector
from dbn.quantum.hamiltonian import ROUNDING, Hamiltonian, Pauli
from dbn.quantum.system import System
from dbn.quantum.tomography import Measurements
from dbn.settings import Settings

MAX_SPINS, MAX_TERMS, MAX_PROJECTOR_SPINS = 256, 5000, 6
MAX_SIMULATED, SIMULATED = 1_000_000, 1000
_MAX_BYTES = 500_000
_COMMON = {"hamiltonian", "size", "measurements", "bases", "readout_error", "exact_energy"}
_ON_A_LATTICE = {"lattice", "periodic", "edges", "coupling"}
# Each Hamiltonian's title, the keys that it takes, and those among them that it needs.
_KINDS = {
    "ising": ("Transverse-field Ising", _ON_A_LATTICE | {"field"}, {"lattice", "field"}),
    "heisenberg": ("Heisenberg", _ON_A_LATTICE | {"magnetisation"}, {"lattice"}),
    "j1j2": ("J1-J2", _ON_A_LATTICE | {"magnetisation", "j2", "next_edges"}, {"lattice", "j2"}),
    "pauli": ("Pauli strings", {"terms", "magnetisation"}, {"terms"}),
    "projector": ("Projector on a state", {"state", "magnetisation"}, {"state"}),
}

Side = Annotated[int, Field(ge=1)]
Coefficient = Annotated[float, Field(ge=-1e6, le=1e6)]


class Card(Settings):
    hamiltonian: Literal["ising", "heisenberg", "j1j2", "pauli", "projector"]
    size: Side | Annotated[list[Side], Field(min_length=2, max_length=2)]
    lattice: Literal["chain", "square", "edges"] = "chain"
    periodic: bool = False
    edges: list[Any] = []
    next_edges: list[Any] = []
    coupling: Coefficient = 1.0
    field: Coefficient = 0.0
    j2: Coefficient = 0.0
    terms: list[str] = []
    state: str = ""
    magnetisation: int | None = None
    exact_energy: float | None = None
    measurements: Annotated[int, Field(ge=0, le=MAX_SIMULATED)] | str = "auto"
    bases: str = ""
    readout_error: Annotated[float, Field(ge=0, le=0.5)] = 0.0

    @field_validator("hamiltonian", "lattice", mode="before")
    @classmethod
    def _in_any_case(cls, name: Any) -> Any:
        return name.lower().replace("-", "") if isinstance(name, str) else name

    @property
    def shape(self) -> list[int]:
        sides = 2 if self.lattice == "square" else 1
        return self.size if isinstance(self.size, list) else [self.size] * sides

    @property
    def spins(self) -> int:
        return math.prod(self.shape)

    @property
    def has_file(self) -> bool:
        return isinstance(self.measurements, str) and self.measurements != "auto"

    @property
    def title(self) -> str:
        name, keys, _ = _KINDS[self.hamiltonian]
        where = f"{self.spins} spins"
        if "lattice" in keys and self.lattice != "edges":
            ends, size = "periodic" if self.periodic else "open", "×".join(map(str, self.shape))
            where = f"{ends} {'chain' if self.lattice == 'chain' else 'square lattice'} of {size}"
        given = [f"{k} {v:g}" for k, v in self if k in {"coupling", "field", "j2"} & keys]
        return ", ".join([name, where, *given])


def read_source(source: Path) -> tuple[System, Measurements | int, float]:
    """The system; its measurements, or how many to simulate; and their read-out error."""
    if len(cards := cards_in(source)) != 1:
        raise DBNError(
            f"data.source: {source} should be a Hamiltonian's card, ending in .yaml, or a folder "
            "with one such card and the files that it names."
        )
    if (path := cards[0]).stat().st_size > _MAX_BYTES:
        raise DBNError(f"{path} is over the limit of {_MAX_BYTES:,} bytes. Use fewer terms.")
    content = load_yaml(path)
    try:
        _check(card := Card.model_validate(content))
        system = _system(card, source)
        return system, _measurements(card, system, source), card.readout_error
    except ValidationError as error:
        raise DBNError(f"{path}: {explain(error, Card)}") from error
    except DBNError as error:
        raise DBNError(f"{path}: {error}") from error


def check(source: Path) -> None:
    print(f"{source} is valid: {read_source(source)[0].title}")


def _check(card: Card) -> None:
    _, keys, needed = _KINDS[card.hamiltonian]
    edges, given = keys & {"edges", "next_edges"}, card.model_fields_set
    if card.lattice == "edges":
        keys, needed = keys - {"periodic"}, needed | edges
    else:
        keys = keys - edges
    setting = f"hamiltonian: {card.hamiltonian}"
    setting += f" and lattice: {card.lattice}" * ("lattice" in keys & given)
    if missing := needed - given:
        raise DBNError(f"{min(missing)} is missing, and is needed with {setting}. Add it.")
    if unused := given - keys - _COMMON:
        raise DBNError(f"{min(unused)} has no use with {setting}. Remove it.")
    if isinstance(card.size, list) and card.lattice != "square":
        raise DBNError("size: two sides need lattice: square. Give the number of spins.")
    most = MAX_PROJECTOR_SPINS if card.hamiltonian == "projector" else MAX_SPINS
    if not 2 <= card.spins <= most:
        raise DBNError(f"size comes to {card.spins:,} spins. Give 2 to {most}.")
    if card.bases and not card.has_file:
        raise DBNError("bases are those of a file of measurements. Name it, or remove bases.")
    if card.readout_error and (card.has_file or not card.measurements):
        raise DBNError("readout_error is for simulated measurements only. Remove it.")


def _system(card: Card, source: Path) -> System:
    terms = {string: c for string, c in _terms(card, source).items() if abs(c) > ROUNDING}
    if not any(terms) or len(terms) > MAX_TERMS:
        count = sum(map(bool, terms))
        raise DBNError(f"it comes to {count:,} Pauli strings that act. Give 1 to {MAX_TERMS:,}.")
    hamiltonian, shifts = Hamiltonian(card.spins, terms), lattice.translations(card.shape)
    # A step along each side makes every other shift.
    steps = shifts[1], shifts[card.shape[-1] % card.spins]
    if card.exact_energy is not None and is_small(hamiltonian):
        raise DBNError("exact_energy is computed for a system this small. Remove it.")
    return System(
        title=card.title,
        shape=card.shape,
        terms=list(terms.items()),
        is_invariant=all(map(hamiltonian.is_invariant, steps)),
        magnetisation=_magnetisation(card, hamiltonian),
        exact_energy=card.exact_energy,
    )


def _terms(card: Card, source: Path) -> dict[Pauli, float]:
    if card.hamiltonian == "pauli":
        return paulis.parse_terms(card.terms, card.spins)
    if card.hamiltonian == "projector":
        state = tables.read_state(_file("state", card.state, source), card.spins)
        return paulis.projector_terms(state, card.spins)
    bonds = [(edge, card.coupling * weight) for edge, weight in _edges(card, "edges")]
    bonds += [(edge, card.j2 * weight) for edge, weight in _edges(card, "next_edges")]
    letters, sign = ("Z", -1) if card.hamiltonian == "ising" else ("XYZ", 1)
    terms: dict[Pauli, float] = {((site, "X"),): -card.field for site in range(card.spins)}
    for edge, strength in bonds:
        for string in (tuple((site, letter) for site in edge) for letter in letters):
            terms[string] = terms.get(string, 0.0) + sign * strength
    return terms


def _edges(card: Card, key: str) -> list[tuple[lattice.Edge, float]]:
    if card.lattice != "edges":
        return [(x, 1.0) for x in lattice.neighbours(card.shape, card.periodic, key != "edges")]
    edges: dict[lattice.Edge, float] = {}
    for number, entry in enumerate(getattr(card, key), 1):
        match [*entry, 1.0] if isinstance(entry, list) and len(entry) == 2 else entry:
            case [int(one), int(other), int(weight) | float(weight)] if (
                0 <= min(one, other) < max(one, other) < card.spins and abs(weight) <= 1e6
            ):
                if (edge := (min(one, other), max(one, other))) in edges:
                    raise DBNError(f"{key}, entry {number}: {entry} came before. List it once.")
                edges[edge] = weight
            case _:
                raise DBNError(
                    f"{key}, entry {number}: {entry!r} is no edge. Give two spins from 0 to "
                    f"{card.spins - 1} and perhaps a weight, like [0, 1] or [0, 1, 0.5]."
                )
    return list(edges.items())


def _magnetisation(card: Card, hamiltonian: Hamiltonian) -> int | None:
    given, spins = card.magnetisation, card.spins
    if not hamiltonian.conserves_magnetisation:
        if given is not None:
            raise DBNError("magnetisation is not conserved by these terms. Remove it.")
        return None
    if given is not None:
        if given not in range(-spins, spins + 1, 2):
            raise DBNError(
                f"magnetisation is the sum of {spins} spins of ±1, which cannot be {given}. Give "
                f"one like {spins % 2} or {spins % 2 + 2}."
            )
        return given
    if card.hamiltonian in ("heisenberg", "j1j2"):
        return spins % 2  # every multiplet of total spin has a member there
    if not is_small(hamiltonian):
        raise DBNError(
            "these terms conserve the sum of all spins. Say where the ground state has it, like "
            f"`magnetisation: {spins % 2}`."
        )
    return lowest_sector(hamiltonian)


def _measurements(card: Card, system: System, source: Path) -> Measurements | int:
    if card.has_file:
        bases = _file("bases", card.bases, source) if card.bases else None
        outcomes = _file("measurements", str(card.measurements), source)
        return tables.read_measurements(outcomes, bases, card.spins)
    count = card.measurements if isinstance(card.measurements, int) else None
    if is_small(system.hamiltonian):
        return SIMULATED if count is None else count
    if count or card.readout_error:
        raise DBNError(
            f"measurements cannot be simulated for over {MAX_EXACT_SPINS} spins, or for this many "
            "terms. Name a file of them; or give 0, and only the random arm runs."
        )
    return 0


def _file(key: str, name: str, source: Path) -> Path:
    path = Path(os.path.normpath((source if source.is_dir() else source.parent) / name))
    if not path.is_file():
        raise DBNError(f"{key}: there is no file {path}. Give its path from the card's folder.")
    if not path.absolute().is_relative_to(Path(os.path.normpath(source)).absolute()):
        raise DBNError(
            f"{key}: {path} is outside data.source, so DVC would miss an edit to it. Put it and "
            "the card in a folder of their own, and give that folder as data.source."
        )
    return path
