"""A function of a one-hot or domain-wall number is linear in its bits, and one of two such is quadratic.

That holds on valid patterns. An invalid one-hot pattern is priced by its encoding's weight. An invalid
wall is compared with the valid one of as many ones, which is all that the other terms see.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qdsl.errors import check_size
from qdsl.ir.arrays import Array, any_by, run_starts
from qdsl.ir.curves import Curve, Discrete, Polyline, QLossCurve, Square
from qdsl.ir.discrete import Lookup
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Draft, Needs, Purpose
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Code, Role, Symbols, is_far
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered
from qdsl.lowerings.atoms.tabulation import added_up, differences, expanded, in_steps, keep_keys, numbers_in
from qdsl.lowerings.validity import walls


class Levels(AtomLowering):
    name, curves = "levels", Curve
    note = "on valid patterns, the whole atom is a polynomial in its numbers' bits"

    def applies(self, draft: Draft, batch: Bends) -> Array | bool:
        symbols = draft.symbols
        if symbols.codes.isdisjoint((Code.ONE_HOT, Code.DOMAIN_WALL)):
            return False
        is_variable, is_hot = symbols.role == Role.VARIABLE, symbols.code == Code.ONE_HOT
        has_levels = is_variable & (symbols.steps > 1) & (is_hot | _is_wall(symbols))
        if not has_levels.any():
            return False
        m = _by_owner(draft, batch.m)
        fits = batch.is_free & m.touching(has_levels)
        fits &= ~m.touching(~has_levels & ~(is_variable & (symbols.steps == 1)) & (symbols.role != Role.ONE))
        if not fits.any():
            return False
        m = m.only(fits[m.row])
        (u, _), counts = numbers_in(m, 2)
        is_first = m.ids == u[m.row]
        mixed = any_by(m.row[is_first.any(axis=0) & (~is_first & (m.ids != ONE)).any(axis=0)], m.count)
        # The product of two numbers' bits is of no use inside another term, but a table has no better form.
        fits &= (counts == 1) | ((counts == 2) & (batch.is_direct | isinstance(batch.curve, Lookup)) & ~mixed)
        if isinstance(batch.curve, Discrete):
            fits &= ~_reads_wall(draft, batch.m)
        elif not isinstance(batch.curve, Polyline):
            fits &= ~_reads_wall(draft, batch.m) & ~is_far(batch.bounds.lower, batch.bounds.upper)
        if isinstance(batch.curve, Square):  # it has no slack to save, so only where it is plainly better
            is_convex = batch.is_convex & _is_affine(draft, batch.m)
            fits &= (counts == 1) & batch.is_direct
            fits &= np.where(is_hot[u], batch.is_convex | batch.is_concave, is_convex)
        return np.asarray(fits)

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        count, symbols, parts = len(batch), draft.symbols, []
        ids, _ = numbers_in(_by_owner(draft, batch.m), 2)
        kinds = (symbols.steps[ids] * 2 + (symbols.code[ids] == Code.ONE_HOT)).T
        _, group = np.unique(kinds[:, 0] << 32 | kinds[:, 1], return_inverse=True)
        for index in np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1]):
            parts.append(_alike(draft, batch.take(index), ids[:, index]).into(index, count))
        values = Rows.total(parts, count)
        if not isinstance(batch.curve, Square):
            self.record(draft, batch, {}, numbers={})
        if isinstance(batch.curve, Polyline):
            keep_keys(draft, batch.origin, batch.element)
        return Lowered(values, values.bounds(draft.program.relaxed), np.zeros(count))


class _Tables(NamedTuple):
    """Bend b is ``scale[b] · Σ coef[which[b], k, l] · u_k · w_l``, over bits and u_0 = w_0 = 1."""

    coef: Array
    which: Array
    scale: Array


def _alike(draft: Draft, bends: Bends, ids: Array) -> Rows:
    """The polynomials of bends whose numbers have the same steps and encodings."""
    # The weight of an atom inside is derived from this one's slopes, so the left one must still carry it.
    carried = bends.constants.get("lo", 0.0) * _reads_wall(draft, bends.m)
    tables = _tabulated(draft, bends, ids, carried)
    table, *places = np.nonzero(tables.coef)
    patterns = Rows(len(tables.coef), table, np.stack(places), tables.coef[table, *places])
    terms = patterns.take(tables.which) * tables.scale
    views, is_bit = np.full_like(terms.ids, ONE), terms.ids > 0
    views[is_bit] = draft.views(ids[:, terms.row][is_bit], terms.ids[is_bit] - 1)
    for axis in (0, 1):
        if _is_wall(draft.symbols)[ids[axis, 0]]:
            _hold_in_order(draft, bends, ids[axis], tables._replace(coef=tables.coef.swapaxes(1, 1 + axis)))
    return (replace(terms, ids=views) + bends.m * carried).merged()


def _tabulated(draft: Draft, bends: Bends, ids: Array, carried: Array) -> _Tables:
    """Bends that differ only in their numbers, as an image's edges do, share one table."""
    m, is_hot = bends.m, draft.symbols.code[ids[:, 0]] == Code.ONE_HOT
    of_second = (_by_owner(draft, m).ids == ids[1, m.row]).any(axis=0) & (ids[1, m.row] != ONE)
    down, across = (_along(draft, m.only(of_second == axis), ids[axis]) for axis in (0, 1))
    # Only m's own values and their differences are on its grid, and each number's share may not be.
    unit, (down, across) = in_steps(draft, bends, down + across[:, :1], across - across[:, :1])
    keys = np.column_stack([down, across, bends.parameters, carried, bends.is_concave])
    _, first, which = np.unique(
        keys.view(f"V{keys[0].nbytes}").ravel(), return_index=True, return_inverse=True
    )
    check_size(4.0 * len(first) * down.shape[1] * across.shape[1], "an atom on the levels of its numbers")
    points, parameters = down[first, :, None] + across[first, None], bends.parameters[first]

    def coefficients(values: Array, falls: Array) -> Array:
        # Counted from the value that H likes best, no pattern of one-hot bits can do better.
        best = np.where(falls, values.max(axis=(1, 2)), values.min(axis=(1, 2))) * is_hot.any()
        coef = expanded(
            values - best[:, None, None], *(_indicators if hot else differences for hot in is_hot)
        )
        coef[:, 0, 0] += best
        return coef

    falls = bends.is_concave[first]
    if not isinstance(bends.curve, Polyline) or is_hot.any():
        values = bends.curve.value([points.reshape(len(first), -1)], parameters).reshape(points.shape)
        return _Tables(coefficients(values - carried[first, None, None] * points, falls), which, unit)
    lo, hi = (parameters[:, 2:] - carried[first, None]).T[..., None, None]
    below, above = (coefficients(side(points, 0.0), falls) for side in (np.minimum, np.maximum))
    return _Tables(lo * below + hi * above, which, unit)


