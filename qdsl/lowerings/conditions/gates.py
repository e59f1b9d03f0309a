"""The best quadratic penalty for a condition on a few bits, found once for each truth table."""

from __future__ import annotations

from functools import lru_cache, reduce

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.program import Draft, Rule
from qdsl.ir.rows import ONE, Rows
from qdsl.lowerings.conditions.base import penalise, power_of_two
from qdsl.lowerings.conditions.enumeration import Points, distinct, judge
from qdsl.lowerings.conditions.search import minimise

MAX_BITS = 4

# Of one size. A search for an extra bit takes a tenth of a second or so, and rarer tables go without.
_MAX_TABLES, _MAX_LONG_SEARCHES = 32, 4
_MAX_COEFFICIENT, _MAX_ENERGY = 12, 24


def lower_gates(draft: Draft, points: Points) -> None:
    """Those that have a penalty with one extra bit at most."""
    verdicts, conditions = judge(draft.program.problem, points), draft.program.problem.conditions
    usable, searched = np.flatnonzero(verdicts.usable), set[bytes]()
    for table, alike in distinct(verdicts.fails[usable])[:_MAX_TABLES]:
        if (energies := _penalty(table, searched)) is None:
            continue
        index, ids = points.index[usable[alike]], points.ids[usable[alike]]
        if len(energies) > 1:
            extra = draft.add_numbers("gate", conditions.origin[index], conditions.element[index], 1.0, 1)
            draft.add_rule(Rule(extra, draft.symbols.from_index(_through(energies.argmin(axis=0), ids))))
            ids = np.column_stack([extra, ids])
        paid = energies.min(axis=0)[table]
        gain = power_of_two((verdicts.due[usable[alike]][:, table] / paid).max(axis=1))
        draft.program.enforcement.least[index] = gain * paid.min()
        penalise(draft, index, draft.symbols.from_index(_through(energies.ravel(), ids)), gain, squared=False)


def _through(values: Array, ids: Array) -> Rows:
    """For each row of bits, the polynomial that has these values."""
    coef = _coefficients(values)
    monomials = _patterns(ids.shape[1])[coef != 0]
    factors = np.where(monomials[None], ids[:, None], ONE).reshape(-1, ids.shape[1])
    terms = Rows.of(factors.T, np.tile(coef[coef != 0], len(ids)))
    return terms.into(np.arange(len(ids)).repeat(len(monomials)), len(ids)).packed()


def _patterns(bits: int) -> Array:
    return np.indices([2] * bits).reshape(bits, -1).T


def _coefficients(values: Array) -> Array:
    """Each pattern stands for the product of its ones."""
    differences = [np.array([[1.0, 0.0], [-1.0, 1.0]])] * (len(values).bit_length() - 1)
    return np.asarray(reduce(np.kron, differences) @ values)


def _penalty(fails: Array, searched: set[bytes]) -> Array | None:
    """Its values, a row for each value of its extra bit. Tables that differ by negations share a search."""
    patterns = np.arange(len(fails))
    if not _coefficients(fails)[np.bitwise_count(patterns) > 2].any():
        return 1.0 * fails[None]
    flips = min(patterns, key=lambda each: fails[patterns ^ each].tobytes())
    table = fails[patterns ^ flips].tobytes()
    if (energies := _search(table, 0)) is None and len(searched - {table}) < _MAX_LONG_SEARCHES:
        searched.add(table)
        energies = _search(table, 1)
    return None if energies is None else energies[:, patterns ^ flips]


@lru_cache(maxsize=4096)
def _search(table: bytes, extra: int) -> Array | None:
    """The whole quadratic of least total whose minimum is 0 just where the condition holds."""
    fails = np.frombuffer(table, dtype=bool)
    patterns, holds = _patterns(len(fails).bit_length() - 1 + extra), np.flatnonzero(~fails)
    terms = 1.0 * (patterns[:, None] >= patterns[patterns.sum(axis=1) <= 2]).all(axis=2)
    lower = np.tile(1.0 * fails, 1 + extra)
    upper = np.where(lower, _MAX_ENERGY, 0.0)
    matrix, most = terms, np.full(terms.shape[1], 1.0 * _MAX_COEFFICIENT)
    least = -most
    if extra:
        # A binary for each pattern that holds says which of its two energies is 0. The first one is free.
        chosen = np.zeros((len(terms), len(holds)))
        chosen[holds, np.arange(len(holds))] = -_MAX_ENERGY
        chosen[holds + len(fails), np.arange(len(holds))] = _MAX_ENERGY
        upper[holds + len(fails)] = _MAX_ENERGY
        matrix = np.block([[terms, 0 * chosen], [terms, chosen]])
        lower, upper = np.append(lower, lower - np.inf), np.append(upper + np.inf, upper)
        least, most = np.append(least, 0.0 * holds), np.append(most, holds > holds[0])
    cost = np.pad(terms.sum(axis=0), (0, len(most) - terms.shape[1]))
    if (x := minimise(cost, matrix, (lower, upper), (least, most), whole=True)) is None:
        return None
    energies = (terms @ np.rint(x[: terms.shape[1]])).reshape(1 + extra, -1)
    return energies if (np.sign(energies.min(axis=0)) == fails).all() else None
