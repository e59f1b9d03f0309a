"""What it means for a condition to hold. Compiling, judging and the solver all take it from here.

Whole numbers are compared exactly. Any other row may miss by the rounding of the terms that are present
in it. That is far less than a step of any grid that can be lowered, so such a row is judged exactly too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qdsl.ir.arrays import Array, any_by, are_whole, is_whole, min_by, sum_by, times
from qdsl.ir.curves import Discrete, Extremum, Polyline, Square
from qdsl.ir.grids import NEARLY, spacing
from qdsl.ir.intervals import Interval
from qdsl.ir.reading import decimal
from qdsl.ir.rows import ONE, ROUNDING, Rows
from qdsl.ir.symbols import Code

if TYPE_CHECKING:
    from qdsl.ir.problem import Problem

_SHORT = 16  # terms whose sum still rounds by no more than ROUNDING
_RESIDUE = 1e-9
_DRIFT = 2**12  # how much more a running total rounds than a fresh one


def rounding(rows: Rows, mass: Array) -> Array:
    """How far float64 can move each row, where the sizes of its terms add up to ``mass``."""
    return np.asarray(ROUNDING * np.maximum(rows.lengths / _SHORT, 1.0) * mass)


def balanced_mass(rows: Rows, box: Interval) -> Array:
    """The most that a row's terms add up to in size while it is near 0, where they must balance.

    So a large term that is switched off widens nothing.
    """
    terms = rows.monomial_bounds(box)
    rising, falling = (
        sum_by(rows.row, np.maximum(end, 0.0), rows.count) for end in (terms.upper, -terms.lower)
    )
    return np.asarray(2 * np.minimum(rising, falling))


def is_exact(problem: Problem, rows: Rows) -> bool:
    """A quick test for the commonest rows: whole multiples of bits, whose sums float64 holds exactly."""
    is_bit = (problem.symbols.code[rows.ids] == Code.BIT) | (rows.ids == ONE)
    return bool(
        np.count_nonzero(is_bit) == is_bit.size and are_whole(rows.coef) and np.abs(rows.coef).sum() < 2.0**52
    )


@dataclass(frozen=True, eq=False)
class Noise:
    """For each symbol: whether float64 holds all its values exactly, and how far off they may be."""

    problem: Problem
    exact: Array
    error: Array

    @staticmethod
    def of(problem: Problem) -> Noise:
        symbols, box = problem.symbols, problem.ranges
        exact = is_whole(symbols.step) & (is_whole(symbols.lower) | symbols.is_open)
        # A grid point near 0 is the difference of two larger numbers.
        error = np.where(exact | symbols.is_open, 0.0, ROUNDING * np.minimum(-box.lower, box.upper).clip(0))
        noise = Noise(problem, exact, error)
        for node in problem.nodes:
            ids, parameters, curve = node.uses.ids, node.uses.parameters, node.curve
            if isinstance(curve, Discrete):  # rounding in its argument does not move it
                exact[ids] = is_whole(curve.heights(parameters)).all(axis=1)
                error[ids] = np.where(
                    exact[ids], 0.0, ROUNDING * np.abs(curve.heights(parameters)).max(axis=1)
                )
                continue
            moved = [noise.within(arg, arg.mass(box.magnitude)) for arg in node.args]
            exact[ids] = type(curve) in (Square, Polyline, Extremum)
            exact[ids] &= is_whole(parameters).all(axis=1) & ~np.any(moved, axis=0)
            intercepts = np.abs(curve.pieces(parameters).coefs[..., 0]).max(axis=1)
            error[ids] = np.where(exact[ids], 0.0, ROUNDING * intercepts)
            slopes = curve.slopes([arg.bounds(box) for arg in node.args], parameters)
            for slope, each in zip(slopes, moved, strict=True):
                error[ids] += times(slope.magnitude, each)
        return noise

    def within(self, rows: Rows, mass: Array) -> Array:
        """How far each row's float value can be from the one meant, with terms of ``mass`` present."""
        inexact = any_by(rows.row[~is_whole(rows.coef) | (rows.holding(~self.exact) > 0)], rows.count)
        own = np.where(inexact | (mass >= 2.0**53), rounding(rows, mass), 0.0)
        return own + rows.sensitivity(self.problem.ranges, self.error) if self.error.any() else own

    def tolerances(self, rows: Rows) -> Array:
        """The most by which each row may miss 0. An unbound placeholder adds its share when it is bound."""
        box, is_open = self.problem.ranges, self.problem.symbols.is_open
        if not is_open.any():
            return self.within(rows, balanced_mass(rows, box))
        known = rows.only(rows.holding(is_open) == 0)
        return self.within(
            known, np.where(rows.touching(is_open), known.mass(box.magnitude), balanced_mass(rows, box))
        )


