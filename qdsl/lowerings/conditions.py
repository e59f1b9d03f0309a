"""Turning each condition into a penalty that is 0 where it holds, and at least a known amount elsewhere."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from qdsl.errors import QdslError, warn
from qdsl.ir.arrays import Array, any_by, first_true, is_whole, offsets
from qdsl.ir.grids import MAX_STEPS, NEARLY, fine_step, round_to, spacing, unit
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Sense
from qdsl.ir.program import Draft, Enforcement, Program, Rule
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Role, Symbols, Table
from qdsl.ir.tolerance import rounding
from qdsl.lowerings.bits import in_bits
from qdsl.lowerings.kinks import ACCURACY
from qdsl.reductions.infeasibility import condition_name, impossible, off_the_grid

_MAX_ENUMERATED = 2**16


@dataclass(frozen=True, eq=False)
class _Batch(Table):
    """Conditions ``index``, lowered as ``rows``, which take ``lower…upper`` with honest auxiliaries."""

    index: Array
    rows: Rows
    indexed: Rows  # over grid indices
    step: Array  # NaN where the values have no grid
    lower: Array
    upper: Array
    drift: Array
    tolerance: Array
    miss: Array  # from the nearest grid point to 0; NaN where they are further apart than the tolerance
    open: Array


@dataclass(frozen=True, eq=False)
class _Whole(Table):
    """Conditions ``index`` as polynomials n in whole numbers, of which a unit is worth ``step``."""

    index: Array
    n: Rows
    step: Array
    lower: Array
    upper: Array


def lower_conditions(program: Program) -> Program:
    return _Lowering(program).run() if len(program.problem.conditions) else program


class _Lowering:
    def __init__(self, program: Program) -> None:
        self.draft, self.problem = Draft(program), program.problem
        self.conditions = program.problem.conditions
        self.open = self.conditions.rows.touching(self.problem.above(self.problem.symbols.is_open))
        self.least, self.violation, self.feasible_cost = (np.zeros(len(self.conditions)) for _ in range(3))

    def run(self) -> Program:
        program, conditions = self.draft.program, self.conditions
        rows, honest = program.lowered(conditions.rows), conditions.rows.bounds(program.ranges)
        indexed = program.symbols.to_index(rows)
        step = spacing(indexed)
        tolerance, miss = self._onto_grids(rows, indexed, step)
        drift = conditions.rows.sensitivity(program.ranges, np.append(program.drift, 0.0))
        ends = honest.lower, honest.upper
        batch = _Batch(np.arange(len(step)), rows, indexed, step, *ends, drift, tolerance, miss, self.open)
        for senses, lower in (
            ((Sense.EQUAL,), self._equalities),
            ((Sense.AT_MOST, Sense.BELOW), self._inequalities),
            ((Sense.UNEQUAL,), self._disequalities),
            ((Sense.PENALTY,), self._written_penalties),
        ):
            chosen = np.isin(conditions.sense, senses) & (conditions.rows.lengths > 0)
            if chosen.any():
                lower(batch if chosen.all() else batch.take(chosen))
        self.violation = np.maximum(self.violation, program.enforcement.violation)
        self._report(honest.width)
        self.draft.update(enforcement=Enforcement(self.least, self.violation, self.feasible_cost))
        return self.draft.program

    def _onto_grids(self, rows: Rows, indexed: Rows, step: Array) -> tuple[Array, Array]:
        """Each row's tolerance and miss. A ``step`` that rounding could swallow becomes NaN.

        A row is lowered as the one on the grid, so the problem gets a tolerance that judges it as that one.
        """
        symbols, tolerance, start = self.draft.symbols, self.conditions.tolerance, indexed.constants()
        inexact = any_by(indexed.row[~is_whole(indexed.coef)], rows.count) | (tolerance > 0)
        misfit = noise = np.zeros(rows.count)
        if inexact.any():
            at_start = rows.mass(np.where(symbols.is_open, 0.0, np.abs(symbols.lower)))
            noise = np.where(inexact, rounding(rows, at_start), 0.0)
            misfit = round_to(indexed, np.where(step > 0, step, np.nan), symbols.index_box).error.width
        step[~(step > 2 * (tolerance + noise + misfit))] = np.nan
        miss = start - np.rint(start / step) * step
        miss[~(np.abs(miss) <= tolerance + noise)] = np.nan
        judged = tolerance + np.nan_to_num(np.abs(miss) + misfit)
        self.draft.update(problem=self.problem.tolerating(judged))
        return np.maximum(judged, tolerance + noise), miss

    def _add(self, index: Array, rows: Rows, gain: Array | float = 1.0, squared: bool = True) -> None:
        self.draft.add_block(rows, self.conditions.origin[index], index + 1, gain, squared)

    def _report(self, ranges: Array) -> None:
        if (self.open & (self.violation > 0)).any():
            self.draft.update(provisional=True)
        if (row := first_true(~self.open & np.isinf(self.violation))) is not None:
            warn(
                f"the penalty {condition_name(self.problem, row)!r} may be negative, or as near 0 as it "
                "likes, so nothing is proven. Is a square missing? Const(a == b) needs none"
            )
        approximate = np.flatnonzero(~self.open & (self.violation > 0) & np.isfinite(self.violation))
        vanished = self.least[approximate] == 0
        for row in approximate[np.argsort(~vanished, kind="stable")][:1]:
            others = f" (and {len(approximate) - 1:,} more like it)" if len(approximate) > 1 else ""
            lost = f"is enforced only to within {self.violation[row]:.3g}"
            if not self.least[row]:
                lost = f"is left with no terms, and may be broken by up to {self.violation[row]:.3g}"
            elif self.violation[row] >= ranges[row] / 2:
                lost += ", a tolerance as large as its range"
            warn(
                f"the constraint {condition_name(self.problem, row)!r}{others} has no grid of "
                f"{MAX_STEPS:,} steps or fewer, so it {lost}: round its data to make it exact"
            )

    def _equalities(self, batch: _Batch) -> None:
        exact = ~np.isnan(batch.miss)
        if (row := first_true(~exact & ~np.isnan(batch.step) & ~batch.open & (batch.drift == 0))) is not None:
            raise off_the_grid(self.problem, batch.index[row], batch.step[row])
        size = np.where(exact, batch.step, ACCURACY * np.maximum(batch.upper - batch.lower, batch.tolerance))
        self.least[batch.index] = size**2
        self.feasible_cost[batch.index] = (batch.drift + np.where(exact, 0.0, batch.tolerance)) ** 2
        self.violation[batch.index] = np.where(exact, 0.0, size) + batch.drift
        # A target that large terms have rounded goes back onto the grid, so that feasible points pay nothing.
        moved = np.abs(batch.miss) > rounding(batch.rows, np.abs(batch.indexed.constants()))
        rows = (batch.rows - np.where(moved, batch.miss, 0.0)).merged() if moved.any() else batch.rows
        self._add(batch.index, rows)

    def _inequalities(self, batch: _Batch) -> None:
        off = self._lacks_grid(batch)
        self._need_grid(
            batch, (self.conditions.sense[batch.index] == Sense.BELOW) & (off | (batch.drift > 0))
        )
        if off.any() and (wide := off & batch.rows.touching(self.draft.symbols.steps > 1)).any():
            batch = self._roundable(batch, np.flatnonzero(wide))
        whole, moved = self._rounded(batch, off)
        self.violation[batch.index] = np.where(off, moved + batch.tolerance, 0.0) + 2 * batch.drift
        vanished = (whole.upper <= 0) & (batch.drift > 0) & (batch.upper > batch.drift)
        if vanished.any():
            # Room for the atoms' worst rounding would leave no terms. Without it, a feasible point may pay.
            drift = np.where(vanished, 0.0, batch.drift)
            nominal = self._rounded(replace(batch, drift=drift), off)[0]
            vanished &= nominal.lower <= 0
            whole = _Whole.joined([whole.take(~vanished), nominal.take(vanished)])
            self.feasible_cost[batch.index[vanished]] = (batch.drift + moved + nominal.step)[vanished] ** 2
        self._at_most_zero(whole)

    def _lacks_grid(self, batch: _Batch) -> Array:
        """Whether a slack would need too many steps, even once a big-M coefficient is cut down."""
        steps = -batch.lower / batch.step
        off = ~(steps <= MAX_STEPS)
        long = np.flatnonzero(off & (np.maximum(steps, batch.upper / batch.step) < 2.0**52))
        if len(long):
            whole, _ = self._rounded(batch.take(long), np.zeros(len(long), dtype=bool))
            short = _shortest(whole.take(whole.upper > 0), self.draft.symbols)
            off[long] = np.isin(batch.index[long], short.index[-short.lower > MAX_STEPS])
        return np.asarray(off)

    def _roundable(self, batch: _Batch, off: Array) -> _Batch:
        """A number whose step is finer than the slack's would be rounded away, so its bits stand for it."""
        box, indexed = self.draft.symbols.index_box, batch.indexed.take(off)
        varying = indexed.only(~indexed.is_constant)
        error = round_to(varying, fine_step(varying, box, ACCURACY), box).error.width
        fine = off[error > 2 * ACCURACY * varying.mass(box.magnitude)]
        if not len(fine):
            return batch
        bits = in_bits(self.draft, batch.rows.take(fine)).into(fine, len(batch))
        return replace(batch, indexed=batch.indexed.only(~np.isin(batch.indexed.row, fine)) + bits)

    def _rounded(self, batch: _Batch, off: Array) -> tuple[_Whole, Array]:
        """Inequalities as n <= 0, with those ``off`` the grid rounded to one; and how far that moved them."""
        box, step = self.draft.symbols.index_box, batch.step.copy()
        if off.any():
            step[off] = fine_step(batch.indexed.take(np.flatnonzero(off)), box, ACCURACY)
        rounded = round_to(batch.indexed, step, box)
        # The limit errs outwards, so that no feasible point is ever punished.
        room = batch.drift - np.where(off, rounded.error.lower, batch.indexed.constants())
        limit = np.where(
            (self.conditions.sense[batch.index] == Sense.BELOW) & ~off,
            np.ceil((room - batch.tolerance) / step) - 1,
            np.floor((room + batch.tolerance) / step),
        )
        n = (rounded.whole - limit).merged()
        return self._whole(batch, n, step, rounded.error + limit * step), rounded.error.width

    def _need_grid(self, batch: _Batch, lacking: Array) -> None:
        if (row := first_true(lacking & ~batch.open)) is not None:
            raise QdslError(
                f"the constraint {condition_name(self.problem, batch.index[row])!r} is strict, but its "
                "values lie on no grid: use <= or >= with a margin, or round its data"
            )

    def _whole(self, batch: _Batch, n: Rows, step: Array, shift: Interval) -> _Whole:
        """Where the row is ``step · n + shift``."""
        bounds = _whole_bounds(n, self.draft.symbols)
        reach = Interval(batch.lower, batch.upper) + -shift
        reach = reach.widened(batch.tolerance + ROUNDING * reach.magnitude * (batch.tolerance > 0))
        lower = np.maximum(bounds.lower, np.ceil(reach.lower / step - NEARLY))
        upper = np.minimum(bounds.upper, np.floor(reach.upper / step + NEARLY))
        return _Whole(batch.index, n, step, lower, upper)

    def _at_most_zero(self, whole: _Whole) -> None:
        never = whole.lower > 0
        if self.open[whole.index[never]].any():  # a placeholder may yet hold it with a fraction
            self.draft.update(provisional=True)
        for row in whole.index[never & ~self.open[whole.index]][:1]:
            bounds = self.conditions.rows.bounds(self.problem.ranges)
            raise impossible(self.problem, row, bounds.lower[row], bounds.upper[row])
        symbols = self.draft.symbols
        whole = _shortest(whole.take(~never & (whole.upper > 0)), symbols)
        self.least[whole.index] = whole.step**2

        never_negative = whole.n.bounds(symbols.relaxed_index_box).lower >= 0
        plain = whole.take((whole.lower == 0) & never_negative)
        self._add(plain.index, symbols.from_index(plain.n), plain.step**2, squared=False)

        # n(n + 1)/2 is 0 at both −1 and 0, so it needs no slack.
        narrow = whole.take(whole.lower == -1)
        self._add(narrow.index, symbols.from_index(narrow.n + 0.5), narrow.step**2 / 2)
        self._add(narrow.index, Rows.constant(-(narrow.step**2) / 8), squared=False)

        rest = whole.take((whole.lower < -1) | ((whole.lower == 0) & ~never_negative))
        n = symbols.from_index(rest.n)
        self._add_residual(rest, n + self._slack("slack", rest, -n, -rest.lower))

    def _slack(self, name: str, whole: _Whole, best: Rows, steps: Array, sign: bool = False) -> Rows:
        origin, element = self.conditions.origin[whole.index], self.conditions.element[whole.index]
        ids = self.draft.add_numbers(name, origin, element, steps, steps)
        self.draft.add_rule(Rule(ids, best, sign=sign))
        return Rows.of(ids)

    def _add_residual(self, whole: _Whole, residual: Rows) -> None:
        self._add(whole.index, self.draft.symbols.simplify(residual), whole.step**2)

    def _disequalities(self, batch: _Batch) -> None:
        symbols = self.draft.symbols
        off = ~(np.maximum(-batch.lower, batch.upper) / batch.step <= MAX_STEPS) | (batch.drift > 0)
        self._need_grid(batch, off)
        self.violation[batch.index[off]] = np.inf
        batch = batch.take(~off & ~np.isnan(batch.miss))
        n = replace(batch.indexed, coef=np.rint(batch.indexed.coef / batch.step[batch.indexed.row]))
        whole = self._whole(batch, n, batch.step, Interval.zeros(len(batch)))
        whole = whole.take((whole.lower <= 0) & (whole.upper >= 0))

        rising, falling = whole.take(whole.lower == 0), whole.take((whole.upper == 0) & (whole.lower < 0))
        above = replace(rising, n=-rising.n + 1.0, lower=1 - rising.upper, upper=1 - rising.lower)
        below = replace(falling, n=falling.n + 1.0, lower=falling.lower + 1, upper=falling.upper + 1)
        self._at_most_zero(_Whole.joined([above, below]))

        whole = whole.take((whole.lower < 0) & (whole.upper > 0))
        self.least[whole.index] = whole.step**2
        curved = any_by(whole.n.row[whole.n.ids[1:].any(axis=0)], len(whole))
        is_unit = (whole.n.bounds(symbols.relaxed_index_box).magnitude <= 1) & ~curved
        near, far = whole.take(is_unit), whole.take(~is_unit)
        n = symbols.from_index(near.n)
        self._add(near.index, symbols.simplify(-(n * n) + 1.0), near.step**2, squared=False)

        # n = 1 + slack, or the same less a jump that clears 0.
        n, length = symbols.from_index(far.n), np.maximum(far.upper, -far.lower) - 1
        shifted = n - 1.0 + self._slack("negative", far, -n, np.ones(len(far)), sign=True) * (length + 2)
        self._add_residual(far, shifted - self._slack("slack", far, shifted, length))

    def _written_penalties(self, batch: _Batch) -> None:
        least = unit(batch.indexed, self.draft.symbols.index_box)
        least[~((batch.lower >= -batch.tolerance - batch.drift) & (least > batch.tolerance))] = np.nan
        uncertain = np.flatnonzero(np.isnan(least))
        written = self.conditions.rows.take(batch.index[uncertain])
        least[uncertain] = _least_positive(written, self.problem.symbols, batch.tolerance[uncertain])
        self.least[batch.index] = np.where(np.isnan(least), 1.0, least)
        self.violation[batch.index] = np.where(np.isnan(least), np.inf, batch.drift)
        self._add(batch.index, batch.rows, squared=False)


