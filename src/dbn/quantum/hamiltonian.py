"""A sum of Pauli strings: its matrix elements, and the structure that a wave function can use."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

import torch
from torch import Tensor

Pauli = tuple[tuple[int, str], ...]  # the spins that it acts on, in order, each with X, Y or Z
ROUNDING = 1e-12


class Hamiltonian:
    """Strings that flip the same spins form one of `flips`. The first of those flips none."""

    def __init__(self, spins: int, terms: Mapping[Pauli, float]) -> None:
        self.spins, self.terms = spins, terms
        flipped = [_sites(string, "XY") for string in terms]
        self.flips = list(dict.fromkeys([(), *flipped]))
        number = {sites: n for n, sites in enumerate(self.flips)}
        self._flip_of_term = torch.tensor([number[sites] for sites in flipped])
        self._signed = self._masks(_sites(string, "YZ") for string in terms)
        # <s|X|s'> = 1, <s|Y|s'> = -is and <s|Z|s> = s.
        factors = [c * (-1j) ** (len(_sites(string, "Y")) % 4) for string, c in terms.items()]
        self.is_real = not any(factor.imag for factor in factors)
        self._factors = torch.tensor(factors, dtype=torch.complex128)
        self._factors = self._factors.real if self.is_real else self._factors

    def elements(self, bits: Tensor) -> Tensor:
        """<s|H|s'> as (rows, flips), where s' is the row s after that flip."""
        terms = (1 - 2 * ((self._signed @ bits.T).int() & 1)) * self._factors[:, None]
        totals = terms.new_zeros(len(self.flips), len(bits))
        return totals.index_add_(0, self._flip_of_term, terms).T

    @cached_property
    def flip_masks(self) -> Tensor:
        return self._masks(self.flips)

    @cached_property
    def flip_sites(self) -> Tensor:
        """`flips` as a table, filled up with -1."""
        width = max(1, *map(len, self.flips))
        return torch.tensor([sites + (-1,) * (width - len(sites)) for sites in self.flips])

    @property
    def strength(self) -> float:
        """The sum of |coefficient| over the strings, for each spin: the scale of excitations."""
        return sum(abs(c) for string, c in self.terms.items() if string) / self.spins

    @property
    def trace(self) -> float:
        """The mean of all energies."""
        return self.terms.get((), 0.0)

    @cached_property
    def conserves_magnetisation(self) -> bool:
        """Whether it moves spins, yet commutes with Σσᶻ, which turns X to Y and Y to -X."""
        commutator = defaultdict[Pauli, float](float)
        for string, c in self.terms.items():
            for place, (site, letter) in enumerate(string):
                if letter != "Z":
                    turned, sign = ("Y", 1) if letter == "X" else ("X", -1)
                    commutator[*string[:place], (site, turned), *string[place + 1 :]] += sign * c
        return bool(commutator) and max(map(abs, commutator.values())) < ROUNDING

    @cached_property
    def sign_rule(self) -> list[int]:
        """Spins that each change the sign of ψ when down, so as to make flips lower the energy.

        That is one equation modulo 2 for each string of X alone. Where they contradict each other
        the strongest win. On a bipartite antiferromagnet this is Marshall's rule.
        """
        equations: dict[int, tuple[set[int], bool]] = {}  # by their highest spin
        for string, c in sorted(self.terms.items(), key=lambda term: -abs(term[1])):
            if len(sites := set(_sites(string, "X"))) == len(string):
                odd = c > 0
                while sites and (known := equations.get(max(sites))):
                    sites, odd = sites ^ known[0], odd ^ known[1]
                if sites:
                    equations[max(sites)] = sites, odd
        chosen: set[int] = set()
        for highest, (sites, odd) in sorted(equations.items()):
            if len(sites & chosen) % 2 != odd:
                chosen.add(highest)
        return sorted(chosen)

    @cached_property
    def needs_phase(self) -> bool:
        """False if the sign rule leaves no positive element off the diagonal: then it is exact."""
        turned = signs(self.flip_masks, self.sign_rule)
        factors = self._factors.real * turned[self._flip_of_term]
        highest = torch.where(self._signed.any(1), factors.abs(), factors)
        bounds = torch.zeros_like(turned).index_add_(0, self._flip_of_term, highest)
        return not self.is_real or bool((bounds[1:] > ROUNDING).any())

    def is_invariant(self, moved_to: list[int]) -> bool:
        return self.terms == {
            tuple(sorted((moved_to[site], letter) for site, letter in string)): c
            for string, c in self.terms.items()
        }

    def _masks(self, groups: Iterable[tuple[int, ...]]) -> Tensor:
        rows = [
            torch.tensor(sites, dtype=torch.long).bincount(None, self.spins) for sites in groups
        ]
        return torch.stack(rows).double()


def signs(bits: Tensor, sign_rule: list[int]) -> Tensor:
    return 1 - 2 * (bits[:, sign_rule].sum(1) % 2)


def _sites(string: Pauli, letters: str) -> tuple[int, ...]:
    return tuple(site for site, letter in string if letter in letters)