def _along(draft: Draft, m: Rows, ids: Array) -> Array:
    """Polynomials in one number each, or in its bits, at each of its levels."""
    symbols, levels = draft.symbols, np.arange(draft.symbols.steps[ids[0]] + 1)
    check_size(float(m.ids.size + m.count) * len(levels), "an atom on the levels of its numbers")
    factors = symbols.value_at(m.ids.ravel(), levels).reshape(*m.ids.shape, len(levels))
    is_view = symbols.role[m.ids] == Role.VIEW
    position = draft.program.added.position[m.ids[is_view] - len(draft.program.problem.symbols), None]
    factors[is_view] = levels == position if symbols.code[ids[0]] == Code.ONE_HOT else levels > position
    return added_up(m, factors)


def _indicators(table: Array, axis: int) -> Array:
    """No constant, and each value on a bit of its own."""
    return np.insert(table, 0, 0.0, axis=axis)


def _hold_in_order(draft: Draft, bends: Bends, ids: Array, tables: _Tables) -> None:
    """A penalty on the walls ``ids``, for each atom that could gain by their disorder.

    A convex function of an affine m cannot fall by it: a kink is Σ u_k·(1 − w_k) over some levels k, which
    is at least Σ u_k − Σ w_k and at least 0, and any other is a sum of kinks.
    """
    starts = run_starts(bends.parent)
    atoms, one_way = (
        bends.take(starts),
        _is_affine(draft, bends.m) & (not isinstance(bends.curve, QLossCurve | Discrete)),
    )
    convex, concave = (np.logical_and.reduceat(one_way & (bends.sign == s), starts) for s in (1, -1))
    factor = bends.exposure.bounds[atoms.ids]
    added, subtracted = atoms.is_direct & (factor.lower >= 0), atoms.is_direct & (factor.upper <= 0)
    if not (held := ~(added & convex | subtracted & concave)).any():
        return
    moves = _disorder(tables, bends.sign, starts)
    moves = Interval(moves.lower * ~convex, moves.upper * ~concave) * np.where(subtracted, -1.0, 1.0)
    atoms, moves, shared = atoms.take(held), moves[held], ~(added | subtracted)[held]
    scale = bends.exposure.cofactor.take(atoms.ids) * np.where(subtracted, -1.0, 1.0)[held]
    slot = draft.add_slots(
        Purpose.ORDER, atoms.origin, atoms.element, scale.only(~shared[scale.row]) + 1.0 * shared
    )
    draft.add_block(walls(draft, ids[starts][held]), atoms.origin, slot)
    ones = np.ones(len(atoms))
    draft.add_needs(Needs(slot, atoms.ids, shared, moves.lower, moves.upper, ones, ones > 0, 0 * ones))


