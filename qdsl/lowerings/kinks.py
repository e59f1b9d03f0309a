"""Lowering piecewise-linear atoms, one kink at a time, each by the cheapest route that is sound for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qdsl.analysis.exposure import Exposure
from qdsl.errors import warn
from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.curves import Polyline
from qdsl.ir.grids import MAX_STEPS, NEARLY, fine_step, round_to, steps_to_cover, unit
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Node, Uses
from qdsl.ir.program import Application, Draft, Purpose, Rule
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Code, Role, Table
from qdsl.ir.tolerance import finest_terms
from qdsl.lowerings.bits import weighted_bits
from qdsl.lowerings.wolfe.form import instantiate
from qdsl.lowerings.wolfe.routes import derive

OFF_GRID_STEPS = 255
ACCURACY = 2.0**-10  # of an argument's range, where its coefficients must be rounded


@dataclass(frozen=True, eq=False)
class Kinks(Table):
    """``sign · max(lo·m, hi·m)``, where m is the argument less the breakpoint v, within ``lower…upper``."""

    parent: Array  # the position in the node
    suffix: Array  # tells apart the slacks of one atom's kinks
    m: Rows
    v: Array
    lo: Array
    hi: Array
    sign: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class Lowering:
    """A node's values, their range over all bit patterns, and how far they are from the true ones at best."""

    values: Rows
    wide: Interval
    rounding: Array


def slack_step(draft: Draft, m: Rows, reach: Array, bits: Array) -> tuple[Array, Array]:
    """The step for slacks that must cover ``reach``, and whether every value of m is a multiple of it."""
    symbols = draft.symbols
    step = unit(symbols.to_index(m), symbols.index_box)
    with np.errstate(invalid="ignore", divide="ignore"):
        on_grid = (step > 0) & (reach / step - NEARLY <= np.where(bits > 0, 2.0**bits - 1, MAX_STEPS))
    coarse = np.where(reach > 0, reach, 1.0) / np.minimum(
        np.where(bits > 0, 2.0**bits - 1, OFF_GRID_STEPS), MAX_STEPS
    )
    return np.where(on_grid, step, coarse), on_grid


def lower_polyline(draft: Draft, node: Node, exposure: Exposure) -> Lowering:
    return _PolylineLowering(draft, node, exposure).run()


