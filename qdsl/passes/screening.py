"""Dropping the conditions that always hold, and refusing those that never can."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, max_by, subscript
from qdsl.ir.curves import Tabulated
from qdsl.ir.grids import NEARLY, spacing
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.tolerance import finest_terms

_SCALES = 1e-140, 1e140  # between these, a square leaves float64 room for a weight


def screen(problem: Problem, blurred: Array | bool = False) -> Problem:
    """``blurred`` marks the conditions whose tolerance may hide a term."""
    _check_scales(problem)
    conditions = problem.conditions
    if not len(conditions):
        return problem
    bounds, tolerance = conditions.rows.bounds(problem.ranges), conditions.tolerance[:, None]
    values = np.stack([bounds.lower, np.clip(0.0, bounds.lower, bounds.upper), bounds.upper], 1)
    fails = conditions.fail(values, tolerance)
    settled = ~conditions.rows.touching(_provisional(problem))
    for row in np.flatnonzero(fails.all(axis=1) & settled)[:1]:
        raise impossible(problem, row, bounds.lower[row], bounds.upper[row])
    # A written-out penalty is a term of H even where it is too small to count as broken.
    always = settled & ~fails.any(axis=1) & ((conditions.sense != Sense.PENALTY) | (bounds.magnitude == 0))
    if (close := always & (np.abs(values) <= tolerance).any(axis=1) & (conditions.tolerance > 0)).any():
        # Only the grid can show that a tolerance of any size hides nothing, so lowering decides.
        finest = finest_terms(
            problem, conditions.rows.only(~conditions.rows.is_constant), conditions.tolerance
        )
        always &= ~(close & np.isfinite(finest) & (blurred | (conditions.tolerance > finest / 1000)))
    if not always.any():
        return problem
    rows = conditions.rows.only(~always[conditions.rows.row])
    sense = np.where(always, Sense.EQUAL, conditions.sense)
    return replace(problem, conditions=replace(conditions, rows=rows, sense=sense)).simplified()


def _check_scales(problem: Problem) -> None:
    """Conditions and the arguments of atoms are squared."""
    parts = [(problem.conditions.rows, problem.conditions.origin)]
    parts += [(arg, node.uses.origin) for node in problem.nodes for arg in node.args]
    for rows, origin in parts:
        sizes = max_by(rows.row, rows.sizes(problem.strides) * ~rows.is_constant, rows.count)
        for row in np.flatnonzero((sizes > _SCALES[1]) | ((sizes > 0) & (sizes < _SCALES[0])))[:1]:
            raise QdslError(
                f"{problem.origins[origin[row]].label!r} has terms on the scale of {sizes[row]:.0e}, whose "
                "squares float64 cannot hold: rescale the data"
            )


def _provisional(problem: Problem) -> Array:
    """The atoms whose range comes from a table that was made for a placeholder's whole values only."""
    tabulated = np.zeros(len(problem.symbols), dtype=bool)
    for node in problem.nodes:
        tabulated[node.uses.ids] = isinstance(node.curve, Tabulated)
    return problem.above(tabulated & problem.above(problem.symbols.is_open))


def condition_name(problem: Problem, row: int) -> str:
    origin = problem.origins[int(problem.conditions.origin[row])]
    return origin.label + subscript(int(problem.conditions.element[row]), origin.shape)


def impossible(problem: Problem, row: int, lower: float, upper: float) -> QdslError:
    """``lower…upper`` is the range of the row, which the message splits as the user wrote it."""
    relation = (problem.origins[problem.conditions.origin[row]].detail or {})["relation"]
    sign, constant = -1 if relation[0] == ">" else 1, problem.conditions.rows.constants()[row]
    least, most = sorted(sign * (end - constant) + 0.0 for end in (lower, upper))
    return QdslError(
        f"the constraint {condition_name(problem, row)!r} can never hold: its terms range over "
        f"{least:g}…{most:g}, and must be {relation} {-sign * constant + 0.0:g}"
    )


def off_the_grid(problem: Problem, row: int, step: float) -> QdslError:
    """For an equality whose target lies between the values that its terms can take."""
    message = (
        f"no grid point satisfies the constraint {condition_name(problem, row)!r}: its terms move in "
        f"steps of {step:.6g}, and none lands on the target"
    )
    rows, catalog, symbols = problem.conditions.rows.take(np.array([row])), problem.catalog, problem.symbols
    ids = np.flatnonzero(problem.beneath(rows) & symbols.is_number)
    owners = [catalog.declarations[position] for position in catalog.owner(ids)]
    reals = ids[[owner.kind == "Real" for owner in owners]] if len(ids) else ids
    if len(reals) and not problem.beneath(rows)[catalog.starts[-1] :].any():
        now = int(symbols.steps[reals].max())
        for count in sorted(
            range(max(1, now - 500), now + 500), key=lambda n: abs(n - now) * (1 + 9 * (n > now))
        ):
            steps = symbols.steps.copy()
            steps[reals] = count
            indexed = replace(symbols, steps=steps).to_index(rows)
            target = (indexed.constants() / spacing(indexed))[0]
            if abs(target - np.rint(target)) <= NEARLY:
                names = ", ".join(dict.fromkeys(repr(owner.name) for owner in owners if owner.kind == "Real"))
                return QdslError(f"{message}. Declare {names:.200} with steps={count}")
    return QdslError(f"{message}. Write it as a pair of inequalities with some room between them")
