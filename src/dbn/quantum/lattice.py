"""Chains and square lattices. Sites are numbered row by row."""

import itertools
import math

import numpy as np

Edge = tuple[int, int]
# By the number of sides: the ways to a nearest neighbour, and to a next-nearest one.
_STEPS = {1: ([[1]], [[2]]), 2: ([[0, 1], [1, 0]], [[1, 1], [1, -1]])}


def neighbours(shape: list[int], periodic: bool, next_nearest: bool = False) -> list[Edge]:
    """Each pair once, also where a short side joins it twice."""
    steps = _STEPS[len(shape)]
    pairs = set()
    for (site, place), step in itertools.product(
        enumerate(np.ndindex(*shape)), steps[next_nearest]
    ):
        end = np.add(place, step)
        other = int(np.ravel_multi_index(tuple(end), shape, "wrap"))
        if other != site and (periodic or (end % shape == end).all()):
            pairs.add((min(site, other), max(site, other)))
    return sorted(pairs)


def translations(shape: list[int]) -> list[list[int]]:
    """For each shift around the lattice, where it takes each site. The first is no shift."""
    sites, axes = np.arange(math.prod(shape)).reshape(shape), tuple(range(len(shape)))
    return [np.roll(sites, shift, axes).ravel().tolist() for shift in np.ndindex(*shape)]
