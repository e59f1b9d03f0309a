"""The bound that always holds: a violation must cost more than the objective could gain by it."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, max_by, sum_by
from qdsl.ir.problem import Problem

_ROUNDING = 1e-15  # of a bound: a few of float64's last digits
_TIE = 1e-9  # of a condition's largest step: gains this near differ by rounding alone
_MAX_WORK, _MIN_STEPS, _MAX_STEPS = 2_000_000, 100, 1000  # keep the greedy search to some milliseconds


def optimum_bounds(problem: Problem) -> tuple[float, float]:
    """The objective's lower bound, and its value at a simple feasible point or else its upper bound."""
    return Analysis(problem).of_whole(_optimum_bounds)


def _optimum_bounds(analysis: Analysis) -> tuple[float, float]:
    problem = analysis.problem
    if problem.has_constant_objective:
        constant = float(problem.objective.coef.sum())
        return constant, constant
    lowest, highest = problem.objective_bounds(problem.ranges)
    if not len(problem.unbound):
        floor, ceiling = _quadratic_bounds(analysis)
        lowest, highest = max(lowest, floor), min(highest, ceiling, _best_simple_point(analysis))
    # Beside a large constant, their difference is known only to float64's rounding of it.
    return lowest - _ROUNDING * abs(lowest), highest + _ROUNDING * abs(highest)


def _quadratic_bounds(analysis: Analysis) -> tuple[float, float]:
    """From the objective's slopes, which no spelling changes.

    A quadratic's mean slope along a line is that of its ends. Lines start at two corners and the centre.
    """
    problem = analysis.problem
    if not len(problem.conditions) or not (
        problem.pairwise or problem.nodes or problem.objective.degree == 2
    ):
        return -np.inf, np.inf
    width = np.where(problem.symbols.is_number, problem.symbols.box.width, 0.0)
    slopes, first = analysis.slopes * width, analysis.first_slopes * width
    if not np.isfinite(size := slopes.magnitude.sum()) or first.width.any():
        return -np.inf, np.inf
    lowest = problem.values_at(np.zeros(0, dtype=np.int64), np.zeros((0, 1)))
    at_lowest = float(problem.evaluate_objective(lowest)[0])
    low, ends = first.lower, np.stack([slopes.lower, slopes.upper])
    middle = ends.mean(axis=0)
    high, reach = 2 * middle - low, (np.abs(middle) + slopes.width / 4).sum() / 2
    starts = at_lowest + np.array([0.0, middle.sum(), (low + middle).sum() / 4])
    lines = np.stack([low + ends, -(high + ends[::-1])]) / 2
    falls = np.append(np.minimum(lines[:, 0], 0.0).sum(axis=1), -reach)
    rises = np.append(np.maximum(lines[:, 1], 0.0).sum(axis=1), reach)
    noise = _ROUNDING * (abs(at_lowest) + size)
    return float((starts + falls).max() - noise), float((starts + rises).min() + noise)


def _best_simple_point(analysis: Analysis) -> float:
    problem, ids = analysis.problem, np.flatnonzero(analysis.problem.symbols.is_number)
    if (corners := analysis.of_conditions(_feasible_corners)).shape[1]:
        return float(problem.evaluate_objective(problem.values_at(ids, corners)).min())
    values = problem.values_at(ids, _mended_greedily(analysis)[ids, None])
    return np.inf if problem.broken(values).any() else float(problem.evaluate_objective(values)[0])


def _feasible_corners(analysis: Analysis) -> Array:
    """Tries every number at its lowest, nearest to 0 and at its highest, with one-hot groups filled in."""
    problem, symbols, limits = analysis.problem, analysis.problem.symbols, analysis.limits
    with np.errstate(invalid="ignore", divide="ignore"):
        zero = np.minimum(np.fmax(np.rint(-symbols.lower / symbols.step), 0), symbols.steps)
    index = np.array([0 * zero, zero, symbols.steps]).T
    if len(groups := limits.groups):
        starts = groups.members.indptr[:-1]
        in_turn = starts + np.unique(groups.ids[starts], return_inverse=True)[1] % groups.sizes
        index[groups.ids] = 0
        index[groups.ids[in_turn]] = 1
        for squares in analysis.squares:
            index[squares.ids] = np.eye(squares.ids.shape[1])[..., None]
        index[limits.flipped] = 1 - index[limits.flipped]
    ids = np.flatnonzero(symbols.is_number)
    index = index[ids] if np.count_nonzero(zero) else index[ids, ::2]  # else the first two are one point
    return np.asarray(index[:, ~problem.broken(problem.values_at(ids, index)).any(axis=0)])


def _mended_greedily(analysis: Analysis) -> Array:
    """From every count at 0, the steps up that most reduce the violation of the limits."""
    limits, sums, size = analysis.limits, analysis.limits.sums, len(analysis.problem.symbols)
    ids, counts = sums.ids[0], np.zeros(size, dtype=np.int64)
    if not 0 < len(ids) <= _MAX_WORK // _MIN_STEPS or size > _MAX_WORK // _MIN_STEPS:
        return counts
    total, unit = np.zeros(len(ids)), max_by(sums.row, np.abs(sums.coef), sums.count)[sums.row]
    least, most = -limits.ends[1, sums.row], limits.ends[0, sums.row]
    price = (analysis.first_slopes * analysis.problem.symbols.step).lower * np.where(limits.flipped, -1, 1)

    def violation(total: Array) -> Array:
        return np.asarray(np.maximum(np.maximum(least - total, total - most), 0.0))

    for _ in range(min(_MAX_STEPS, _MAX_WORK // len(ids))):
        gain = sum_by(ids, (violation(total) - violation(total + sums.coef)) / unit, size)
        gain[counts >= limits.steps] = 0.0
        if (largest := gain[gain.argmax()]) <= _TIE:
            break
        best = (gain >= largest - _TIE).nonzero()[0]
        chosen = best[price[best].argmin()]
        counts[chosen] += 1
        hit = ids == chosen
        total += sum_by(sums.row[hit], sums.coef[hit], sums.count)[sums.row]
    return np.where(limits.flipped, limits.steps - counts, counts)