class _PolylineLowering:
    def __init__(self, draft: Draft, node: Node, exposure: Exposure) -> None:
        self.draft, self.node, self.exposure, self.count = draft, node, exposure, len(node.uses)

    def run(self) -> Lowering:
        program, curve = self.draft.program, self.node.curve
        assert isinstance(curve, Polyline)
        base, written = curve.operands(self.node.args)
        written = program.symbols.simplify(written)
        height, breaks, slopes = curve.outline(self.node.uses.parameters)
        m, honest = program.lowered(written), written.bounds(program.ranges)

        # The first kink has the function's own slopes, and each later one adds its bend.
        left = np.hstack([slopes[:, :1], np.zeros_like(breaks[:, 1:])])
        right = np.hstack([slopes[:, 1:2], np.diff(slopes)[:, 1:]])
        finest = finest_terms(program.problem, written)
        noise = np.minimum(8 * ROUNDING * written.mass(program.ranges.magnitude), NEARLY * finest)[:, None]
        above, below = honest.lower[:, None] >= breaks - noise, honest.upper[:, None] <= breaks + noise
        bent = ~above & ~below & (left != right)
        straight = np.where(bent, 0.0, np.where(above, right, left))
        slope, intercept = straight.sum(axis=1), height - (straight * breaks).sum(axis=1)

        parent, order = np.nonzero(bent)
        sign, v = np.sign(right - left)[bent], breaks[bent]
        suffix = np.char.add("_", order.astype(str)) if breaks.shape[1] > 1 else np.full(len(v), "")
        lo, hi, shifted = sign * left[bent], sign * right[bent], honest[parent] + -v
        kinks = Kinks(
            parent, suffix, (m.take(parent) - v).merged(), v, lo, hi, sign, shifted.lower, shifted.upper
        )

        values = program.lowered(base) + m * slope + intercept
        wide_m = written.bounds(program.relaxed)
        wide = base.bounds(program.relaxed) + wide_m * slope + intercept
        rounding = np.full(self.count, curve.error)
        for route, chosen in self._routes(kinks):
            value, error = self._apply(route, chosen)
            true = Interval(chosen.lo, chosen.hi) * (wide_m[chosen.parent] + -chosen.v).widened(error)
            values += (value * chosen.sign).into(chosen.parent, self.count)
            reach = true.hull(value.bounds(self.draft.program.relaxed)) * chosen.sign
            wide += reach.summed(chosen.parent, self.count)
            rounding += sum_by(chosen.parent, error * np.maximum(-chosen.lo, chosen.hi), self.count)
        return Lowering(self.draft.symbols.simplify(values), wide, rounding)

    def _routes(self, kinks: Kinks) -> list[tuple[str, Kinks]]:
        uses = self.node.uses.take(kinks.parent)
        factor = self.exposure.bounds[uses.ids] * kinks.sign
        convex = self.exposure.direct[uses.ids] & (factor.lower >= 0)
        concave = self.exposure.exposed[uses.ids] & (factor.upper <= 0) & ~convex
        for origin in np.unique(uses.origin[uses.wolfe & ~convex])[:3]:
            warn(
                f'method="wolfe" is unsound for {self.draft.program.origins[origin].label!r}, which is '
                "not simply added to H as a convex term: it takes the cheapest sound form instead"
            )
        split = self._split_variables(kinks, convex & ~uses.wolfe & (uses.bits == 0) & np.isnan(uses.weight))
        masks = {
            "wolfe": convex & uses.wolfe,
            "split": split,
            "midpoint": convex & ~uses.wolfe & ~split,
            "legendre": concave,
            "value": ~convex & ~concave,
        }
        return [(route, kinks.take(mask)) for route, mask in masks.items() if mask.any()]

    def _split_variables(self, kinks: Kinks, allowed: Array) -> Array:
        """Re-encode lone variables around a kink on their grid, and say which kinks that serves."""
        symbols = self.draft.symbols
        terms = kinks.m.only(~kinks.m.is_constant)
        terms = terms.only((allowed & (terms.lengths == 1))[terms.row] & ~terms.ids[1:].any(axis=0))
        terms = terms.only((symbols.role == Role.VARIABLE)[terms.ids[0]] & (symbols.steps[terms.ids[0]] > 1))
        ids = terms.ids[0]
        # In the declared coordinates, since a variable's bits must be the same in every release.
        declared = self.draft.program.problem.catalog.symbols() if len(ids) else symbols
        kink = declared.lower[ids] - symbols.lower[ids] - kinks.m.constants()[terms.row] / terms.coef
        exact = (kink - declared.lower[ids]) / (declared.box.width[ids] / symbols.steps[ids])
        point = np.rint(exact).astype(np.int64)
        fits = (
            (np.abs(exact - point) <= 1e-14 * symbols.steps[ids]) & (point > 0) & (point < symbols.steps[ids])
        )
        free = fits & (symbols.code[ids] == Code.BINARY)
        code, parameter = symbols.code.copy(), symbols.parameter.copy()
        code[ids[free]], parameter[ids[free]] = Code.SPLIT, point[free]
        self.draft.update(symbols=replace(symbols, code=code, parameter=parameter))
        return any_by(terms.row[fits & (code[ids] == Code.SPLIT) & (parameter[ids] == point)], len(kinks))

    def _apply(self, route: str, kinks: Kinks) -> tuple[Rows, Array]:
        """The kinks' values by one route, and how far their arguments were rounded for it."""
        draft, uses, count = self.draft, self.node.uses.take(kinks.parent), len(kinks)
        constants = {"lo": kinks.lo, "hi": kinks.hi, "v": kinks.v}
        record = Application(
            route, self.node.curve, uses.ids, uses.origin, uses.element, kinks.sign, constants
        )
        m, error = kinks.m, np.zeros(count)
        if route in ("wolfe", "legendre"):
            self._add_number(record, kinks, "t", kinks.hi, 1, kinks.lo)
        if route == "legendre":
            draft.add_rule(Rule(record.numbers["t"], m, sign=True))
        elif route != "split":
            record, m, error = self._add_slacks(record, kinks, uses)
        own = {name: Rows.of(ids) for name, ids in record.numbers.items()}
        unknowns = (self._sides(kinks, record) if route == "split" else own) | {"m": m}

        # The breakpoint is already inside m.
        form, numbers = derive(route, self.node.curve)[-1], constants | {"v": np.zeros(count)}
        for _, base in form.squares:
            residual = draft.symbols.simplify(instantiate(base, numbers, unknowns, count))
            draft.add_block(residual, uses.origin, record.slots["M"], squared=True)
            if route == "wolfe":
                draft.add_rule(Rule(record.numbers["t"], residual, sign=True))
        draft.update(applications=(*draft.program.applications, record))
        return instantiate(form.value, numbers, unknowns, count), error

    def _add_number(
        self, record: Application, kinks: Kinks, name: str, upper: Array, steps: Any, lower: Any = 0.0
    ) -> Array:
        names = np.char.add(name, kinks.suffix)
        ids = self.draft.add_numbers(names, record.origin, record.element, upper, steps, lower)
        record.numbers[name] = ids
        return ids

    def _add_slacks(self, record: Application, kinks: Kinks, uses: Uses) -> tuple[Application, Rows, Array]:
        """Add z1, z2 and M. Returns the record with their grid, m as they follow it, and its rounding."""
        draft, route, m, error = self.draft, record.route, kinks.m, np.zeros(len(kinks))
        step, on_grid = slack_step(draft, m, np.maximum(-kinks.lower, kinks.upper), uses.bits)
        if route == "value" and not on_grid.all():
            m, step, error = _onto_grid(draft, kinks, step, ~on_grid, uses.bits)
            on_grid = np.ones(len(kinks), dtype=bool)
        factor = None if route == "value" else self.exposure.cofactor.take(uses.ids) * kinks.sign
        slot = draft.add_slots(Purpose.RESIDUAL, uses.origin, uses.element, factor, uses.weight)

        width, most = kinks.hi - kinks.lo, np.where(uses.bits > 0, 2**uses.bits - 1, 2**52)
        prices = {"wolfe": (width, 0 * width), "midpoint": (width / 2, width / 2), "value": (None, None)}
        pull, push = prices[route]
        for name, side, reach in (("z1", -m, -kinks.lower), ("z2", m, kinks.upper)):
            steps = np.minimum(steps_to_cover(reach + error, step), most)
            ids = self._add_number(record, kinks, name, steps * step, steps)
            draft.add_rule(Rule(ids, side, pull=pull, push=push, slot=slot))
        return replace(record, slots={"M": slot}, step=step, on_grid=on_grid), m, error

    def _sides(self, kinks: Kinks, record: Application) -> dict[str, Rows]:
        """z1 and z2, from the bits below and above the kink of each split variable."""
        terms = kinks.m.only(~kinks.m.is_constant)
        order = np.argsort(terms.row)
        ids = record.numbers["m"] = terms.ids[0][order]
        scale = record.constants["scale"] = terms.coef[order]
        shift = weighted_bits(self.draft, ids)[0] * (scale * self.draft.symbols.step[ids])
        return {"z1": -shift.only(shift.coef < 0), "z2": shift.only(shift.coef > 0)}


