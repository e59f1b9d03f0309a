"""Telling float residue from small coefficients."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, Sparse, is_whole
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.binary_expansion import Expansion
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, largest, lookup

_RESIDUE = 1e-14  # of the sizes of what was added up
_SUSPECT = 1e-9  # of the largest coefficient; a large model is searched for residue only below it
_SMALL = 20_000


def assembled(parts: Parts, expansion: Expansion) -> Coefficients:
    """The coefficients, with zero for what is only the residue of a float cancellation."""
    form = parts.assemble(expansion)
    _drop_residue(form.linear, form.upper, lambda: _unsigned(parts).assemble(_outward(expansion))[:2])
    return form


def traced(parts: Parts, expansion: Expansion, label_of: Array) -> Provenance:
    """The same, kept apart by label."""
    shares = parts.by_origin(expansion, label_of)
    _drop_residue(
        shares.linear, shares.upper, lambda: _unsigned(parts).by_origin(_outward(expansion), label_of)[2:]
    )
    return shares


def _drop_residue(linear: Array, upper: Sparse, sizes: Callable[[], tuple[Array, Sparse]]) -> None:
    limit = _SUSPECT * largest(linear, upper.data) if upper.nnz > _SMALL else np.inf
    single = np.flatnonzero((linear != 0) & (np.abs(linear) < limit))
    pairs = np.flatnonzero((upper.data < limit) & (upper.data > -limit))
    if not (len(single) or len(pairs)):
        return
    added_linear, added_upper = sizes()
    rows = np.searchsorted(upper.indptr, pairs, side="right") - 1
    for values, at, added in (
        (linear, single, added_linear[single]),
        (upper.data, pairs, lookup(added_upper, rows, upper.indices[pairs])),
    ):
        # Quarters of whole numbers cancel exactly, so what they leave is never residue.
        whole = is_whole(4 * values[at]) & is_whole(4 * added)
        values[at[(np.abs(values[at]) <= _RESIDUE * added) & ~whole]] = 0.0
    upper.eliminate_zeros()


def _unsigned(parts: Parts) -> Parts:
    blocks = [
        replace(each, rows=replace(each.rows, coef=np.abs(each.rows.coef)), gain=np.abs(each.gain))
        for each in parts.blocks
    ]
    pairwise = [
        replace(each, matrix=np.abs(each.matrix), scale=np.abs(each.scale)) for each in parts.pairwise
    ]
    return Parts(blocks, pairwise)


def _outward(expansion: Expansion) -> Expansion:
    return replace(expansion, matrix=abs(expansion.matrix), constant=np.abs(expansion.constant))
