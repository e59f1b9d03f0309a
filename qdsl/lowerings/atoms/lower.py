"""Replacing every atom by a polynomial, innermost first: a linear part, and a form for each bend."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.analysis.exposure import Exposure
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, first_true, sum_by, times
from qdsl.ir.curves import Discrete, Polyline
from qdsl.ir.discrete import Lookup
from qdsl.ir.grids import NEARLY, common_unit
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Node, Problem
from qdsl.ir.program import Draft, Program
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Role
from qdsl.ir.tolerance import finest_terms
from qdsl.lowerings.atoms import LOWERINGS
from qdsl.lowerings.atoms.base import Bends, Lowered
from qdsl.lowerings.atoms.extrema import as_capped_sums
from qdsl.lowerings.atoms.tabulation import keep_keys
from qdsl.lowerings.base import cheapest
from qdsl.lowerings.conditions.tables import without_lowered
from qdsl.reductions.settling import waiting


def lower_atoms(program: Program) -> Program:
    """The objective becomes blocks, and ``values`` says what to write for an atom in a condition."""
    draft, merged = Draft(program), as_capped_sums(program.problem)
    problem = without_lowered(merged, program.enforcement)
    if problem.nodes:
        exposure = Exposure.of(problem, program.relaxed)
        for node in _with_forms(draft, problem):
            _lower(draft, node, exposure)
    if problem is not program.problem:
        _pass_over(draft, problem)
    for lowering in LOWERINGS if problem.nodes else ():
        lowering.finish(draft)
    draft.add_block(_objective(draft.program, problem), np.arange(problem.objective.count))
    return draft.program


def _objective(program: Program, problem: Problem) -> Rows:
    """Lowering sorts what it is given, so a long objective's plain quadratic is kept apart."""
    if not (problem.nodes and problem.has_long_objective):
        return program.lowered(problem.objective)
    quadratic, others = problem.quadratic_apart()
    return problem.objective if (lowered := program.lowered(others)) is others else quadratic + lowered


def _with_forms(draft: Draft, problem: Problem) -> tuple[Node, ...]:
    """The atoms that can be lowered now. The others have only their ranges, until ``bind`` lowers again."""
    if not (waits := waiting(problem)).any():
        return problem.nodes
    _keep_ranges(draft, np.flatnonzero(waits))
    draft.update(provisional=True)
    parts = (node.take(np.flatnonzero(~waits[node.uses.ids])) for node in problem.nodes)
    return tuple(node for node in parts if len(node.uses))


def _keep_ranges(draft: Draft, atoms: Array) -> None:
    ranges, relaxed = draft.program.ranges.copy(), draft.program.relaxed.copy()
    ranges[atoms] = relaxed[atoms] = draft.program.problem.ranges[atoms]
    draft.update(ranges=ranges, relaxed=relaxed)


def _pass_over(draft: Draft, remaining: Problem) -> None:
    """Atoms that were dropped or merged keep their ranges, for the weights, and their labels as keys."""
    program, dropped = draft.program, np.flatnonzero(~remaining.mentioned())
    _keep_ranges(draft, dropped[program.symbols.role[dropped] == Role.ATOM])
    origins = [node.uses.origin for node in program.problem.nodes if isinstance(node.curve, Polyline)]
    keyless = np.setdiff1d(np.concatenate([[0], *origins]), program.slots.origin)
    keep_keys(draft, keyless, np.zeros_like(keyless))


def _lower(draft: Draft, node: Node, exposure: Exposure) -> None:
    program, count = draft.program, len(node.uses)
    args = [arg.bounds(program.ranges) for arg in node.args]
    if isinstance(node.curve, Polyline):
        (values, relaxed, rounding), bends = _kinks(program, node, node.curve, exposure)
    elif isinstance(node.curve, Discrete):
        (values, relaxed, rounding), bends = _jumps(program, node, node.curve, exposure)
    else:
        (arg,), zeros = node.args, np.zeros(count)
        values, relaxed, rounding = Rows.zeros(count), Interval.zeros(count), zeros
        bends = _whole(program, node, arg, exposure)
    offered = [each for each in LOWERINGS if isinstance(bends.curve, each.curves)]
    for lowering, chosen in cheapest(offered, draft, bends):
        part = lowering.emit(draft, chosen)
        values += (part.values * chosen.sign).into(chosen.parent, count)
        relaxed += (part.relaxed * chosen.sign).summed(chosen.parent, count)
        rounding = rounding + sum_by(chosen.parent, part.rounding, count)
    _record(draft, node, args, Lowered(draft.symbols.simplify(values), relaxed, rounding))


