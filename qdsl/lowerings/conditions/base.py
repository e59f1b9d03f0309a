"""What the lowerings of conditions are given, and how they add their terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, first_true
from qdsl.ir.grids import NEARLY
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.program import Draft, Rule
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Code, Symbols, Table
from qdsl.lowerings.base import most_steps
from qdsl.reductions.infeasibility import condition_name

_LARGE = 1000


@dataclass(frozen=True, eq=False)
class Residuals(Table):
    """Conditions ``index``, lowered as ``rows``, which take ``lower…upper`` with true auxiliaries."""

    index: Array
    sense: Array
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
class Whole(Table):
    """Conditions ``index`` as polynomials n in whole numbers, of which a unit is worth ``step``."""

    index: Array
    n: Rows
    step: Array
    lower: Array
    upper: Array


def is_open(problem: Problem) -> Array:
    """The conditions that wait for a placeholder."""
    return problem.conditions.rows.touching(problem.above(problem.symbols.is_open))


def penalise(draft: Draft, index: Array, rows: Rows, gain: Array | float = 1.0, squared: bool = True) -> None:
    draft.add_block(rows, draft.program.problem.conditions.origin[index], index + 1, gain, squared)


def add_slack(
    draft: Draft, name: str, whole: Whole, best: Rows, steps: Array, sign: bool = False, worth: Any = 1.0
) -> Rows:
    """A number for each condition, with ``steps`` steps of ``worth`` from 0."""
    conditions = draft.program.problem.conditions
    origin, element = conditions.origin[whole.index], conditions.element[whole.index]
    code = Code.BINARY if sign else conditions.encoding[whole.index]
    ids = draft.add_numbers(name, origin, element, worth * steps, steps, code=code)
    draft.add_rule(Rule(ids, best, sign=sign))
    return Rows.of(ids)


def penalise_two_zeros(draft: Draft, index: Array, r: Rows, least: Array) -> None:
    """``least`` · r(r + 1)/2, which is 0 at both −1 and 0."""
    draft.program.enforcement.least[index] = least
    # The completed square is shorter, but its eighths would take two bits of float64 from a large row.
    if r.degree == 1 and np.count_nonzero(np.abs(r.coef) > _LARGE):
        for squared in (True, False):
            penalise(draft, index, draft.symbols.simplify(r), least / 2, squared)
    else:
        penalise(draft, index, draft.symbols.simplify(r + 0.5), least / 2)
        penalise(draft, index, Rows.constant(-least / 8), squared=False)


def penalise_unsquared(draft: Draft, whole: Whole, violation: Rows, most: Array) -> None:
    """A violation v of up to ``most`` steps, which is scaled so that a given weight still buys v²."""
    least = draft.program.enforcement.least[whole.index] = whole.step**2 * power_of_two(most)
    penalise(draft, whole.index, draft.symbols.simplify(violation), least, squared=False)


def power_of_two(values: Array) -> Array:
    """The next one up. A derived weight is divided by it, which loses no digit."""
    mantissa, exponent = np.frexp(values)
    return np.asarray(np.ldexp(1.0, exponent - (mantissa == 0.5)))


def is_free(draft: Draft, index: Array, bits: Array | float = np.inf) -> Array:
    """Whether the user asked for no encoding of these conditions' slacks, nor for fewer bits than these."""
    conditions = draft.program.problem.conditions
    free: Array = conditions.encoding[index] == Code.AUTO
    if np.count_nonzero(cap := conditions.bits[index]):
        free &= (cap == 0) | (bits <= cap)
    return free


def capped(draft: Draft, whole: Whole, length: Array) -> tuple[Array, Array]:
    """The steps of slacks that reach ``length`` in the bits that the user allows, and what each is worth."""
    conditions = draft.program.problem.conditions
    most = most_steps(conditions.bits[whole.index], conditions.encoding[whole.index]).clip(1)
    worth = np.ceil(length / most).clip(1)
    return np.ceil(length / worth), worth


def penalise_square(draft: Draft, whole: Whole, residual: Rows, worth: Array) -> None:
    """A feasible point between two steps of its slack pays as much as a violation of that size."""
    enforcement, miss = draft.program.enforcement, whole.step * (worth // 2)
    enforcement.violation[whole.index] += miss
    enforcement.feasible_cost[whole.index] = (np.sqrt(enforcement.feasible_cost[whole.index]) + miss) ** 2
    penalise(draft, whole.index, draft.symbols.simplify(residual), whole.step**2)


def need_grid(draft: Draft, batch: Residuals, lacking: Array) -> None:
    if (row := first_true(lacking & ~batch.open)) is not None:
        raise QdslError(
            f"the constraint {condition_name(draft.program.problem, batch.index[row])!r} is strict, but its "
            "values lie on no grid: use <= or >= with a margin, or round its data"
        )


def in_whole_numbers(draft: Draft, batch: Residuals, n: Rows, step: Array, shift: Interval) -> Whole:
    """Where the row is ``step · n + shift``."""
    bounds = whole_bounds(n, draft.symbols)
    reach = Interval(batch.lower, batch.upper) + -shift
    reach = reach.widened(batch.tolerance + ROUNDING * reach.magnitude * (batch.tolerance > 0))
    lower = np.maximum(bounds.lower, np.ceil(reach.lower / step - NEARLY))
    upper = np.minimum(bounds.upper, np.floor(reach.upper / step + NEARLY))
    return Whole(batch.index, n, step, lower, upper)


def whole_bounds(n: Rows, symbols: Symbols) -> Interval:
    """A placeholder's bounds may be fractions, but this lowering is kept only for its whole values."""
    bounds = n.bounds(symbols.index_box)
    return Interval(np.ceil(bounds.lower - NEARLY), np.floor(bounds.upper + NEARLY))
