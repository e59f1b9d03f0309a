"""The forms of a kink in which a penalty ties the slacks z1 and z2 to the argument."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from qdsl.analysis.exposure import hard_slopes, soft_slopes
from qdsl.errors import warn
from qdsl.ir.arrays import Array, any_by
from qdsl.ir.curves import Polyline
from qdsl.ir.grids import MAX_STEPS, NEARLY, fine_step, round_to, steps_to_cover
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Draft, Needs, Purpose, Rule
from qdsl.ir.rows import Rows
from qdsl.lowerings import base
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered, slack_step
from qdsl.lowerings.atoms.kink import add_number, add_t, in_rows, lowered
from qdsl.lowerings.wolfe.claims import excess_prices, overlap_price, slope_along_t
from qdsl.lowerings.wolfe.form import Form, Pass, evaluate, instantiate, require, symbols
from qdsl.lowerings.wolfe.penalty import complementarity, drop_t, penalty, take_value
from qdsl.lowerings.wolfe.wolfe_dual import DUAL


class _Grid(NamedTuple):
    """The slacks' step, and the argument that they follow, which was ``moved`` by at most so much."""

    m: Rows
    step: Array
    on_grid: Array
    moved: Array


class _Penalised(AtomLowering):
    shared: ClassVar[bool] = False  # whether other terms use the value, or it is a term of H by itself

    def _has_range(self, kinks: Bends) -> Array:
        """Where ``z_max`` counts. A value that other terms use must be able to follow its argument."""
        return np.asarray((kinks.z_max > 0) & (not self.shared))

    def _grid(self, draft: Draft, kinks: Bends) -> _Grid:
        reach = np.where(self._has_range(kinks), kinks.z_max, kinks.bounds.magnitude)
        step, on_grid = slack_step(draft, kinks.m, reach, kinks.most_steps)
        return _Grid(kinks.m, step, on_grid, np.zeros(len(kinks)))

    def _lengths(self, kinks: Bends, grid: _Grid) -> dict[str, Array]:
        most = np.minimum(kinks.most_steps, 2**52).astype(np.int64)
        reaches = {"z1": -kinks.bounds.lower, "z2": kinks.bounds.upper}
        has_range = self._has_range(kinks)
        given = np.floor(kinks.z_max * has_range / grid.step + NEARLY).astype(np.int64)
        return {
            z: np.minimum(np.where(has_range, given, steps_to_cover(reach + grid.moved, grid.step)), most)
            for z, reach in reaches.items()
        }

    def _overrun(self, kinks: Bends, grid: _Grid, steps: Array) -> Array:
        beyond = kinks.bounds.magnitude - steps * grid.step
        return np.where(self._has_range(kinks) & (beyond > NEARLY * grid.step), beyond, 0.0)

    def bits(self, draft: Draft, batch: Bends) -> Array:
        lengths = self._lengths(batch, self._grid(draft, batch))
        slacks = sum(base.width(steps, batch.encoding) for steps in lengths.values())
        return np.asarray(slacks + ("t" in self.forms(batch.curve)[-1].over) * batch.t_bits.clip(1))

    def gain(self, form: Form, constants: Mapping[str, Array]) -> Array:
        return _dearest(_prices(form, constants))

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        form, grid, constants = self.forms(batch.curve)[-1], self._grid(draft, batch), batch.constants
        numbers = {"t": add_t(draft, batch, form, batch.t_bits.clip(1))} if "t" in form.over else {}
        factor = None if self.shared else batch.cofactor
        slot = draft.add_slots(
            Purpose.RESIDUAL, batch.origin, batch.element, factor, batch.weight, batch.weight_factor
        )
        prices, targets = _prices(form, constants), {"z1": -grid.m, "z2": grid.m}
        for name, steps in (lengths := self._lengths(batch, grid)).items():
            numbers[name] = ids = add_number(
                draft, batch, name, steps * grid.step, steps, code=batch.encoding
            )
            if self.shared:
                draft.add_rule(Rule(ids, targets[name]))
            else:
                require(form, (prices[name] >= 0).all(), "holds t outside the slopes")
                draft.add_rule(
                    Rule(ids, targets[name], False, prices[name].max(0), prices[name].min(0), slot)
                )
        unknowns = {name: Rows.of(ids) for name, ids in numbers.items()} | {"m": grid.m}
        ((gain, residual),) = form.squares
        rows = draft.symbols.simplify(in_rows(residual, batch, unknowns))
        draft.add_block(rows, batch.origin, slot, float(gain / symbols("M")), squared=True)
        if "t" in numbers:
            draft.add_rule(Rule(numbers["t"], in_rows(slope_along_t(form), batch, unknowns), sign=True))
        most, shared = _dearest(prices), np.full(len(batch), self.shared)
        overrun = self._overrun(batch, grid, lengths["z1"])
        draft.add_needs(Needs(slot, batch.ids, shared, -most, most, grid.step, grid.on_grid, overrun))
        self.record(draft, batch, {"step": grid.step}, numbers=numbers, slots={"M": slot})
        return lowered(draft, batch, form, unknowns, grid.moved)


