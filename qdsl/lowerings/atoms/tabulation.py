"""What the forms share that are read off a table of an atom's values."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, offsets, run_starts
from qdsl.ir.curves import Polyline
from qdsl.ir.program import Draft, Purpose
from qdsl.ir.rows import ONE, ROUNDING, Rows
from qdsl.lowerings.atoms.base import Bends, slack_step


def numbers_in(m: Rows, most: int) -> tuple[Array, Array]:
    """Each row's first few distinct symbols down a column, padded with ONE; and how many it has in all."""
    level, term = np.nonzero(m.ids)
    keys = np.sort(m.row[term].astype(np.int64) << 32 | m.ids[level, term])
    row, ids = np.divmod(keys[run_starts(keys)], 1 << 32)
    counts, first = np.bincount(row, minlength=m.count), np.full((most, m.count), ONE)
    place = np.arange(len(row)) - offsets(counts)[row]
    first[place[place < most], row[place < most]] = ids[place < most]
    return first, counts


def added_up(m: Rows, factors: Array) -> Array:
    """Each row at several points, where ``factors`` has the values of ``m.ids`` along its last axis."""
    terms = sparse.csr_array((m.coef, (m.row, np.arange(len(m.coef)))), shape=(m.count, len(m.coef)))
    return np.asarray(terms @ factors.prod(axis=0))


def in_steps(draft: Draft, bends: Bends, *tables: Array) -> tuple[Array, list[Array]]:
    """A unit for each kink, and values of its m in that unit: whole numbers, if m has a grid.

    Their differences are then exact, so a condition that reads the atom still finds its grid.
    """
    if not isinstance(bends.curve, Polyline):
        return np.ones(len(bends)), list(tables)
    step, on_grid = slack_step(draft, bends.m, bends.bounds.magnitude, bends.most_steps)
    whole = (np.where(on_grid[:, None], np.rint(each / step[:, None]), each) for each in tables)
    return np.where(on_grid, step, 1.0), list(whole)


def expanded(table: Array, *bases: Callable[..., Array]) -> Array:
    """Coefficients from values, with a change of basis along each axis after the first."""
    size = np.abs(table).max(axis=tuple(range(1, table.ndim)), keepdims=True)
    for axis, basis in enumerate(bases, 1):
        table = basis(table, axis=axis)
    return np.where(np.abs(table) > ROUNDING * size, table, 0.0)


def differences(table: Array, axis: int) -> Array:
    """The first value, and what each step adds."""
    return np.diff(table, axis=axis, prepend=0.0)


def keep_keys(draft: Draft, origin: Array, element: Array) -> None:
    """These atoms have no M, but their labels stay keys of the weights."""
    draft.add_slots(Purpose.RESIDUAL, origin, element)
