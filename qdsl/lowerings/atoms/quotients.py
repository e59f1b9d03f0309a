"""Whole division, n = k·q + s with s below k. An indicator is a quotient too, of only two values.

q is true wherever some s makes the two sides equal, and every other q pays for a whole unit or more.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, any_by, first_true, is_whole
from qdsl.ir.discrete import Division, Signum
from qdsl.ir.grids import MAX_STEPS, NEARLY, round_to, spacing
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Draft, Needs, Purpose, Rule
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Table
from qdsl.ir.tolerance import rounding
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered
from qdsl.lowerings.base import width

_SIGNUM = Signum()


class Quotient(AtomLowering):
    name, curves = "quotient", Division
    note = "m is k times a quotient, plus a remainder below k"

    def bits(self, draft: Draft, batch: Bends) -> Array:
        k, ends = batch.parameters[:, 0], np.rint([batch.bounds.lower, batch.bounds.upper])
        return np.asarray(width(ends[1] // k - ends[0] // k) + width(_remainder_steps(k)))

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        assert isinstance(batch.curve, Division)
        (m, bounds), k = in_whole_numbers(draft, batch), batch.parameters[:, 0]
        move = k if batch.curve.remainder else np.ones(len(k))
        slot = tie(draft, batch, move)
        least = bounds.lower // k
        n = (m - least * k).merged()
        numbers = _divide(draft, batch, slot, n, k, bounds.upper // k - least, "quotient", "remainder")
        self.record(draft, batch, as_kink(move), numbers=numbers, slots={"M": slot})
        quotient = Rows.of(numbers["quotient"])
        values = n - quotient * k if batch.curve.remainder else quotient + least
        return Lowered(values, values.bounds(draft.program.relaxed), np.zeros(len(k)))


@dataclass(frozen=True, eq=False)
class _Side(Table):
    """Bend ``index`` rises by ``jump`` where the whole number n, from ``lower`` to ``upper``, is positive."""

    index: Array
    jump: Array
    n: Rows  # over grid indices
    lower: Array
    upper: Array
    on_grid: Array

    @property
    def divisor(self) -> Array:
        """The least even k for which n − 1 + k has the quotients 0 and 1 alone."""
        return np.asarray(2 * np.ceil(np.maximum(self.upper, 1 - self.lower) / 2))


class Threshold(AtomLowering):
    name, curves = "threshold", Signum
    note = "a bit says whether m is past 0, and a slack takes up the distance on that side"

    def bits(self, draft: Draft, batch: Bends) -> Array:
        bits = np.zeros(len(batch))
        for side in _sides(draft, batch).values():
            bits[side.index] += np.where(side.on_grid, 1 + width(_remainder_steps(side.divisor)), np.inf)
        return bits

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        levels, count = _SIGNUM.levels(batch.parameters), len(batch)
        values, slot = Rows.constant(levels[:, 1]), tie(draft, batch, np.abs(np.diff(levels)).max(axis=1))
        for name, side in _sides(draft, batch).items():
            if (at := first_true(~side.on_grid)) is not None:
                raise _no_grid(draft, batch, side.index[at])
            bends, k = batch.take(side.index), side.divisor
            n = draft.symbols.from_index(side.n) + (k - 1)
            numbers = _divide(draft, bends, slot[side.index], n, k, np.ones(len(k)), name, f"gap_{name}")
            self.record(
                draft, bends, as_kink(np.abs(side.jump)), numbers=numbers, slots={"M": slot[side.index]}
            )
            values += Rows.of(numbers[name], side.jump).into(side.index, count)
        return Lowered(values, values.bounds(draft.program.relaxed), np.zeros(count))


class Nonzero(AtomLowering):
    """For == and != on an n of both signs: r = n − t + (k + 1)·g − s, with an even s below k.

    The penalty r(r − t) + (1 − t)(g + s) is whole and never negative. With t = 0 it is 0 only where n is.
    With t = 1, r may be 0 or 1, so n is from 1 to k, or from −k to −1 if g is set.
    """

    name, curves = "nonzero", Signum
    note = "a bit says whether m is other than 0, and only then may a sign and a slack take up the distance"

    def applies(self, draft: Draft, batch: Bends) -> Array | bool:
        if len(sides := _sides(draft, batch)) < 2:
            return False
        above, below = sides.values()
        both, i, j = np.intersect1d(above.index, below.index, return_indices=True)
        above, below = above.take(i), below.take(j)
        meets_zero = (above.n + below.n).merged().lengths == 0  # m is 0 at one grid point, where n is
        return any_by(both[above.on_grid & meets_zero & (above.jump == below.jump)], len(batch))

    def _reach(self, side: _Side) -> Array:
        return np.asarray(2 * np.ceil(np.maximum(side.upper, -side.lower) / 2))

    def bits(self, draft: Draft, batch: Bends) -> Array:
        return np.asarray(2 + width(_remainder_steps(self._reach(_sides(draft, batch)["above"]))))

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        side, place = _sides(draft, batch)["above"], (batch.origin, batch.element)
        k, move = self._reach(side), np.abs(side.jump)
        slot, steps, n = tie(draft, batch, move), _remainder_steps(k), draft.symbols.from_index(side.n)
        numbers = {name: draft.add_numbers(name, *place, 1.0, 1) for name in ("negative", "nonzero")}
        numbers["gap"] = draft.add_numbers("gap", *place, 2 * steps, steps)
        g, t, s = map(Rows.of, numbers.values())
        lifted = n + g * (k + 1)
        draft.add_rule(Rule(numbers["negative"], -n - 0.5, sign=True))
        draft.add_rule(Rule(numbers["nonzero"], lifted - 0.5, sign=True))
        draft.add_rule(Rule(numbers["gap"], lifted - t * 1.5))
        draft.add_block(draft.symbols.simplify(lifted - t * 1.5 - s), batch.origin, slot, squared=True)
        draft.add_block(draft.symbols.simplify((-t + 1.0) * (g + s) - t * 0.25), batch.origin, slot)
        self.record(draft, batch, as_kink(move), numbers=numbers, slots={"M": slot})
        values = t * side.jump + _SIGNUM.levels(batch.parameters)[:, 1]
        return Lowered(values, values.bounds(draft.program.relaxed), np.zeros(len(batch)))


class Switch(AtomLowering):
    """With one value of n on the side that H prefers, the bit needs no slack and no penalty.

    Where n is never negative, [n > 0] is the least of t + (1 − t)·n. Where it is at most 1, the most of t·n.
    """

    name, curves = "switch", Signum
    note = "only one value of m is on the side that H prefers, so a bit chooses between it and the rest"

    def applies(self, draft: Draft, batch: Bends) -> Array:
        sides, fits = list(_sides(draft, batch).values()), np.zeros(len(batch), dtype=bool)
        for side in sides:
            fits[side.index] = side.on_grid & np.any(self._ways(draft, batch, side), axis=0)
        counts = sum((any_by(side.index, len(batch)).astype(int) for side in sides), np.zeros(len(batch)))
        return np.asarray(fits & (counts == 1) & batch.is_direct)

    def _ways(self, draft: Draft, batch: Bends, side: _Side) -> tuple[Array, Array]:
        """Where it is the least, and where the most."""
        n = side.n.bounds(draft.symbols.relaxed_index_box)
        price = batch.exposure.bounds[batch.ids[side.index]] * side.jump
        return (n.lower >= 0) & (price.lower >= 0), (n.upper <= 1) & (price.upper <= 0)

    def bits(self, draft: Draft, batch: Bends) -> int:
        return 1

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        values = Rows.constant(_SIGNUM.levels(batch.parameters)[:, 1])
        for name, side in _sides(draft, batch).items():
            bends, is_least = batch.take(side.index), self._ways(draft, batch, side)[0]
            ids = draft.add_numbers(name, bends.origin, bends.element, 1.0, 1)
            t, n = Rows.of(ids), draft.symbols.from_index(side.n)
            draft.add_rule(Rule(ids, n - 0.5, sign=True))
            self.record(draft, bends, {}, numbers={name: ids})
            value = t * n * np.where(is_least, -1.0, 1.0) + (t + n) * (1.0 * is_least)
            values += (value * side.jump).into(side.index, len(batch))
        return Lowered(values, values.merged().bounds(draft.program.relaxed), np.zeros(len(batch)))


def _sides(draft: Draft, bends: Bends) -> dict[str, _Side]:
    """The jumps that m can cross, above 0 and below it."""
    symbols, parameters = draft.symbols, bends.parameters
    levels, reached = _SIGNUM.levels(parameters), _SIGNUM.reached(bends.bounds, parameters)
    indexed, tolerance = symbols.to_index(bends.m).merged(), _SIGNUM.tolerance(parameters)
    step = spacing(indexed)
    step[~(step > 0)] = np.where(step == 0, _SIGNUM.step(parameters), np.nan)[~(step > 0)]
    inexact = any_by(indexed.row[~is_whole(indexed.coef)], len(bends)) | (tolerance > 0)
    at_start = bends.m.mass(np.where(symbols.is_open, 0.0, np.abs(symbols.lower)))
    tolerance = tolerance + inexact * rounding(bends.m, at_start)
    rounded = round_to(indexed, step, symbols.index_box)
    # The weights of the atoms beneath rest on the step that the curve was given.
    on_grid = (step > 2 * (tolerance + rounded.error.width)) & (
        step >= _SIGNUM.step(parameters) * (1 - NEARLY)
    )
    on_grid &= bends.bounds.width / step <= MAX_STEPS
    whole, step = rounded.whole.only(on_grid[rounded.whole.row]), np.where(on_grid, step, np.inf)
    sides = {}
    for name, way, place in (("above", 1.0, 2), ("below", -1.0, 0)):
        jump, start = levels[:, place] - levels[:, 1], way * indexed.constants()
        last = np.floor((tolerance - start) / step)
        reach = (bends.bounds * np.asarray(way) + -start) * (1 / step)
        lower, upper = np.ceil(reach.lower - NEARLY) - last, np.floor(reach.upper + NEARLY) - last
        side = _Side(np.arange(len(bends)), jump, (whole * way - last).merged(), lower, upper, on_grid)
        if len(side := side.take((jump != 0) & reached[:, place])):
            sides[name] = side
    return sides


def _no_grid(draft: Draft, bends: Bends, at: int) -> QdslError:
    title = draft.program.problem.title(bends.origin[at])
    return QdslError(
        f"{title!r} must tell where its condition fails as well as where it holds, and its values lie on no "
        f"grid of {MAX_STEPS:,} steps or fewer: round its data, or narrow its range. With no grid it "
        "can still be implied, as in Const(b.implies(condition))"
    )


def in_whole_numbers(draft: Draft, bends: Bends) -> tuple[Rows, Interval]:
    """An index or a dividend without its rounding, and its range."""
    indexed = draft.symbols.to_index(bends.m)
    misfit = any_by(indexed.row[np.abs(indexed.coef - np.rint(indexed.coef)) > NEARLY], len(bends))
    if (at := first_true(misfit | (bends.bounds.width > MAX_STEPS))) is not None:
        title = draft.program.problem.title(bends.origin[at])
        raise QdslError(f"the argument of {title!r} must be whole, and have {MAX_STEPS:,} steps or fewer")
    lower = np.ceil(bends.bounds.lower - NEARLY)
    bounds = Interval(lower, np.maximum(np.floor(bends.bounds.upper + NEARLY), lower))
    return draft.symbols.from_index(replace(indexed, coef=np.rint(indexed.coef))), bounds


def tie(draft: Draft, bends: Bends, move: Array) -> Array:
    """Slots for penalties that pay r² or more, where a falsehood r moves an atom by ``move``·r at most."""
    slot, ones = draft.add_slots(Purpose.RESIDUAL, bends.origin, bends.element), np.ones(len(bends))
    draft.add_needs(Needs(slot, bends.ids, ones > 0, -move, move, ones, ones > 0, 0 * ones))
    return slot


def as_kink(move: Array) -> dict[str, Array]:
    """The slopes and step of a kink whose slacks are worth as much, which is how precision is judged."""
    return {"lo": 0 * move, "hi": move, "step": np.ones(len(move))}


def _remainder_steps(k: Array) -> Array:
    """An even k has half as many, as r(r − 1)/2 is 0 at both 0 and 1."""
    return np.where(k % 2, k - 1, k // 2 - 1).astype(np.int64)


def _divide(
    draft: Draft, bends: Bends, slot: Array, n: Rows, k: Array, most: Array, *names: str
) -> dict[str, Array]:
    """The quotient, from 0 to ``most``, and the remainder, under these names."""
    place, is_even, steps = (bends.origin, bends.element), 1 - k % 2, _remainder_steps(k)
    quotient = draft.add_numbers(names[0], *place, most, most.astype(np.int64))
    draft.add_rule(Rule(quotient, (n - (k - 1) / 2) * (1 / k)))
    left = n - Rows.of(quotient, k) - is_even / 2
    remainder = draft.add_numbers(names[1], *place, steps * (1 + is_even), steps)
    draft.add_rule(Rule(remainder, left))
    residual = draft.symbols.simplify(left - Rows.of(remainder))
    draft.add_block(residual, bends.origin, slot, 1 - is_even / 2, squared=True)
    draft.add_block(Rows.constant(-is_even / 8).merged(), bends.origin, slot)
    return dict(zip(names, (quotient, remainder), strict=True))
