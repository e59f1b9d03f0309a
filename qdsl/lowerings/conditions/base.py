"""What the lowerings of conditions are given, and how they add their terms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, first_true
from qdsl.ir.grids import NEARLY
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.program import Draft, Rule
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Symbols, Table
from qdsl.reductions.infeasibility import condition_name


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


def add_slack(draft: Draft, name: str, whole: Whole, best: Rows, steps: Array, sign: bool = False) -> Rows:
    conditions = draft.program.problem.conditions
    ids = draft.add_numbers(
        name, conditions.origin[whole.index], conditions.element[whole.index], steps, steps
    )
    draft.add_rule(Rule(ids, best, sign=sign))
    return Rows.of(ids)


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
