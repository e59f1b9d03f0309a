"""Finding the grid that a polynomial's values lie on, or a near one when there is none."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qdsl.ir.arrays import Array, any_by, is_whole, max_by, run_starts, spread, sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import ROUNDING, Rows

MAX_STEPS = 2**20  # past this, a slack's square leaves float64 too few digits for the objective
NEARLY = 1e-6  # of a step: a count of steps this near a whole number is that number

_NO_REST = 1e-18  # its inverse would leave int64
_RATIO = 2 * ROUNDING  # of the largest value, in a ratio of two


def denominators(values: Array, tolerance: Array | float, limit: int = MAX_STEPS) -> Array:
    """The least q with each value within ``tolerance`` of some p/q, by continued fractions; 0 if none."""
    found = np.zeros(len(values), dtype=np.int64)
    tolerances = spread(tolerance, len(values), float)
    active = np.flatnonzero(np.isfinite(values))
    rest = values[active] % 1.0
    earlier, q = np.zeros(len(active)), np.ones(len(active))
    while len(active):
        scaled = values[active] * q
        close = (np.abs(scaled - np.rint(scaled)) <= tolerances[active] * q) & (q <= limit)
        found[active[close]] = q[close]
        going = ~close & (q < limit) & (rest > _NO_REST)
        active, inverse = active[going], 1 / rest[going]
        earlier, q = q[going], np.floor(inverse) * q[going] + earlier[going]
        rest = inverse % 1.0
    return found


def common_step(row: Array, values: Array, count: int) -> Array:
    """The largest number that divides all of a row's values: NaN if none does, 0 for an empty row."""
    step = np.zeros(count)
    if not len(row):
        return step
    order = row.argsort(kind="stable") if count > 1 else slice(None)
    row, values = row[order], np.abs(values[order])
    is_small = values[values.argmax()] < 2.0**53
    if is_small and not np.count_nonzero(values != (whole := values.astype(np.int64))):
        starts = run_starts(row) if count > 1 else np.zeros(1, dtype=np.intp)
        step[row[starts]] = np.gcd.reduceat(whole, starts)
        return step
    largest = max_by(row, values, count)
    easy = (~any_by(row[~is_whole(values)], count) & (largest < 2.0**53))[row]
    if easy.any():
        starts = run_starts(row[easy])
        step[row[easy][starts]] = np.gcd.reduceat(values[easy].astype(np.int64), starts)

    row, ratios = row[~easy], values[~easy] / largest[row[~easy]]
    multiple = np.ones(count, dtype=np.int64)
    rational = row[run_starts(row)]
    while len(row):
        # Each round takes in one missing denominator per row, which at least doubles its multiple.
        scaled = ratios * multiple[row]
        off = np.abs(scaled - np.rint(scaled)) > _RATIO * multiple[row]
        off |= np.rint(scaled) == 0
        row, ratios, scaled = row[off], ratios[off], scaled[off]
        first = run_starts(row)
        factor = denominators(scaled[first], _RATIO * multiple[row[first]])
        multiple[row[first]] *= np.where(factor > 1, factor, 0)
        multiple[multiple > MAX_STEPS] = 0
        row, ratios = row[multiple[row] > 0], ratios[multiple[row] > 0]
    step[rational] = largest[rational] / np.where(multiple[rational] > 0, multiple[rational], np.nan)
    return step


def common_unit(table: Array) -> Array:
    """The same for each row of a table, with 1 for a row of zeros."""
    row, column = np.nonzero(np.nan_to_num(table))
    step = common_step(row, table[row, column], len(table))
    return np.where(np.isnan(table).any(axis=1), np.nan, np.where(step == 0, 1.0, step))


def spacing(rows: Rows) -> Array:
    """The step between the values of polynomials in whole numbers."""
    varying = rows.varying
    return common_step(varying.row, varying.coef, rows.count)


def unit(rows: Rows, box: Interval) -> Array:
    """The largest number that divides every value of polynomials in whole numbers; NaN if none does."""
    step, constant = spacing(rows), rows.constants()
    step = np.where(step == 0, np.abs(constant), step)
    with np.errstate(invalid="ignore", divide="ignore"):
        if not np.count_nonzero(constant % step):
            return step
        parts = denominators(constant / step, 10 * ROUNDING * rows.bounds(box).magnitude / step)
    return np.asarray(step / np.where(parts > 0, parts, np.nan))


@dataclass(frozen=True)
class Rounding:
    """``original = step * whole + error``, where ``whole`` has whole coefficients and no constant."""

    whole: Rows
    step: Array
    error: Interval


def round_to(rows: Rows, step: Array, box: Interval) -> Rounding:
    whole = replace(rows, coef=np.where(rows.is_constant, 0.0, np.rint(rows.coef / step[rows.row])))
    left_over = replace(rows, coef=rows.coef - whole.coef * step[rows.row])
    return Rounding(whole.only(whole.coef != 0), step, left_over.bounds(box))


def fine_step(rows: Rows, box: Interval, accuracy: float) -> Array:
    """The coarsest step at which rounding the coefficients errs by at most ``accuracy`` of the range."""
    varying = rows.varying
    row, size = varying.row, np.abs(varying.coef)
    monomials = replace(varying, coef=np.ones(len(size))).monomial_bounds(box)
    scaled, spans = monomials * varying.coef, monomials.width
    width = sum_by(row, np.maximum(scaled.width, scaled.magnitude), rows.count)
    width[width == 0] = 1.0
    steps = np.full(rows.count, 16.0)
    while True:
        step = (width / steps)[row]
        error = sum_by(row, np.abs(size - np.rint(size / step) * step) * spans, rows.count)
        coarse = (error > accuracy * width) & (steps < MAX_STEPS)
        if not coarse.any():
            return np.asarray(width / steps)
        steps[coarse] *= 2


def steps_to_cover(length: Array, step: Array) -> Array:
    """The fewest steps that reach ``length``, forgiving float error."""
    return np.asarray(np.ceil(np.maximum(length, 0.0) / step - NEARLY), dtype=np.int64)
