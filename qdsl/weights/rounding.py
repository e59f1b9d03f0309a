"""How far float64 can move an energy, and whether that could change a ground state."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by, is_whole, max_by, min_by, sum_by, times
from qdsl.ir.curves import Discrete, Polyline, Square, Tabulated
from qdsl.ir.problem import Problem
from qdsl.ir.program import Program, Purpose
from qdsl.ir.reading import last_digits
from qdsl.ir.rows import ONE, ROUNDING, Rows
from qdsl.ir.symbols import Role
from qdsl.ir.tolerance import is_residue
from qdsl.weights.derive import Weights

_NEAR_TIE = 1e-4  # of what a typical variable's step is worth, where the data have no last digit


def energy_rounding(program: Program, problem: Problem, weights: Weights) -> float:
    """A bound for the bit patterns that pay no penalty."""
    # A placeholder that has no value yet counts as 1.
    sizes = np.where(np.isfinite(weights.box.magnitude), weights.box.magnitude, 1.0)
    strength = np.nan_to_num(weights.strength.magnitude, posinf=1.0)
    mass, parts, arrays = 0.0, 1.0, [program.symbols.step, program.symbols.lower]
    for block in program.blocks:
        rows, gain = block.rows, np.abs(block.gain) * strength[block.slot]
        total = rows.mass(sizes)
        if block.squared:
            is_penalty = program.slots.purpose[block.slot] != Purpose.FACTOR
            total = np.where(is_penalty, np.minimum(total, _mass_near_zero(rows, program)), total) ** 2
        mass += float(times(gain, total).sum())
        parts = max(parts, _denominator(gain) * _denominator(rows.coef) ** (1 + block.squared))
    for pairs in problem.pairwise:
        x, scale = sizes[pairs.ids], np.abs(pairs.scale) * pairs.factor.sizes(sizes).sum()
        mass += float(scale @ ((x @ np.abs(pairs.matrix)) * x).sum(axis=1)) / 2
        arrays += [2 * scale, pairs.matrix]
    if problem.nodes:
        mass = max(mass, _expanded_mass(problem, sizes[: len(problem.symbols)].copy()))
    if parts < np.inf and mass * parts < 2.0**53 and all(is_whole(array).all() for array in arrays):
        return 0.0
    return ROUNDING * mass + float(np.finfo(float).tiny)


def _denominator(values: Array) -> float:
    """r(r + 1)/2 is written as (r + 1/2)²/2 − 1/8, and eighths add up as exactly as whole numbers do."""
    return next((parts for parts in (1, 2, 4, 8) if is_whole(parts * values).all()), np.inf)


def _mass_near_zero(rows: Rows, program: Program) -> Array:
    """The most that the terms of affine rows add up to in size, as bits, where they balance."""
    symbols = program.symbols
    ends = np.nan_to_num([symbols.lower, symbols.upper], posinf=1.0, neginf=1.0)
    start = rows.mass(np.abs(ends[0]))
    moves = rows.sizes(np.where(symbols.is_fixed, np.abs(ends[0]), ends[1] - ends[0])) * ~rows.is_constant
    rising, falling = (sum_by(rows.row, moves * side, rows.count) for side in (rows.coef > 0, rows.coef < 0))
    return np.asarray(2 * (start + np.minimum(rising, falling)))


def _expanded_mass(problem: Problem, sizes: Array) -> float:
    """What the sizes of the objective's terms add up to once it is multiplied out, and before they cancel."""
    for node in problem.nodes:
        masses = [arg.mass(sizes) for arg in node.args]
        if isinstance(node.curve, Square):
            sizes[node.uses.ids] = masses[0] ** 2
        elif isinstance(node.curve, Discrete):
            heights = np.abs(node.curve.heights(node.uses.parameters)).sum(axis=1)
            sizes[node.uses.ids] = np.maximum(sizes[node.uses.ids], heights)
        else:
            bounds = [arg.bounds(problem.ranges) for arg in node.args]
            slopes = node.curve.slopes(bounds, node.uses.parameters)
            sizes[node.uses.ids] = np.maximum(sizes[node.uses.ids], times(slopes[0].magnitude, sum(masses)))
    return float(problem.objective.sizes(sizes).sum())


