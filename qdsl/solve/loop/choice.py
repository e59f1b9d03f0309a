"""Which of the moves on offer go into a QUBO that cannot hold them all."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from qdsl.ir.arrays import Array
from qdsl.solve.loop.moves import Moves

_MAX_HOPS = 12


def promising(gains: Array, rng: Generator) -> Array:
    """The moves in order of what they gain alone, loosely."""
    order = rng.permutation(len(gains))
    order = order[np.argsort(gains[order], kind="stable")]
    return order[np.argsort((np.arange(len(order)) + 10) * rng.lognormal(size=len(order)))]


def related(moves: Moves, order: Array, size: int, rng: Generator) -> Array:
    """The moves in order of their nearness to the first, through couplings, conditions and atoms."""
    space, touched = moves.space, abs(moves.steps).sign()
    links, sites = space.links, space.sites
    heat = touched[order[:1]].toarray()[0]
    for _ in range(_MAX_HOPS):
        heat = heat + 0.5 * (links @ heat)
        heat = heat + 0.3 * (sites @ (sites.T @ heat))
        nearness = touched @ heat / np.diff(touched.indptr)
        if np.count_nonzero(nearness) >= 2 * size:
            break
    return order[np.argsort(-nearness[order] / np.sqrt(np.arange(len(order)) + size), kind="stable")]
