"""Telling float residue from small coefficients."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from qdsl.analysis.noise import RESIDUE
from qdsl.ir.arrays import Array, Sparse, is_whole
from qdsl.targets.qubo.coefficients import Coefficients, ends, largest, lookup

_SUSPECT = 1e-9  # of the largest coefficient; a large model is searched for residue only below it
_SMALL = 20_000


def drop_residue(linear: Array, upper: Sparse, sizes: Callable[[], Coefficients]) -> None:
    """Zero, in place, what is left of a cancellation. ``sizes`` adds up the same terms without signs."""
    limit = _SUSPECT * largest(linear, upper.data) if upper.nnz > _SMALL else np.inf
    single = np.flatnonzero((linear != 0) & (np.abs(linear) < limit))
    pairs = np.flatnonzero((upper.data < limit) & (upper.data > -limit))
    if not (len(single) or len(pairs)):
        return
    of_bits, of_pairs, _ = sizes()
    of_pairs = lookup(of_pairs, *ends(upper, pairs))
    for values, at, added in ((linear, single, of_bits[single]), (upper.data, pairs, of_pairs)):
        # Quarters of whole numbers cancel exactly, so what they leave is never residue.
        whole = is_whole(4 * values[at]) & is_whole(4 * added)
        values[at[(np.abs(values[at]) <= RESIDUE * added) & ~whole]] = 0.0
    upper.eliminate_zeros()