def resolution(problem: Problem) -> float:
    """The least difference between two values of the objective that is not taken for a tie."""
    terms = problem.objective.varying
    worth = _worth(problem, terms)
    if not len(worth):  # a product of tiny numbers may have vanished
        varies = terms.holding(problem.above(problem.symbols.is_number)) > 0
        return 0.0 if terms.coef[varies].any() and not terms.sizes(problem.strides).any() else np.inf
    digits = [_units(terms, _symbol_units(problem))]
    for block in problem.pairwise:
        couplings = Rows.of(block.ids[:1].repeat(2, axis=0), block.matrix[0] * block.scale[0])
        digits.append(_units(couplings.as_one(), problem.strides))
    unit = np.concatenate(digits)
    if not np.isnan(unit).any():
        return float(unit.min()) / 2
    return float(min(np.nanmin(unit, initial=np.inf) / 2, _NEAR_TIE * np.median(worth), worth.min() / 10))


def _worth(problem: Problem, terms: Rows) -> Array:
    """About what one step is worth, for each variable that the objective depends on."""
    strides, size = problem.strides, len(problem.symbols)
    sizes = terms.sizes(strides)
    sizes[is_residue(terms, sizes, np.full(terms.count, ROUNDING * sizes.sum()))] = 0.0
    worth = sum((sum_by(ids, sizes, size) for ids in terms.ids), np.zeros(size))
    for block in problem.pairwise:
        steps = strides[block.ids]
        worth[block.ids] += np.abs(block.scale)[:, None] * steps * (steps @ np.abs(block.matrix))
    for node in reversed(problem.nodes):
        for arg in node.args:
            moves = arg.sizes(strides) * ~arg.is_constant
            shares = moves / np.maximum(max_by(arg.row, moves, arg.count), np.finfo(float).tiny)[arg.row]
            worth += sum(sum_by(ids, worth[node.uses.ids][arg.row] * shares, size) for ids in arg.ids)
    return np.asarray(worth[(problem.symbols.role == Role.VARIABLE) & (worth > 0)])


def _symbol_units(problem: Problem) -> Array:
    """The last digit of each symbol's changes; NaN where its data are not short decimals.

    That of an atom's values may be finer, and counts once another atom bends them.
    """
    units = problem.strides.copy()
    units[ONE] = 1.0
    of_values = units.copy()
    for node in problem.nodes:
        curve, ids, parameters = node.curve, node.uses.ids, node.uses.parameters
        if isinstance(curve, Tabulated):
            units[ids] = of_values[ids] = np.nan
        elif isinstance(curve, Discrete):
            units[ids] = of_values[ids] = last_digits(curve.heights(parameters)).min(axis=1)
        else:
            terms = Rows.total([arg.varying for arg in node.args], len(ids))
            starts = np.column_stack([problem.symbols.to_index(arg).constants() for arg in node.args])
            step, place = _units(terms, units), _finer(_units(terms, of_values), starts)
            if isinstance(curve, Square):  # (m + step)² − m² is step·(2m + step)
                units[ids], of_values[ids] = step * place, place**2
            elif isinstance(curve, Polyline):
                height, breaks, slopes = curve.outline(parameters)
                is_bent = np.ptp(slopes, axis=1) > 0
                place, slope = _finer(place, breaks), last_digits(slopes).min(axis=1)
                units[ids] = np.where(is_bent, place, step) * slope
                of_values[ids] = _finer(place * slope, height[:, None])
            else:
                units[ids] = of_values[ids] = _finer(place, parameters) ** 2
    return units


def _finer(unit: Array, offsets: Array) -> Array:
    """The last digit of whole multiples of each unit, plus any of its row of offsets."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        ratios = offsets / unit[:, None]
        digits = np.where(np.isfinite(ratios), last_digits(np.nan_to_num(ratios)), 1.0)
    return np.asarray(unit * digits.min(axis=1, initial=1.0))


def _units(rows: Rows, of_symbol: Array) -> Array:
    with np.errstate(invalid="ignore"):
        units = last_digits(rows.coef) * of_symbol[rows.ids].prod(axis=0)
    known = units > 0
    least = min_by(rows.row[known], units[known], rows.count)
    return np.where(any_by(rows.row[np.isnan(units)], rows.count), np.nan, least)
