"""Conditions that are not linear as written, restated as the linear ones that they mean."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qdsl.ir.arrays import Array, any_by, is_whole, max_by, min_by, offsets, sum_by
from qdsl.ir.curves import Square
from qdsl.ir.grids import spacing
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Table

_FEW = 4  # bits, all of whose patterns are tried


@dataclass(frozen=True, eq=False)
class Linear(Table):
    """``rows <sense> 0`` over grid indices. A condition holds just where all of its rows do.

    ``worth`` is NaN where the condition's penalty pays for the row as it would if it were written so.
    Otherwise the condition's own value is at least the sum, over its rows, of ``worth`` times the steps by
    which each is broken. It is infinite where each such step is surely a step of that value's own grid.
    """

    condition: Array
    rows: Rows
    sense: Array
    tolerance: Array
    worth: Array

    @staticmethod
    def exact(condition: Array, rows: Rows, sense: Sense, worth: Array | float = np.nan) -> Linear:
        return Linear.filled(
            len(condition), condition=condition, rows=rows, sense=sense, tolerance=0.0, worth=worth
        )


def linear_conditions(problem: Problem) -> Linear:
    """Every condition that has a linear meaning which can be seen."""
    conditions, count = problem.conditions, len(problem.conditions)
    rows, curved = conditions.rows, ~problem.symbols.are_linear(conditions.rows)
    varies = any_by(rows.row[~rows.is_constant], count)
    whole = Linear(np.arange(count), rows, conditions.sense, conditions.tolerance, np.full(count, np.nan))
    plain, left = whole.take(varies & ~curved), np.flatnonzero(curved)
    found = [replace(plain, rows=problem.symbols.to_index(plain.rows))]
    for restate in (_by_truth_table, _sums_of_products, _multiplied_out_squares, _sums_of_squares):
        if len(left):
            found.append(restate(problem, whole.take(left)))
            left = left[~any_by(found[-1].condition, count)[left]]
    return Linear.joined(found) if len(found) > 1 else found[0]


def _over_bits(problem: Problem, batch: Linear) -> Linear:
    other = problem.symbols.steps != 1
    other[ONE] = False
    return batch.take(~batch.rows.touching(other))


def _variables(rows: Rows, size: int) -> tuple[Rows, Array]:
    """The sum of each row's variables, and the place in it of every factor; ONE has the place −1."""
    present = rows.ids != ONE
    keys, at = np.unique((rows.row * size + rows.ids)[present], return_inverse=True)
    variables = Rows(rows.count, keys // size, (keys % size)[None], np.ones(len(keys)))
    place = np.full(rows.ids.shape, -1)
    place[present] = at - offsets(variables.lengths)[variables.row[at]]
    return variables, place


def _by_truth_table(problem: Problem, batch: Linear) -> Linear:
    """A condition on a few bits that forbids one pattern, as xy = 0 and xy = x do, or that ties two bits."""
    size, batch = len(problem.symbols), _over_bits(problem, batch)
    batch = batch.take(_variables(batch.rows, size)[0].lengths <= _FEW)
    rows = problem.symbols.to_index(batch.rows)
    variables, place = _variables(rows, size)
    patterns, count = np.arange(2 ** variables.lengths.max(initial=2)), len(batch)
    needs = np.bitwise_or.reduce((1 << place + 1) >> 1, axis=0)
    terms = sum_by(rows.row * len(patterns) + needs, rows.coef, count * len(patterns))
    values = terms.reshape(count, len(patterns)) @ (patterns[:, None] & patterns == patterns[:, None])
    fails = problem.conditions.take(batch.condition).fail(values, batch.tolerance[:, None])
    fails &= patterns < 2 ** variables.lengths[:, None]

    first, total = fails.argmax(axis=1), fails.sum(axis=1)
    tied = (variables.lengths == 2) & (total == 2) & (fails[:, 0] == fails[:, 3])
    is_set = first[variables.row] >> np.arange(len(variables.row)) - offsets(variables.lengths)[variables.row]
    # How many bits match the first forbidden pattern, less all but one.
    matches = replace(variables, coef=2.0 * (is_set & 1) - 1) + (1 - sum_by(variables.row, is_set & 1, count))
    found = Linear.exact(batch.condition, matches, Sense.AT_MOST)
    return replace(found, sense=np.where(tied, Sense.EQUAL, found.sense)).take(tied | (total == 1))


def _never_positive(problem: Problem, batch: Linear) -> Linear:
    """The conditions on bits that keep a polynomial from rising above 0, over indices."""
    batch = _over_bits(problem, batch.take((batch.sense != Sense.BELOW) & (batch.sense != Sense.UNEQUAL)))
    if batch.rows.degree > 2:  # a long product of spins has too many terms as bits
        long = batch.rows.only(batch.rows.ids[2] != ONE)
        batch = batch.take(~long.touching((problem.symbols.steps == 1) & ~problem.symbols.is_binary))
    rows = problem.symbols.to_index(batch.rows)
    mean = sum_by(rows.row, _means(rows), rows.count)
    return replace(batch, rows=rows * np.where((batch.sense == Sense.EQUAL) & (mean < 0), -1.0, 1.0))


def _means(rows: Rows) -> Array:
    """Of each monomial in bits, over all patterns."""
    return np.asarray(rows.coef * 0.5 ** np.count_nonzero(rows.ids, axis=0))


def _sums_of_products(problem: Problem, batch: Linear) -> Linear:
    """Σ w·xy… = 0 with every w above 0: no product has all its factors set.

    In a quadratic, 1 − x is the factor wherever the sum falls with x.
    """
    batch = _never_positive(problem, batch)
    rows = batch.rows
    variables, place = _variables(rows, len(problem.symbols))
    # Each row gets its own copies of its variables, numbered from 1.
    rows = replace(rows, ids=np.where(place < 0, ONE, offsets(variables.lengths)[rows.row] + place + 1))
    size = len(variables.row) + 1
    falls = sum_by(rows.ids.ravel(), np.tile(_means(rows), rows.degree), size) < 0
    falls[ONE] = False
    falls[1:] &= ~any_by(rows.row[rows.ids[2:].any(axis=0)], rows.count)[variables.row]
    if len(turned := np.flatnonzero(falls)):
        rows = rows.substitute(turned, -Rows.of(turned) + 1.0).merged()

    unfit = (rows.coef <= 4 * batch.tolerance[rows.row]) | rows.is_constant
    terms = rows.only(~any_by(rows.row[unfit], rows.count)[rows.row])
    copies = _variables(Rows.of(terms.ids), size)[0]
    turns = falls[copies.ids[0]]
    factors = Rows(copies.count, copies.row, variables.ids[:, copies.ids[0] - 1], np.where(turns, -1.0, 1.0))
    excess = factors + (1.0 - sum_by(copies.row, ~turns, copies.count))
    worth = np.where(batch.sense[terms.row] == Sense.PENALTY, terms.coef, np.inf)
    worth[rows.lengths[terms.row] == 1] = np.nan
    return Linear.exact(batch.condition[terms.row], excess, Sense.AT_MOST, worth)


def _multiplied_out_squares(problem: Problem, batch: Linear) -> Linear:
    """a·(Σx − k)², as 2a on every pair, a·(1 − 2k) on every bit and a·k²."""
    batch = _never_positive(problem, batch.take(batch.sense != Sense.AT_MOST))
    rows, count = batch.rows, len(batch)
    degree, variables = np.count_nonzero(rows.ids, axis=0), _variables(rows, len(problem.symbols))[0]
    scale, size = max_by(rows.row, rows.coef * (degree == 2), count) / 2, variables.lengths
    slope = min_by(rows.row[degree == 1], rows.coef[degree == 1], count)
    with np.errstate(invalid="ignore", divide="ignore"):
        total = np.rint((1 - slope / scale) / 2)
        expected = scale * np.stack([total**2, 1 - 2 * total, np.full(count, 2.0), np.full(count, np.nan)])
        misfit = sum_by(rows.row, np.abs(rows.coef - expected[degree.clip(0, 3), rows.row]), count)
    fits = (misfit <= batch.tolerance) & (scale > 4 * batch.tolerance) & is_whole(total)
    fits &= rows.lengths == size * (size + 1) // 2 + (total != 0)
    worth = np.where(batch.sense == Sense.PENALTY, scale, np.inf)
    return Linear.exact(batch.condition, variables - np.where(fits, total, 0), Sense.EQUAL, worth).take(fits)


def _sums_of_squares(problem: Problem, batch: Linear) -> Linear:
    """Σ a·r² = 0, with every a above 0 and every r linear."""
    squares = [node for node in problem.nodes if isinstance(node.curve, Square)]
    bases = Rows.stack([Rows.zeros(0), *(node.args[0] for node in squares)])
    linear = np.flatnonzero(problem.symbols.are_linear(bases))
    position, rows = np.full(len(problem.symbols), -1), batch.rows
    position[np.concatenate([linear[:0], *(node.uses.ids for node in squares)])[linear]] = linear
    unfit = (position[rows.ids[0]] < 0) | rows.ids[1:].any(axis=0) | (rows.coef <= 0)
    is_zero = (batch.sense == Sense.PENALTY) | (batch.sense == Sense.EQUAL)
    terms = rows.only((is_zero & ~any_by(rows.row[unfit], rows.count))[rows.row])
    written = bases.take(position[terms.ids[0]])
    indexed, tolerance = problem.symbols.to_index(written), problem.noise.tolerances(written)
    worth = terms.coef * spacing(indexed) ** 2
    hidden = any_by(terms.row[~(worth > 4 * batch.tolerance[terms.row])], rows.count)
    worth[((rows.lengths == 1) & (batch.sense == Sense.EQUAL))[terms.row]] = np.inf
    found = Linear(batch.condition[terms.row], indexed, np.full(len(worth), Sense.EQUAL), tolerance, worth)
    return found.take(~hidden[terms.row])
