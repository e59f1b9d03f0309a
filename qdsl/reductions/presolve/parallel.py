"""Conditions on multiples of one sum: only its tightest limits are needed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by, first_true, max_by, min_by, run_starts
from qdsl.ir.problem import Sense
from qdsl.reductions.base import Reduced
from qdsl.reductions.infeasibility import contradicted
from qdsl.reductions.whole import Whole


def merge_parallel(whole: Whole) -> Reduced:
    """Two limits that meet become an equality."""
    sense, count = whole.sense, whole.n.count
    leader, sign = _leaders(whole, whole.exact & (sense != Sense.PENALTY))
    shared = np.bincount(leader, minlength=count)[leader] > 1
    if not shared.any():
        return Reduced(whole.problem)
    limit, equal, ordered = -sign * whole.n.constants(), sense == Sense.EQUAL, sense == Sense.AT_MOST
    upper = np.where(shared & (equal | (ordered & (sign > 0))), limit, np.inf)
    lower = np.where(shared & (equal | (ordered & (sign < 0))), limit, -np.inf)
    if (row := first_true(lower > min_by(leader, upper, count)[leader])) is not None:
        raise contradicted(whole.problem, row)

    free = shared & ~whole.given
    top = min_by(leader[free], upper[free], count)[leader]
    bottom = max_by(leader[free], lower[free], count, -np.inf)[leader]
    above = _first(leader, free & (upper == top) & np.isfinite(top), preferred=equal)
    below = _first(leader, free & (lower == bottom) & np.isfinite(bottom), preferred=equal)
    holes = np.flatnonzero(free & (sense == Sense.UNEQUAL) & (limit >= bottom) & (limit <= top))
    holes = holes[np.unique([leader[holes], limit[holes]], axis=1, return_index=True)[1]]
    met = above & (top == bottom)
    dropped = free & ~(above | (below & (top > bottom)) | any_by(holes, count))
    n = whole.n.only(~dropped[whole.n.row])
    return Reduced(whole.restated(dropped | (met & ~equal), n, np.where(met, Sense.EQUAL, sense)))


def is_range(whole: Whole) -> Array:
    """The inequalities whose sum is limited from the other side too."""
    leader, sign = _leaders(whole, whole.exact & (whole.sense == Sense.AT_MOST))
    return np.asarray((any_by(leader[sign > 0], len(sign)) & any_by(leader[sign < 0], len(sign)))[leader])


def _leaders(whole: Whole, chosen: Array) -> tuple[Array, Array]:
    """For each row, the first with the same terms up to sign; and the sign that makes them the same."""
    terms, count = whole.terms, whole.n.count
    sign, first = np.ones(count), run_starts(terms.row)
    sign[terms.row[first]] = np.sign(terms.coef[first])
    terms = replace(terms, coef=np.where(chosen[terms.row], terms.coef * sign[terms.row], 0.0))
    column, widths = whole.columns
    digest, salt = np.zeros(count, dtype=np.int64), np.random.default_rng(0).integers(2**62, size=len(widths))
    np.add.at(digest, terms.row, terms.coef.astype(np.int64) * salt[column])
    rows, leader = np.flatnonzero(chosen & (terms.lengths > 0)), np.arange(count)
    _, first, group = np.unique(digest[rows], return_index=True, return_inverse=True)
    rows, like = (each[rows[first[group]] != rows] for each in (rows, rows[first[group]]))
    same = (terms.take(rows) - terms.take(like)).merged().lengths == 0
    leader[rows[same]] = like[same]
    return leader, sign


def _first(group: Array, among: Array, preferred: Array) -> Array:
    """One of each group's rows."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(~preferred[rows], kind="stable")]
    return any_by(rows[np.unique(group[rows], return_index=True)[1]], len(group))