def _whole_bounds(n: Rows, symbols: Symbols) -> Interval:
    """A placeholder's bounds may be fractions, but this lowering is kept only for its whole values."""
    bounds = n.bounds(symbols.index_box)
    return Interval(np.ceil(bounds.lower - NEARLY), np.floor(bounds.upper + NEARLY))


def _shortest(whole: _Whole, symbols: Symbols) -> _Whole:
    """The same inequalities, with as short a slack as can be found."""
    return _at_most_one(_tightened(whole, symbols), symbols)


def _tightened(whole: _Whole, symbols: Symbols) -> _Whole:
    """The same conditions with oversized coefficients cut: a bit need only outweigh the largest excess."""
    n, bounds = whole.n, _whole_bounds(whole.n, symbols)
    is_bit = (symbols.steps == 1) | (symbols.role == Role.ONE)
    excess = np.where(~n.is_constant & is_bit[n.ids].all(axis=0), np.abs(n.coef) - bounds.upper[n.row], 0.0)
    if not (excess > 0).any():
        return whole
    cut = replace(n, coef=np.sign(n.coef) * np.maximum(excess, 0.0))
    n = (n - cut + replace(cut, ids=0 * cut.ids, coef=np.maximum(cut.coef, 0.0))).merged()
    divisor = np.maximum(spacing(n), 1.0)
    constant = np.ceil(n.constants() / divisor)
    varying = n.only(~n.is_constant)
    n = (replace(varying, coef=varying.coef / divisor[varying.row]) + constant).merged()
    bounds = _whole_bounds(n, symbols)
    lower = np.maximum(bounds.lower, np.ceil(whole.lower / divisor))
    return _Whole(whole.index, n, whole.step * divisor, lower, bounds.upper)


