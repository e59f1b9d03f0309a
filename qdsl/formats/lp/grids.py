"""Grids for a file's continuous columns, each tried against an incumbent of the file itself."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.formats.lp.incumbent import Incumbent, holding_whole, minimise
from qdsl.formats.lp.model import LinearModel
from qdsl.formats.lp.substitution import Substitution, exact_rows, meant, substitute, unchanged
from qdsl.ir.arrays import Array
from qdsl.ir.grids import NEARLY
from qdsl.ir.rows import ROUNDING
from qdsl.tables import counted

_GOAL = 1e-3  # of the objective: what a grid may lose before a finer one is tried
_COSTLY = 1e-2  # and what it may lose without a warning
_NOTHING = 1e-9
_LEAST_STEPS = 25, 250, 2500, 25_000
_MAX_NATURAL = 2**16
_INSIDE = 1e-7  # of a range


class Plan(NamedTuple):
    """``objective`` is that of a feasible point on these grids, or +∞ if none is known."""

    substitution: Substitution
    lower: Array
    upper: Array
    steps: Array
    objective: float = np.inf


@dataclass(frozen=True, eq=False)
class GridSearch:
    """``model`` has the file's bounds, and ``box`` those that were inferred.

    ``steps`` has the user's counts, or 0. The columns that they ``named`` are never substituted.
    """

    model: LinearModel
    box: LinearModel
    steps: Array
    named: Array
    incumbent: Incumbent

    def best(self) -> Plan:
        """The first that loses next to nothing, or else the one that loses least."""
        if self.incumbent.bound == np.inf:  # the rows stay as written, for `conflict` to name
            return self._plan(unchanged(self.model), level=0)
        if (x := self.incumbent.x) is None:
            return self._plan(self._by_rows, level=1)
        tried = []
        for plan in self._plans(x):
            tried.append(plan._replace(objective=self._attained(plan, x)))
            if tried[-1].objective <= self.incumbent.objective + _GOAL * self.scale:
                return tried[-1]
        least = min(plan.objective for plan in tried)
        if least == np.inf:
            return self._plan(self._by_rows, level=1)
        return next(plan for plan in tried if plan.objective <= least + _GOAL * self.scale / 10)

    def is_costly(self, plan: Plan) -> bool:
        return plan.objective > self.incumbent.objective + _COSTLY * (self.scale or 1.0)

    def describe(self, plan: Plan) -> str:
        """What the grids may cost, on the evidence of a point on them and of the file's own bound."""
        defined, bound = int(plan.substitution.defined.sum()), self.incumbent.bound
        kept = counted(int(self.model.is_continuous.sum()) - defined, "continuous column")
        text = f"grids of up to {counted(int(plan.steps.max()), 'step')} hold {kept}"
        text += f", and equalities define {defined:,} more" * bool(defined)
        if bound == np.inf:
            return f"{text}. No point meets all the file's rows"
        if plan.objective == np.inf:
            return f"{text}. No feasible point is known on them, so they may cost any amount"
        text += f". A point on them has the objective {plan.objective:.8g}"
        if bound == -np.inf:
            return f"{text}; what they cost is not known"
        cost = plan.objective - bound
        verdict = f"at most {cost:.3g}" if cost > _NOTHING * self.scale else "nothing"
        return f"{text}, and none of the file's is below {bound:.8g}, so they cost {verdict}"

    @property
    def scale(self) -> float:
        """The size of the objective, which its terms give where they cancel."""
        x = 0 * self.model.cost if self.incumbent.x is None else np.abs(self.incumbent.x)
        terms = np.abs(self.model.cost) @ x + x @ (abs(self.model.hessian) @ x)
        return max(abs(self.incumbent.objective), _GOAL * float(terms))

    def _plans(self, x: Array) -> Iterator[Plan]:
        model, has_own = self.model, (self.model.is_continuous & (self.steps == 0)).any()
        # The minimum of a curve lies at no vertex, so the rows' own step is too coarse for it.
        levels = range(int(model.hessian.nnz > 0), len(_LEAST_STEPS)) if has_own else range(1)
        substitutes = self._by_rows.defined.any()
        if substitutes and not has_own:
            yield self._plan(unchanged(model), 0)
        yield from (self._plan(self._by_rows, level) for level in levels if level < 2 or not substitutes)
        if substitutes:
            # A defined column may be unable to reach its bounds exactly, so take those that need not.
            is_inside = np.minimum(x - model.lower, model.upper - x) > _INSIDE * np.minimum(
                self._room, np.abs(x).max()
            )
            guided = substitute(model, self._allowed, self._room, 2 * np.isinf(self._room) + is_inside)
            yield from (self._plan(guided, level) for level in levels)

    @cached_property
    def _room(self) -> Array:
        return np.asarray(self.box.upper - self.box.lower)

    @cached_property
    def _allowed(self) -> Array:
        return np.asarray(self.model.is_continuous & ~self.named)

    @cached_property
    def _by_rows(self) -> Substitution:
        return substitute(self.model, self._allowed, self._room, np.isinf(self._room))

    @cached_property
    def _units(self) -> dict[int, Fraction]:
        return natural_steps(self.model, self._room)

    def _plan(self, substitution: Substitution, level: int) -> Plan:
        model, lower, upper = self.model, self.box.lower.copy(), self.box.upper.copy()
        steps = np.where(model.is_continuous & (lower < upper) & ~substitution.defined, self.steps, 0)
        own = model.is_continuous & (self.steps == 0) & ~substitution.defined & np.isfinite(self._room)
        for j in np.flatnonzero(own).tolist():
            least, most = float(lower[j]), float(upper[j])
            if j not in self._units and most - least <= 1e-12 * max(-least, most):
                lower[j] = upper[j] = float(f"{(least + most) / 2:.12g}")
                continue
            step = self._step(j, most - least, level)
            # Outwards, since the rows still hold it, but never past a bound of the file's.
            first, last = math.floor(least / step + NEARLY), math.ceil(most / step - NEARLY)
            first += np.isfinite(model.lower[j]) and first * step < meant(float(model.lower[j]))
            last -= np.isfinite(model.upper[j]) and last * step > meant(float(model.upper[j]))
            lower[j], upper[j], steps[j] = int(first) * step, int(last) * step, last - first
        return Plan(substitution, lower, upper, steps)

    def _step(self, column: int, width: float, level: int) -> Fraction:
        """The natural step, or 1, times a power of ten."""
        unit = self._units.get(column, Fraction(1))
        if column in self._units and not level:
            return unit
        width = width if column not in self._units or width > NEARLY * unit else float(unit)
        power = math.floor(math.log10(width / unit / _LEAST_STEPS[level]) + NEARLY)
        return unit * Fraction(10) ** (min(power, 0) if column in self._units else power)

    def _attained(self, plan: Plan, x: Array) -> float:
        """The least objective found on these grids, with the whole columns as in ``x``."""
        model, defined = plan.substitution.model, plan.substitution.defined
        held = holding_whole(replace(model, lower=plan.lower, upper=plan.upper), x)
        if not np.isfinite(held.upper - held.lower)[~defined].all():
            return np.inf
        start, top = np.where(defined, 0.0, held.lower), plan.steps.astype(float)
        step = np.where(top > 0, held.upper - start, 0.0) / np.maximum(top, 1)
        bottom, near = 0 * top, (x - start) / np.where(top > 0, step, 1.0)
        if model.hessian.nnz:  # its tangent stands in for it, close by
            bottom, top = np.clip(np.floor(near) - 1, 0, top), np.clip(np.ceil(near) + 1, 0, top)
        indexed = replace(
            model.shifted(-start),
            matrix=sparse.csr_array(model.matrix @ sparse.diags_array(step)),
            lower=bottom,
            upper=top,
            whole=np.ones_like(defined),
        )
        index, _ = minimise(indexed, model.gradient(x) * step, mip_feasibility_tolerance=1e-9)
        found = [np.inf]
        for each in [np.clip(near, bottom, top), *([] if index is None else [index])]:
            point = start + step * np.rint(each)
            total, noise = model.matrix @ point, ROUNDING * (abs(model.matrix) @ np.abs(point))
            if ((model.row_lower <= total + noise) & (total - noise <= model.row_upper)).all():
                found.append(model.objective(point))
        return min(found)