def broken(problem: Problem, values: Array) -> Array:
    """Which conditions fail, from every symbol's value, with a column per sample."""
    conditions = problem.conditions
    residuals = conditions.rows.evaluate(values)
    allowed = conditions.tolerance[:, None]
    if allowed.any():
        close = (residuals != 0) & (np.abs(residuals) <= allowed)
        rows, samples = np.flatnonzero(close.any(axis=1)), np.flatnonzero(close.any(axis=0))
        if len(rows):
            # The tolerance covers every assignment. Take back the share of the terms that are absent here.
            chosen, allowed = conditions.rows.take(rows), np.tile(allowed, values.shape[1])
            most = problem.noise.tolerances(chosen)[:, None]
            present = np.minimum(_noise_at(problem, chosen, values[:, samples]), most)
            allowed[np.ix_(rows, samples)] = np.maximum(conditions.tolerance[rows, None] - most, 0) + present
    return conditions.fail(residuals, allowed)


def _noise_at(problem: Problem, rows: Rows, values: Array) -> Array:
    """What ``Noise.within`` bounds over all assignments, at each of these."""
    noise, sizes = problem.noise, np.abs(values)
    error = np.tile(noise.error[:, None], values.shape[1])

    def within(rows: Rows) -> Array:
        terms = replace(rows, coef=np.abs(rows.coef))
        mass = terms.evaluate(sizes)
        # Magnified, so that the difference is not itself rounded away.
        return np.asarray(rounding(rows, mass.T).T + (terms.evaluate(sizes + 64 * error) - mass) / 64)

    for node in problem.nodes:
        ids, curve, parameters = node.uses.ids, node.curve, node.uses.parameters
        if isinstance(curve, Discrete):
            error[ids] = np.minimum(error[ids], ROUNDING * sizes[ids])
            continue
        args, moved = [arg.evaluate(values) for arg in node.args], list(map(within, node.args))
        ends = (
            curve.value([m + way * d for m, d in zip(args, moved, strict=True)], parameters)
            for way in (-1, 1)
        )
        error[ids] = np.minimum(error[ids], 2 * np.maximum(*(np.abs(end - values[ids]) for end in ends)))
    return within(rows)


def search_tolerance(problem: Problem, rows: Rows, tolerance: Array) -> Array:
    """Tolerances for totals that a search updates step by step: wider, where no value lies that near 0."""
    if not tolerance.any():
        return tolerance
    indexed = problem.symbols.to_index(rows)
    step, start = spacing(indexed), indexed.constants()
    with np.errstate(invalid="ignore", divide="ignore"):
        miss = np.abs(start - np.rint(start / step) * step)
    clear = np.where(miss > tolerance, miss / 2, NEARLY * finest_terms(problem, rows.varying))
    return np.asarray(np.clip(clear, tolerance, _DRIFT * tolerance))


def is_residue(rows: Rows, strides: Array, tolerance: Array) -> Array:
    """Which terms are themselves what rounding left, as cos(π/2) is, and so no part of what was meant."""
    residue = np.asarray(strides <= np.minimum(4 * tolerance[rows.row], _RESIDUE))
    residue[residue] = [decimal(coef)[1] > 0 for coef in rows.coef[residue].tolist()]
    return residue


def finest_terms(problem: Problem, rows: Rows, tolerance: Array | None = None) -> Array:
    """The least by which a term of each row moves, residue apart; infinite for an empty row."""
    sizes = problem.step_sizes(rows)
    if tolerance is not None:
        sizes[is_residue(rows, sizes, tolerance)] = 0.0
    return min_by(rows.row[sizes > 0], sizes[sizes > 0], rows.count)


def unresolved(problem: Problem, written: Rows) -> Array:
    """The conditions with a term so small beside the others that their tolerance could hide it."""
    tolerance = problem.conditions.tolerance
    if not tolerance.any():
        return np.zeros(len(tolerance), dtype=bool)
    return np.asarray(finest_terms(problem, written, tolerance) <= 4 * tolerance)
