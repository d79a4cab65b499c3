"""Pauli strings as people write them, and the projector on a state as a sum of them."""

import cmath
import itertools
import re
from collections import defaultdict
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.errors import DBNError
from dbn.quantum.hamiltonian import ROUNDING, Pauli

_FORM = "Write a coefficient and a string, like `-1.0 ZZI` or `0.5 X0 Y2`."
_TERM = re.compile(r"([^IXYZ]*?)[\s*]*(?:((?:[IXYZ]\s*)+)|((?:[IXYZ]\d{1,9}[\s*]*)+))")
_MATRICES = {"I": np.eye(2), "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": np.diag([1, -1])}


def parse_terms(lines: list[str], spins: int) -> dict[Pauli, float]:
    """Equal strings add up. The sum is Hermitian exactly if every coefficient is then real."""
    totals, written = defaultdict[Pauli, complex](complex), {}
    for number, line in enumerate(lines, 1):
        try:
            string, coefficient = _parse(line, spins)
        except DBNError as error:
            raise DBNError(f"terms, entry {number} ({line!r}): {error}") from error
        totals[string] += coefficient
        written[string] = f"entry {number} ({line!r})"
    for string, total in totals.items():
        if abs(total.imag) > ROUNDING:
            raise DBNError(
                f"terms, {written[string]}: the operator is not Hermitian, as this string's "
                f"coefficient comes to {total:g}. Make it real, or add the conjugate term."
            )
    return {string: total.real for string, total in totals.items()}


def _parse(line: str, spins: int) -> tuple[Pauli, complex]:
    if not (match := _TERM.fullmatch(line.strip().upper().replace("−", "-"))):
        raise DBNError(_FORM)
    number, dense, sparse = match.groups()
    number = "".join(number.split())
    try:
        coefficient = complex(number + "1" * (number in ("", "+", "-")))
    except ValueError:
        raise DBNError(f"{number} is no number. {_FORM}") from None
    if not cmath.isfinite(coefficient):
        raise DBNError("the coefficient is too large. Choose other units.")
    if dense:
        factors = list(enumerate("".join(dense.split())))
        if len(factors) != spins:
            raise DBNError(f"it has {len(factors)} letters, but size is {spins}. Fill up with I.")
    else:
        factors = [(int(site), letter) for letter, site in re.findall(r"(\w)(\d+)", sparse)]
        if len(sites := dict(factors)) < len(factors) or max(sites) >= spins:
            raise DBNError(f"name each spin at most once, by a number from 0 to {spins - 1}.")
    return tuple(sorted(factor for factor in factors if factor[1] != "I")), coefficient


def projector_terms(state: NDArray[Any], spins: int) -> dict[Pauli, float]:
    """-|state><state|, under which a wave function's energy is minus its fidelity."""
    terms = {}
    for letters in itertools.product(_MATRICES, repeat=spins):
        matrix = reduce(np.kron, [np.asarray(_MATRICES[letter]) for letter in letters])
        string = tuple(factor for factor in enumerate(letters) if factor[1] != "I")
        terms[string] = -float(np.vdot(state, matrix @ state).real) / 2**spins
    return terms
