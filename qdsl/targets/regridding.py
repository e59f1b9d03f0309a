"""Other grids for the ``Real``s whose steps were left out, where an equality refuses the default.

A grid's *period* is the fewest steps that put some values on it. Any multiple of that holds them too.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from qdsl.analysis.incidence import Components
from qdsl.extraction.extract import extract
from qdsl.ir.arrays import Array, max_by
from qdsl.ir.declaration import Declaration
from qdsl.ir.grids import denominators
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.language.expression import Expr
from qdsl.language.variables import DEFAULT_STEPS
from qdsl.reductions.centring import centre
from qdsl.reductions.infeasibility import OffGridError
from qdsl.targets.milp import Milp, optimise
from qdsl.targets.qubo.compiled import Compiled

_MAX_PERIOD = 2**16
_NEAR = 1e-12  # of a range
_NODES = 1000
_FACTORS = 12  # the periods of products and atoms are not worked out, but tried up to this


def on_fitted_grids(expr: Expr, build: Callable[[Problem], Compiled]) -> Compiled | None:
    """None where no grid helps."""
    written = extract(expr)
    problem, catalog = centre(written).problem, written.catalog
    equalities = problem.conditions.rows.take(np.flatnonzero(problem.conditions.sense == Sense.EQUAL))
    reals = catalog.reals(np.flatnonzero(problem.beneath(equalities) & problem.symbols.is_number))
    ids = reals[np.array([each.default_steps for each in catalog.declarations])[catalog.owner(reals)]]
    if not len(ids) or (periods := _periods(written, problem, ids)) is None:
        return None
    is_linear = equalities.degree == 1 and not equalities.touching(problem.symbols.role == Role.ATOM).any()
    tried = set()
    for factor in range(1, 2 if is_linear else _FACTORS + 1):
        counts = tuple(_most_steps(math.lcm(period, factor)) for period in periods.values())
        if counts not in tried:
            tried.add(counts)
            with suppress(OffGridError):
                return build(extract(expr, list(map(_fitted, periods, counts))))
    return None


def _most_steps(period: int) -> int:
    return period * max(DEFAULT_STEPS // period, 1)


def _fitted(declared: Declaration, count: int) -> Declaration:
    steps = np.where(declared.steps > 0, count, 0)[()]
    if np.all(steps == declared.steps):
        return declared
    note = (
        f"{declared.name!r}: it has {count:,} steps, since no point of the default grids meets the equalities"
    )
    return replace(declared, steps=steps, note=note)


def _periods(written: Problem, problem: Problem, ids: Array) -> dict[Declaration, int] | None:
    """One for all the declarations that equalities link, so that like ranges keep like steps."""
    conditions, symbols, catalog = problem.conditions, problem.symbols, problem.catalog
    rows = conditions.rows
    is_linear = ~rows.touching((symbols.role == Role.ATOM) | symbols.is_open)
    is_linear[rows.row[rows.ids[1:].any(axis=0)]] = False
    stated = np.flatnonzero(is_linear & np.isin(conditions.sense, (Sense.EQUAL, Sense.AT_MOST, Sense.BELOW)))
    indexed, is_equal = symbols.to_index(rows.take(stated)), conditions.sense[stated] == Sense.EQUAL
    if (point := _feasible_point(problem, indexed, is_equal, ids)) is None:
        return None

    # Each share of a range that should be a whole number of steps, the most needed first.
    declared, equalities = written.symbols, indexed.take(np.flatnonzero(is_equal))
    zero = np.clip(-declared.lower[ids] / declared.box.width[ids], 0.0, 1.0)
    shares = [(ids, point[ids] / symbols.steps[ids]), (ids, zero), _matching(problem, equalities, ids)]
    owners, group = np.unique(catalog.owner(ids)), _groups(problem, equalities, ids)
    periods = dict.fromkeys(group[owners].tolist(), 1)
    for symbol, share in shares:
        found = np.unique([group[catalog.owner(symbol)], denominators(share, _NEAR, _MAX_PERIOD)], axis=1)
        for at, period in found.T.tolist():
            if 0 < (joint := math.lcm(periods[at], period)) <= _MAX_PERIOD:
                periods[at] = joint
    return {catalog.declarations[owner]: periods[group[owner]] for owner in owners.tolist()}


def _feasible_point(problem: Problem, indexed: Rows, is_equal: Array, ids: Array) -> Array | None:
    """Grid indices that meet the linear conditions, with fractions for ``ids``."""
    steps, limit = problem.symbols.steps.astype(float), 0.0 - indexed.constants()
    whole = ~np.isin(np.arange(len(steps)), ids)
    matrix = indexed.only(~indexed.is_constant).matrix(len(steps))
    limits = np.where(is_equal, limit, -np.inf), limit, 0 * steps, steps
    return optimise(Milp(0 * steps, 0.0, matrix, *limits, whole, ids, 0 * limit), mip_max_nodes=_NODES).x


def _matching(problem: Problem, equalities: Rows, ids: Array) -> tuple[Array, Array]:
    """The share of a ``Real``'s range that makes up for a step of each other variable in its equality."""
    symbol, row = equalities.ids[0], equalities.row
    is_own = np.isin(symbol, ids)
    own = np.flatnonzero(is_own)
    last = max_by(row[own], own.astype(float), equalities.count, -1.0).astype(np.int64)[row]
    other = ~is_own & ~equalities.is_constant & (last >= 0)
    match = last[other]
    reach = equalities.coef[match] * problem.symbols.steps[symbol[match]]
    return symbol[match], np.abs(equalities.coef[other] / reach)


def _groups(problem: Problem, equalities: Rows, ids: Array) -> Array:
    """By declaration."""
    terms, count = equalities.only(np.isin(equalities.ids[0], ids)), len(problem.catalog.declarations)
    owners = problem.catalog.owner(terms.ids[0])
    return Components.joined(owners, count + terms.row, count, terms.count).of_variable