def _whole(program: Program, node: Node, arg: Rows, exposure: Exposure) -> Bends:
    """Each atom as one bend."""
    count = len(node.uses)
    place = {
        "parent": np.arange(count),
        "suffix": np.full(count, ""),
        "sign": np.ones(count),
        "v": np.zeros(count),
    }
    m = {
        "m": program.lowered(arg),
        "bounds": arg.bounds(program.ranges),
        "relaxed": arg.bounds(program.relaxed),
    }
    return Bends(**node.uses.columns, curve=node.curve, exposure=exposure, **place, **m)  # type: ignore[arg-type]


def _jumps(program: Program, node: Node, curve: Discrete, exposure: Exposure) -> tuple[Lowered, Bends]:
    """The atoms that have one value, and the others."""
    arg, parameters = program.symbols.simplify(curve.operand(node.args)), node.uses.parameters
    if (use := first_true(arg.sensitivity(program.ranges, program.drift) > 0)) is not None:
        raise QdslError(
            f"{program.problem.title(node.uses.origin[use])!r} jumps, so it needs its argument exactly, "
            "and an atom in that is only approximated: round that atom's data, or write it with Lookup"
        )
    bends = replace(_whole(program, node, arg, exposure), curve=curve.flat)
    if isinstance(curve, Lookup):  # whole entries have exact differences, so a condition still finds its grid
        unit = common_unit(parameters)
        whole = np.where(np.isnan(unit)[:, None], parameters, np.rint(parameters / unit[:, None]))
        bends = replace(bends, parameters=whole, sign=np.nan_to_num(unit, nan=1.0))
    bounds = curve.bounds([each.bounds(program.ranges) for each in node.args], parameters)
    constant = np.where(bounds.width == 0, bounds.lower, 0.0)
    return Lowered(Rows.constant(constant), Interval(constant, +constant), 0 * constant), bends.take(
        bounds.width > 0
    )


def _kinks(program: Program, node: Node, curve: Polyline, exposure: Exposure) -> tuple[Lowered, Bends]:
    """The linear part, which takes in the kinks that the argument never crosses, and the other kinks."""
    base, written = curve.operands(node.args)
    written = program.symbols.simplify(written)
    height, breaks, slopes = curve.outline(node.uses.parameters)
    m, bounds, relaxed = (
        program.lowered(written),
        written.bounds(program.ranges),
        written.bounds(program.relaxed),
    )
    # The first kink has the function's own slopes, and each later one adds its bend.
    left = np.zeros(breaks.shape)
    right = slopes[:, 1:] - slopes[:, :-1]
    left[:, 0], right[:, 0] = slopes[:, 0], slopes[:, 1]
    finest = finest_terms(program.problem, written)
    noise = np.minimum(8 * ROUNDING * written.mass(program.ranges.magnitude), NEARLY * finest)[:, None]
    above, below = bounds.lower[:, None] >= breaks - noise, bounds.upper[:, None] <= breaks + noise
    bent = ~above & ~below & (left != right)
    straight = np.where(bent, 0.0, np.where(above, right, left))
    slope, intercept = straight.sum(axis=1), height - (straight * breaks).sum(axis=1)
    values, reach = program.lowered(base), base.bounds(program.relaxed)
    if np.count_nonzero(slope) or np.count_nonzero(intercept):
        values, reach = values + m * slope + intercept, reach + relaxed * slope + intercept
    line = Lowered(values, reach, np.full(len(slope), curve.error))
    parent, order = np.nonzero(bent)
    sign, v = np.sign(right - left)[bent], breaks[bent]
    outline = np.zeros((len(v), 4))
    outline[:, 2], outline[:, 3] = sign * left[bent], sign * right[bent]
    return line, Bends(
        **node.uses.take(parent).columns | {"parameters": outline},
        curve=Polyline(),
        exposure=exposure,
        parent=parent,
        suffix=np.char.add("_", order.astype(str)) if breaks.shape[1] > 1 else np.full(len(v), ""),
        sign=sign,
        v=v,
        m=(m.take(parent) - v if np.count_nonzero(v) else m.take(parent)).merged(),
        bounds=bounds[parent] + -v,
        relaxed=relaxed[parent] + -v,
    )


def _record(draft: Draft, node: Node, args: list[Interval], lowered: Lowered) -> None:
    program, ids, parameters = draft.program, node.uses.ids, node.uses.parameters
    ranges, relaxed = program.ranges.copy(), program.relaxed.copy()
    rounding, drift = program.rounding.copy(), program.drift.copy()
    ranges[ids] = node.curve.bounds(args, parameters).widened(lowered.rounding)
    relaxed[ids] = lowered.relaxed.hull(ranges[ids])
    rounding[ids] = drift[ids] = lowered.rounding
    if program.drift.any():
        for arg, slope in zip(node.args, node.curve.slopes(args, parameters), strict=True):
            drift[ids] += times(slope.magnitude, arg.sensitivity(ranges, program.drift))
    values = program.values + lowered.values.into(ids, program.values.count)
    draft.update(ranges=ranges, relaxed=relaxed, values=values, rounding=rounding, drift=drift)