def _prices(form: Form, constants: Mapping[str, Array]) -> dict[str, Array]:
    """A row for each choice of t."""
    return {
        z: np.array([evaluate(each, constants) for each in by_t]) for z, by_t in excess_prices(form).items()
    }


def _dearest(prices: Mapping[str, Array]) -> Array:
    return np.asarray(np.abs(np.concatenate(list(prices.values()))).max(axis=0))


class Wolfe(_Penalised):
    """The paper's form, which keeps t."""

    name, passes = "wolfe", (*DUAL, penalty)

    def applies(self, draft: Draft, batch: Bends) -> Array:
        for origin in sorted(set(batch.origin[batch.wolfe & ~batch.is_convex].tolist()))[:3]:
            warn(
                f'method="wolfe" is unsound for {draft.program.problem.title(origin)!r}, which is '
                "not simply added to H as a convex term: it takes the cheapest sound form instead"
            )
        return np.asarray(batch.is_convex & batch.wolfe)


class Midpoint(_Penalised):
    name, passes = "midpoint", (*DUAL, penalty, drop_t)

    def applies(self, draft: Draft, batch: Bends) -> Array:
        return np.asarray(batch.is_convex & ~batch.wolfe)


class Value(_Penalised):
    """For a kink inside a square, a product, a condition or another atom."""

    name, shared = "value", True
    passes: tuple[Pass, ...] = (*DUAL, penalty, take_value)

    def applies(self, draft: Draft, batch: Bends) -> Array | bool:
        return np.asarray(~batch.is_convex & ~batch.is_concave)

    def _grid(self, draft: Draft, kinks: Bends) -> _Grid:
        """A value that other terms use must be exact, and only a grid gives its residual a least size."""
        grid = super()._grid(draft, kinks)
        return grid if grid.on_grid.all() else _rounded(draft, kinks, grid, kinks.bounds.magnitude)


class Pinned(Value):
    """A value, with z1·z2 = 0 added where something could gain by overstating it."""

    name, passes = "pinned", (*Value.passes, complementarity)

    def applies(self, draft: Draft, batch: Bends) -> bool:
        return False  # that depends on the atoms above it

    def finish(self, draft: Draft) -> None:
        program, count = draft.program, len(draft.program.problem.conditions)
        if not program.needs.shared.any():
            return
        form, any_weight = self.forms(Polyline())[-1], Interval(np.zeros(count), np.ones(count))
        soft = soft_slopes(program.problem, program.relaxed, any_weight)
        slopes, applications = soft.hull(hard_slopes(program.problem, program.relaxed)), []
        for each in program.applications:
            pays = ((slopes[each.atom] * each.sign).lower < 0) & (each.lowering == Value.name)
            applications.append(each.take(~pays))
            if len(kinks := each.take(pays)):
                slot = draft.add_slots(Purpose.COMPLEMENT, kinks.origin, kinks.element)
                sides = {name: Rows.of(ids) for name, ids in kinks.numbers.items()}
                overlap = instantiate(form.complement / symbols("C"), {}, sides, len(kinks))
                draft.add_block(draft.symbols.simplify(overlap), kinks.origin, slot)
                rate = Interval.spanning(
                    0 * kinks.sign, kinks.sign * evaluate(overlap_price(form), kinks.constants)
                )
                needs = program.needs.take(np.searchsorted(program.needs.slot, kinks.slots["M"]))
                draft.add_needs(replace(needs, slot=slot, lower=rate.lower, upper=rate.upper))
                applications.append(replace(kinks, lowering=self.name, slots=kinks.slots | {"C": slot}))
        draft.update(applications=tuple(filter(len, applications)))


def _rounded(draft: Draft, kinks: Bends, grid: _Grid, reach: Array) -> _Grid:
    """With the coefficients of the arguments that are off the grid rounded to one that spans ``reach``."""
    symbols, index, count = draft.symbols, np.flatnonzero(~grid.on_grid), len(kinks)
    rows, cap = symbols.to_index(kinks.m.take(index)), kinks.most_steps[index]
    fine = np.minimum(fine_step(rows, symbols.index_box, base.ACCURACY), reach[index] * base.ACCURACY)
    fine = np.maximum(fine, reach[index] / np.where(np.isfinite(cap), cap, MAX_STEPS))
    rounded = round_to(rows, fine, symbols.relaxed_index_box)
    shift = np.rint((rounded.error.lower + rounded.error.upper) / 2 / fine)
    whole, step, moved = rounded.whole + shift, grid.step.copy(), np.zeros(count)
    step[index], moved[index] = fine, (rounded.error + -shift * fine).magnitude
    # Under a cap the slacks stop at the true range, so what rounding adds to it has to be rounded away.
    overflow = steps_to_cover((reach + moved)[index], fine) > cap
    if overflow.any() and (overflow := overflow & (whole.bounds(symbols.index_box).magnitude > cap)).any():
        return _rounded(draft, kinks, grid, reach * np.where(any_by(index[overflow], count), 1.25, 1.0))
    if rows.touching(symbols.is_open).any():
        draft.update(provisional=True)
    m = kinks.m.only(grid.on_grid[kinks.m.row]) + symbols.from_index(whole * fine).into(index, count)
    return _Grid(m, step, np.ones(count, dtype=bool), moved)