def _onto_grid(draft: Draft, kinks: Kinks, step: Array, off: Array, bits: Array) -> tuple[Rows, Array, Array]:
    """The arguments with the coefficients of those ``off`` the grid rounded; the steps; the errors.

    A value that other terms use must be pinned exactly, and only a grid gives its residual a least size.
    """
    symbols, index = draft.symbols, np.flatnonzero(off)
    rows, box = symbols.to_index(kinks.m.take(index)), symbols.relaxed_index_box
    reach, cap = np.maximum(-kinks.lower, kinks.upper)[index], bits[index]
    fine = np.minimum(fine_step(rows, symbols.index_box, ACCURACY), reach * ACCURACY)
    fine = np.maximum(fine, reach / np.where(cap > 0, 2.0**cap - 1, MAX_STEPS))
    rounded = round_to(rows, fine, box)
    shift = np.rint((rounded.error.lower + rounded.error.upper) / 2 / fine)
    step, error = step.copy(), np.zeros(len(kinks))
    step[index], error[index] = fine, (rounded.error + -shift * fine).magnitude
    # Under a cap the slacks stop at the true range, so what rounding adds to it has to be rounded away.
    overflow = (cap > 0) & (steps_to_cover(reach + error[index], fine) > 2**cap - 1)
    if overflow.any():
        span = (rounded.whole + shift).bounds(symbols.index_box).magnitude
        overflow &= span > 2**cap - 1
    if overflow.any():
        grown = np.ones(len(kinks))
        grown[index[overflow]] = 1.25
        wider = replace(kinks, lower=kinks.lower * grown, upper=kinks.upper * grown)
        return _onto_grid(draft, wider, step, off, bits)
    m = kinks.m.only(~off[kinks.m.row]) + symbols.from_index((rounded.whole + shift) * fine).into(
        index, len(kinks)
    )
    if rows.touching(symbols.is_open).any():
        draft.update(provisional=True)
    return m, step, error
