"""Dropping an inequality that another row implies: a cover with a subset, or a conflict inside a group."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, any_by, offsets, ranges, row_of
from qdsl.ir.problem import Sense
from qdsl.reductions.base import Reduced
from qdsl.reductions.whole import Whole

_MAX_PAIRS = 3_000_000  # of terms; past it, the longest columns count as shared by none


def drop_dominated(whole: Whole) -> Reduced:
    """Row i implies row j if n[j] − n[i] is never positive. Terms of one sign cancel in that difference."""
    free, terms, bounds = whole.exact & ~whole.given, whole.terms, whole.bounds
    ordered, equal = free & (whole.sense == Sense.AT_MOST), free & (whole.sense == Sense.EQUAL)
    if not (ordered & (terms.lengths > 0)).any():
        return Reduced(whole.problem)
    # Side count + i is an equality read the other way.
    count, (column, widths) = terms.count, whole.columns
    plain, turned = (ordered | equal)[terms.row], equal[terms.row]
    side = np.append(terms.row[plain], count + terms.row[turned])
    coef, column = np.append(terms.coef[plain], -terms.coef[turned]), np.append(column[plain], column[turned])
    overlap = _overlap(side, 2 * column + (coef > 0), np.abs(coef) * widths[column], 2 * count)

    lower, upper = np.append(bounds.lower, -bounds.upper), np.append(bounds.upper, -bounds.lower)
    strong, weak = row_of(overlap), overlap.indices
    implies = upper[weak] - lower[strong] <= overlap.data
    strong, weak = strong[implies], weak[implies]
    # Of two rows that imply each other, one stays: the equality, or else the first.
    droppable = np.append(ordered, np.zeros(count, dtype=bool))
    rank = np.argsort(np.lexsort((droppable, -(lower + upper))))
    return Reduced(whole.without(any_by(weak[droppable[weak] & (rank[strong] < rank[weak])], count)))


def _overlap(row: Array, column: Array, size: Array, count: int) -> Sparse:
    """For each pair of rows, the sum over their shared columns of the smaller size."""
    lengths = np.bincount(column)
    shortest = np.argsort(lengths, kind="stable")
    lengths[shortest[np.cumsum(lengths[shortest] ** 2) > _MAX_PAIRS]] = 0
    kept = np.flatnonzero(lengths[column])
    kept = kept[np.argsort(column[kept], kind="stable")]
    partners = lengths[column[kept]]
    one, other = np.repeat(kept, partners), kept[ranges(offsets(lengths)[column[kept]], partners)]
    return sparse.csr_array(
        (np.minimum(size[one], size[other]), (row[one], row[other])), shape=(count, count)
    )