def _disorder(tables: _Tables, sign: Array, starts: Array) -> Interval:
    """How far each atom's value can move when its first number's ones change places.

    Whatever the other number's bits, each coefficient is within a radius of its middle. With n ones the
    middles add up to no less than the n least of them, and to no more than the n greatest.
    """
    alone, joint = tables.coef[:, 1:, 0], tables.coef[:, 1:, 1:]
    middle = (alone + joint.sum(axis=2) / 2)[tables.which] * (sign * tables.scale)[:, None]
    radius = np.abs(joint).sum(axis=(1, 2))[tables.which] * tables.scale / 2
    middle = np.add.reduceat(middle, starts)
    rising = np.sort(middle, axis=1)
    least, most = (np.cumsum(each - middle, axis=1) for each in (rising, rising[:, ::-1]))
    moves = Interval(least.min(axis=1, initial=0.0), most.max(axis=1, initial=0.0))
    return moves.widened(np.add.reduceat(radius, starts))


def _by_owner(draft: Draft, m: Rows) -> Rows:
    """With each number in place of its bits."""
    added, start = draft.program.added, len(draft.program.problem.symbols)
    owner = np.append(np.arange(start), added.owner)
    return replace(m, ids=np.where(draft.symbols.role[m.ids] == Role.VIEW, owner[m.ids], m.ids))


def _reads_wall(draft: Draft, m: Rows) -> Array:
    """Which rows hold single bits of a domain wall."""
    is_view = draft.symbols.role[m.ids] == Role.VIEW
    return any_by(m.row[(is_view & _is_wall(draft.symbols)[_by_owner(draft, m).ids]).any(axis=0)], m.count)


def _is_affine(draft: Draft, m: Rows) -> Array:
    curved = (np.count_nonzero(m.ids, axis=0) > 1) | (m.holding(draft.symbols.role == Role.VIEW) > 0)
    return np.asarray(~any_by(m.row[curved], m.count))


def _is_wall(symbols: Symbols) -> Array:
    return np.asarray((symbols.code == Code.DOMAIN_WALL) & (symbols.steps > 1))
