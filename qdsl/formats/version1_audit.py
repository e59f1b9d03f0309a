"""Judging a model from a version-1 file by today's rules.

The release let a condition miss by 1e-9 of its largest term, multiplied out products of numbers far from 0,
and took float32 data at their binary values. The file holds only what came of that. So each check looks for
the traces, and leaves a caveat on the problem, which every model made from it inherits.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by, is_whole, max_by, min_by
from qdsl.ir.curves import Polyline
from qdsl.ir.grids import spacing
from qdsl.ir.problem import Caveat, Problem, Sense
from qdsl.ir.program import Program, Purpose
from qdsl.ir.reading import widened, with_fractions_restored
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import is_far
from qdsl.ir.tolerance import rounding
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.guarantee import Guarantee

# The release's own constants
_TOLERANCE = 1e-9  # of a condition's largest term
_WHOLE_TOLERANCE = 0.25  # its cap, where the coefficients are all whole
_KINK_TOLERANCE = 1e-13  # of an argument's size: a kink so near the end of its range was left out

_FINEST = 1e-3  # of a step: data are taken to differ by more, unless the file shows otherwise
_LONG = 1e5  # steps from 0; a number so large makes a tolerance of any size wide for its own terms
_DIGITS = 1e-4  # of the finest term: rounding below this reorders nothing
_SINGLE = 2.0**-22  # float32's rounding
_SCALES = 1e-140, 1e140  # outside these, a square underflows or overflows

_Finding = tuple[Array, str, float]  # origins, what befell them, and how far that may move an energy


def audited(compiled: Compiled) -> Compiled:
    program = compiled.program
    findings = [*_erased(program.problem), *_misread(program), *_cancelled(program), *_straightened(program)]
    found = (
        Caveat(program.origins[origin].label, f"the release that saved it {fault}: compile H again", error)
        for origins, fault, error in findings
        for origin in np.unique(origins)
    )
    caveats = tuple(dict.fromkeys(found))
    problem = written = replace(_narrowed(program.problem), caveats=caveats)
    if compiled.problem is not program.problem:
        written = replace(_narrowed(compiled.problem), caveats=caveats)
    layout = replace(compiled.layout, program=replace(program, problem=problem))
    return _with_verdict(replace(compiled, layout=layout, stated=written))


def _allowance(problem: Problem) -> Array:
    """Today's tolerances. The old ones tell how large the terms were before any cancelled."""
    conditions = problem.conditions
    written = 2 * ROUNDING * conditions.tolerance / _TOLERANCE
    return np.asarray(np.maximum(problem.noise.tolerances(conditions.rows), written))


def _narrowed(problem: Problem) -> Problem:
    """So that decoding forgives no real miss, and ``fix`` and ``bind`` erase nothing more.

    Cut-off fractions and variables far from 0 keep their tolerance, since the file may lack their digits.
    """
    conditions = problem.conditions
    if not len(conditions):
        return problem

    def is_cut_off(rows: Rows) -> Array:
        return any_by(rows.row[with_fractions_restored(rows).coef != rows.coef], rows.count)

    symbols = problem.symbols
    lossy = is_far(symbols.lower, symbols.upper) & symbols.is_number
    for node in problem.nodes:
        lossy[node.uses.ids] = np.any(list(map(is_cut_off, node.args)), axis=0)
    kept = is_cut_off(conditions.rows) | conditions.rows.touching(problem.above(lossy))
    tolerance = np.minimum(conditions.tolerance, np.where(kept, np.inf, _allowance(problem)))
    return replace(problem, conditions=replace(conditions, tolerance=tolerance))


def _erased(problem: Problem) -> Iterator[_Finding]:
    """A condition that held to within its tolerance left an empty row, and that tolerance."""
    symbols, conditions = problem.symbols, problem.conditions
    tolerance, step = conditions.tolerance, symbols.step[symbols.is_number]
    is_long = (symbols.box.magnitude[symbols.is_number] > _LONG * step).any()
    wide = (tolerance > 0) & (is_long | (tolerance >= _FINEST * step.min(initial=1.0)))
    # Whole coefficients on whole numbers miss by 1 or not at all.
    if is_whole(np.concatenate([step, symbols.lower, symbols.upper])).all():
        wide &= (tolerance != _WHOLE_TOLERANCE) | any(each.kind == "atom" for each in problem.origins)
    fault = "dropped it as always true, but within a tolerance wide enough to hide a violation"
    yield conditions.origin[wide & (conditions.rows.lengths == 0)], fault, 0.0


