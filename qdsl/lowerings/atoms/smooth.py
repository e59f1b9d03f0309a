"""Curves whose form is one square and a linear part. It needs no penalty, but must be added to H."""

from __future__ import annotations

from functools import cache
from typing import Any, ClassVar

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.curves import Curve, HuberCurve, QLossCurve
from qdsl.ir.grids import NEARLY, steps_to_cover
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Draft, Rule
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered, add_squares, slack_step
from qdsl.lowerings.base import width
from qdsl.lowerings.wolfe.form import Form, evaluate, instantiate, require, root, symbols
from qdsl.lowerings.wolfe.penalty import cap
from qdsl.lowerings.wolfe.wolfe_dual import DUAL, solve_for_t

Columns = dict[str, Array]


class _Smooth(AtomLowering):
    """Each curve has one parameter, p."""

    probe: ClassVar[float]  # a p at which the form is tried against the curve

    def knots(self, p: Array) -> list[Array]:
        """The points from which the slacks count, which a grid must include for the form to be exact."""
        raise NotImplementedError

    def reach(self, m: Interval, p: Array) -> Array:
        """The length of the longest slack."""
        raise NotImplementedError

    def lengths(self, m: Interval, step: Array, p: Array) -> tuple[Columns, Columns]:
        """The steps of each auxiliary, and the values of the form's other symbols."""
        raise NotImplementedError

    def switches(self) -> dict[str, Any]:
        """The auxiliaries that are bits, each with what is positive where it is set."""
        return {}

    def _grid(self, draft: Draft, bends: Bends) -> tuple[Array, Array]:
        p = bends.parameters[:, 0]
        (first, *others), reach = self.knots(p), self.reach(bends.bounds, p)
        step, on_grid = slack_step(draft, (bends.m - first).merged(), reach, bends.most_steps)
        for apart in ((knot - first) / step for knot in others):
            on_grid &= np.abs(apart - np.rint(apart)) <= NEARLY
        while True:
            longest = np.max(list(self.lengths(bends.bounds, step, p)[0].values()), axis=0)
            if not (too_long := longest > bends.most_steps).any():
                return step, on_grid | (reach <= 0)
            step, on_grid = np.where(too_long, 1.25 * step, step), on_grid & ~too_long

    def bits(self, draft: Draft, batch: Bends) -> Array:
        lengths, _ = self.lengths(batch.bounds, self._grid(draft, batch)[0], batch.parameters[:, 0])
        return np.asarray(sum(width(steps, self._code(batch, name)) for name, steps in lengths.items()))

    def _code(self, bends: Bends, name: str) -> Any:
        return Code.BINARY if name in self.switches() else bends.encoding

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        form, count, (step, exact) = self.forms(batch.curve)[-1], len(batch), self._grid(draft, batch)
        lengths, constants = self.lengths(batch.bounds, step, batch.parameters[:, 0])
        (best, curvature), numbers, unknowns = _claims(self, batch.curve, form), {}, {"m": batch.m}
        for name, steps in lengths.items():
            is_switch = name in self.switches()
            upper = steps * (1.0 if is_switch else step)
            numbers[name] = ids = draft.add_numbers(
                name, batch.origin, batch.element, upper, steps, code=self._code(batch, name)
            )
            draft.add_rule(Rule(ids, instantiate(best[name], constants, unknowns, count), sign=is_switch))
            unknowns[name] = Rows.of(ids)
        for gain, base in form.squares:
            bases = draft.symbols.simplify(instantiate(base, constants, unknowns, count))
            add_squares(draft, batch, bases, float(gain))
        self.record(draft, batch, constants, numbers=numbers)
        values = instantiate(form.value, constants, unknowns, count)
        # Off the grid, a slack is at most half a step from its best value.
        rounding = np.where(exact, 0.0, curvature * step**2 / 4)
        return Lowered(values, batch.curve.bounds([batch.relaxed], batch.parameters), rounding)


@cache
def _claims(lowering: _Smooth, curve: Curve, form: Form) -> tuple[dict[str, Any], float]:
    """Each auxiliary's best value, from m and those before it; and the form's curvature along a slack."""
    m, p, best = np.arange(-8.0, 9.0), np.array([lowering.probe]), lowering.switches()
    lengths, constants = lowering.lengths(Interval(m[:1], m[-1:]), np.ones(1), p)
    point, slacks = constants | {"m": m}, [symbols(name) for name in lengths if name not in best]
    for at, z in enumerate(slacks):
        best[z.name] = root(form.expr.diff(z), z).subs(dict.fromkeys(slacks[at + 1 :], 0))
    for name, steps in lengths.items():
        point[name] = np.clip(evaluate(best[name], point), 0, steps)
    grid = np.ix_(m, *(np.arange(steps[0] + 1) for steps in lengths.values()))
    energies = evaluate(form.expr, constants | dict(zip(["m", *lengths], grid, strict=True)))
    true = curve.value([m[None]], p[None])[0]
    require(
        form,
        (energies.reshape(len(m), -1).min(axis=1) == true).all(),
        "does not have the curve as its minimum",
    )
    require(form, (evaluate(form.expr, point) == true).all(), "is not least at its slacks' best values")
    return best, max(float(form.expr.diff(z, 2)) / 2 for z in slacks)


class HuberDual(_Smooth):
    """min over z of (m − z)²/2 + δ|z|, with z = z2 − z1."""

    name, curves, passes, probe = "smooth", HuberCurve, (*DUAL, solve_for_t), 3.0

    def knots(self, p: Array) -> list[Array]:
        return [-p, p]

    def reach(self, m: Interval, p: Array) -> Array:
        return np.asarray(m.magnitude - p)

    def lengths(self, m: Interval, step: Array, p: Array) -> tuple[Columns, Columns]:
        below, above = steps_to_cover(-m.lower - p, step), steps_to_cover(m.upper - p, step)
        return {"z1": below, "z2": above}, {"lo": -p, "hi": p}


class CappedSquare(_Smooth):
    """min over t of (m − t)² + (1 − q)²·[t < 1], with t = 1 + z − R·b, so that the bit b pays for t < 1."""

    name, curves, passes, probe = "capped", QLossCurve, (cap,), -3.0

    def knots(self, p: Array) -> list[Array]:
        return [np.ones_like(p)]

    def reach(self, m: Interval, p: Array) -> Array:
        return np.asarray(np.maximum(m.upper - 1, np.where(m.lower < p, 1 - m.lower, 0.0)))

    def lengths(self, m: Interval, step: Array, p: Array) -> tuple[Columns, Columns]:
        capped = m.lower < p
        drop = steps_to_cover(1 - m.lower, step) * step * capped
        slide = steps_to_cover(np.maximum(m.upper - 1, drop + p - 1), step)
        return {"b": capped.astype(np.int64), "z": slide}, {"q": p, "R": drop}

    def switches(self) -> dict[str, Any]:
        return {"b": symbols("q") - symbols("m")}