def natural_steps(model: LinearModel, room: Array) -> dict[int, Fraction]:
    """Steps that make each term of a row a multiple of one unit, as its limits and the columns' bounds are.

    Linked columns have them if scaling turns all their coefficients into ±1, and if they are few enough.
    Where the columns then form a network, as flows, stocks and shares do, they hold every vertex.
    """
    rows, is_continuous = exact_rows(model), model.is_continuous
    users = defaultdict(list)
    for i, (terms, _) in enumerate(rows):
        for j in terms:
            users[j].append(i)
    steps: dict[int, Fraction] = {}
    seen: set[int] = set()
    for root in np.flatnonzero(is_continuous).tolist():
        if root in seen:
            continue
        scales, linked, agrees = {root: Fraction(1)}, [root], True
        visited, constants = set[int](), set[Fraction]()
        for j in linked:  # which grows
            ends = (float(end) for end in (model.lower[j], model.upper[j]) if np.isfinite(end))
            constants.update(meant(end) / scales[j] for end in ends)
            for i in (i for i in users[j] if i not in visited):
                visited.add(i)
                terms, limits = rows[i]
                unit = abs(terms[j]) * scales[j] if agrees else Fraction(1)
                constants.update(limit / unit for limit in limits if limit is not None)
                for k, coefficient in terms.items():
                    if not is_continuous[k]:
                        constants.add(coefficient / unit)
                        continue
                    linked += [k] * (k not in scales)
                    agrees &= scales.setdefault(k, unit / abs(coefficient)) == unit / abs(coefficient)
        seen.update(linked)
        if agrees and any(constants):
            common = Fraction(
                math.gcd(*(c.numerator for c in constants)), math.lcm(*(c.denominator for c in constants))
            )
            if all(np.isinf(room[j]) or float(room[j]) <= _MAX_NATURAL * common * scales[j] for j in linked):
                steps |= {j: common * scales[j] for j in linked}
    return steps