def _misread(program: Program) -> Iterator[_Finding]:
    """The conditions whose limits fell on the wrong side of a grid point."""
    problem, conditions = program.problem, program.problem.conditions
    if not len(conditions):
        return
    rows, sense, origin = conditions.rows, conditions.sense, conditions.origin
    indexed = program.symbols.to_index(program.lowered(with_fractions_restored(rows)))
    step, start, allowed = spacing(indexed), indexed.constants(), _allowance(problem)
    with np.errstate(all="ignore"):
        miss, single = start - np.rint(start / step) * step, rows.coef.astype(np.float32)
    forgiven = np.select([sense == Sense.AT_MOST, sense == Sense.BELOW], [miss, -miss], np.abs(miss))
    swallowed = (step > 0) & (step <= 2 * conditions.tolerance) & (sense == Sense.PENALTY)
    fault = "enforced it only to within a tolerance that is too wide for its data"
    yield origin[(forgiven > allowed) & (forgiven <= conditions.tolerance) | swallowed], fault, math.inf

    # A float64 that float32 holds, with all its digits in use, was a float32.
    at = np.flatnonzero((single == rows.coef) & (single.view(np.uint32) & 0xFFF > 0))
    at = at[widened(single[at]) != rows.coef[at]] if len(at) else at
    clear = (np.abs(miss) <= allowed) | (np.abs(miss) > _SINGLE * rows.mass(problem.ranges.magnitude))
    fault = "took its float32 data at their binary values, which may have moved its limit"
    yield origin[any_by(rows.row[at], rows.count) & ~clear], fault, math.inf

    for rows, origin in _squared(problem):
        size = max_by(rows.row, rows.sizes(problem.strides) * ~rows.is_constant, rows.count)
        fault = "squared terms whose squares float64 cannot hold"
        yield origin[(size > _SCALES[1]) | ((size > 0) & (size < _SCALES[0]))], fault, math.inf


def _squared(problem: Problem) -> list[tuple[Rows, Array]]:
    arguments = [(arg, node.uses.origin) for node in problem.nodes for arg in node.args]
    return [(problem.conditions.rows, problem.conditions.origin), *arguments]


def _cancelled(program: Program) -> Iterator[_Finding]:
    """Products of numbers far from 0, whose terms dwarf the differences that they stand for."""
    problem, symbols = program.problem, program.symbols
    far = is_far(symbols.lower, symbols.upper) & symbols.is_number
    if not far.any():
        return
    magnitude = np.nan_to_num(program.ranges.magnitude, posinf=1.0)
    steps = np.where(symbols.is_number, symbols.step, 1.0)
    inexact = ~(is_whole(symbols.step) & is_whole(symbols.lower))
    for written, origin in (problem.objective, np.arange(problem.objective.count)), *_squared(problem):
        rows = program.lowered(written)
        varying, mass = rows.only(~rows.is_constant), rows.mass(magnitude)
        multiplied = any_by(
            rows.row[(rows.holding(far) > 0) & (rows.holding(symbols.is_number) > 1)], rows.count
        )
        rounds = (
            any_by(rows.row[~is_whole(rows.coef)], rows.count) | rows.touching(inexact) | (mass >= 2.0**53)
        )
        lost = rounding(rows, mass) > _DIGITS * min_by(varying.row, varying.sizes(steps), rows.count)
        fault = "multiplied out numbers far from 0, and lost digits that may matter"
        yield origin[multiplied & rounds & lost], fault, math.inf


def _straightened(program: Program) -> Iterator[_Finding]:
    for node in program.problem.nodes:
        if isinstance(node.curve, Polyline):
            m = program.symbols.simplify(node.curve.operands(node.args)[1])
            bounds, breaks = m.bounds(program.ranges), node.curve.outline(node.uses.parameters)[1].T
            inside = np.minimum(breaks - bounds.lower, bounds.upper - breaks)
            noise = rounding(m, m.mass(program.ranges.magnitude))
            missed = ((inside > noise) & (inside <= _KINK_TOLERANCE * bounds.magnitude)).any(axis=0)
            yield node.uses.origin[missed], "left out a kink near the end of its range", math.inf


def _with_verdict(compiled: Compiled) -> Compiled:
    """A quantised model's stored verdict built on that of the model before rounding, at derived weights."""
    if not (own := compiled.quantization):
        return compiled
    slots, stored = compiled.program.slots, own.guarantee
    source = compiled.unquantized.with_given(slots.purpose == Purpose.FACTOR, slots.weight)
    source = replace(source, overrides={})
    today, proven, error, reasons = source.guarantee, stored.proven, stored.error, stored.reasons
    # The stored error has the atoms' share already.
    more = today.error - float(source.weights.errors.sum()) if math.isfinite(error) else 0.0
    if source.problem.caveats or more > 0 or (proven and not today.proven):
        news = today.reasons[: max(1, len(source.problem.caveats))]
        proven, error, reasons = proven and today.proven, error + more, [*news, *reasons]
    mass = abs(own.offset) + np.abs(own.shares.linear).sum() + 4 * np.abs(own.shares.upper.data).sum()
    if mass >= 2.0**53:
        reason = "the release that saved it chose a scale at which float64 rounds energies: compile H again"
        proven, error, reasons = False, error + float(ROUNDING * mass / own.scale), [reason, *reasons]
    return replace(compiled, quantization=replace(own, guarantee=Guarantee(error, proven, reasons)))