def _at_most_one(whole: _Whole, symbols: Symbols) -> _Whole:
    """Where any one bit fits the limit and no two do, only their count matters."""
    terms, room = whole.n.only(~whole.n.is_constant), -whole.n.constants()
    is_bit = (symbols.steps == 1) | (symbols.role == Role.ONE)
    unfit = ~is_bit[terms.ids].all(axis=0) | (terms.coef < 0) | (terms.coef > room[terms.row])
    found = np.flatnonzero(~any_by(terms.row[unfit], len(whole)) & (terms.lengths > 1) & (whole.lower < -1))
    ordered, first = terms.coef[np.lexsort((terms.coef, terms.row))], offsets(terms.lengths)[found]
    excess = ordered[first] + ordered[first + 1] - room[found]
    found, excess = found[excess > 0], excess[excess > 0]
    if not len(found):
        return whole
    counts = replace(terms, coef=np.ones(len(terms.coef))).take(found)
    counted = _Whole(
        whole.index[found],
        counts - 1.0,
        whole.step[found] * excess,
        -np.ones(len(found)),
        counts.lengths - 1.0,
    )
    return _Whole.joined([whole.take(~any_by(found, len(whole))), counted])


def _least_positive(rows: Rows, symbols: Symbols, tolerance: Array) -> Array:
    """The least positive value of each polynomial; NaN if it is too long to enumerate, or can be negative."""
    least = np.full(rows.count, np.nan)
    known: dict[bytes, float] = {}
    order, starts = np.argsort(rows.row, kind="stable"), offsets(rows.lengths)
    for row in np.flatnonzero(~rows.touching(symbols.role > Role.VARIABLE)):
        span = order[starts[row] : starts[row + 1]]
        ids, local = np.unique(rows.ids[:, span], return_inverse=True)
        sizes = (symbols.steps[ids[:64]] + 1).tolist()
        if math.prod(sizes) > _MAX_ENUMERATED:
            continue
        parts = (local, rows.coef[span], symbols.lower[ids], symbols.upper[ids], symbols.steps[ids])
        key = b"|".join(part.tobytes() for part in parts)
        if key not in known:
            points = symbols.value_at(ids, np.indices(sizes).reshape(len(ids), -1))
            values = Rows(1, 0 * span, local.reshape(-1, len(span)), rows.coef[span]).evaluate(points)[0]
            positive = values[values > tolerance[row]]
            known[key] = (
                np.nan if values.min() < -tolerance[row] else positive.min() if len(positive) else 0.0
            )
        least[row] = known[key]
    return least
