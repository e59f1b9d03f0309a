"""Replacing every atom by a polynomial in new auxiliary numbers, innermost first."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.analysis.exposure import Exposure
from qdsl.ir.arrays import Array, any_by, times
from qdsl.ir.curves import Smooth, Square
from qdsl.ir.grids import NEARLY
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Node, Problem, Sense
from qdsl.ir.program import UNIT, Application, Draft, Program, Purpose, Rule
from qdsl.ir.rows import Rows
from qdsl.lowerings.kinks import Lowering, lower_polyline, slack_step
from qdsl.lowerings.wolfe.form import instantiate, symbols
from qdsl.lowerings.wolfe.routes import derive


def lower_atoms(program: Program) -> Program:
    """The objective becomes blocks, and ``values`` says what to write for an atom in a condition."""
    draft, problem = Draft(program), program.problem
    if problem.nodes:
        exposure = Exposure.of(problem, program.relaxed)
        for node in problem.nodes:
            if isinstance(node.curve, Square):
                lowering = _lower_square(draft, node, exposure)
            elif isinstance(node.curve, Smooth):
                lowering = _lower_smooth(draft, node, node.curve, exposure)
            else:
                lowering = lower_polyline(draft, node, exposure)
            _record(draft, node, lowering)
        _pin_values(draft)
    draft.add_block(draft.program.lowered(problem.objective), np.arange(problem.objective.count))
    return draft.program


def _record(draft: Draft, node: Node, lowering: Lowering) -> None:
    program, ids, parameters = draft.program, node.uses.ids, node.uses.parameters
    honest, wide = program.ranges.copy(), program.relaxed.copy()
    rounding, drift = program.rounding.copy(), program.drift.copy()
    honest[ids] = node.curve.bounds([arg.bounds(honest) for arg in node.args], parameters).widened(
        lowering.rounding
    )
    wide[ids] = lowering.wide.hull(honest[ids])
    rounding[ids] = drift[ids] = lowering.rounding
    if program.drift.any():
        slopes = node.curve.slopes([arg.bounds(honest) for arg in node.args], parameters)
        for arg, slope in zip(node.args, slopes, strict=True):
            drift[ids] += times(slope.magnitude, arg.sensitivity(honest, program.drift))
    values = program.values + lowering.values.into(ids, program.values.count)
    draft.update(ranges=honest, relaxed=wide, values=values, rounding=rounding, drift=drift)


def _add_squares(draft: Draft, bases: Rows, factor: Rows, origin: Array, element: Array) -> None:
    """``factor · bases²``, where a factor with placeholders in it needs a slot."""
    open_ = np.flatnonzero(factor.touching(draft.symbols.is_open))
    slot, gain = np.full(bases.count, UNIT), factor.constants()
    slot[open_] = draft.add_slots(Purpose.FACTOR, origin[open_], element[open_], factor.take(open_), 1.0)
    gain[open_] = 1.0
    draft.add_block(bases, origin, slot, gain, squared=True)


def _lower_square(draft: Draft, node: Node, exposure: Exposure) -> Lowering:
    uses, base = node.uses, draft.program.lowered(node.args[0])
    direct = exposure.direct[uses.ids]
    kept, inner = np.flatnonzero(direct), base.only(~direct[base.row])
    bases = base if direct.all() else base.take(kept)
    _add_squares(draft, bases, exposure.cofactor.take(uses.ids[kept]), uses.origin[kept], uses.element[kept])
    wide = node.args[0].bounds(draft.program.relaxed).squared()
    return Lowering(draft.symbols.simplify(inner * inner), wide, np.zeros(len(uses)))


def _lower_smooth(draft: Draft, node: Node, curve: Smooth, exposure: Exposure) -> Lowering:
    program, uses, count = draft.program, node.uses, len(node.uses)
    m, honest = program.lowered(node.args[0]), node.args[0].bounds(program.ranges)
    knots, reach = curve.knots(uses.parameters), curve.reach(honest, uses.parameters)
    step, on_grid = slack_step(draft, (m - knots[:, 0]).merged(), reach, uses.bits)
    for knot in knots.T[1:]:
        steps_apart = (knot - knots[:, 0]) / step
        on_grid &= np.abs(steps_apart - np.rint(steps_apart)) <= NEARLY
    while True:
        slacks, constants = curve.slacks(honest, step, uses.parameters)
        too_long = (uses.bits > 0) & np.any([slack.steps >= 2**uses.bits for slack in slacks], axis=0)
        if not too_long.any():
            break
        step, on_grid = np.where(too_long, 1.25 * step, step), on_grid & ~too_long

    record = Application(curve.route, curve, uses.ids, uses.origin, uses.element, np.ones(count), constants)
    unknowns = {"m": m}
    for slack in slacks:
        ids = draft.add_numbers(slack.name, uses.origin, uses.element, slack.step * slack.steps, slack.steps)
        draft.add_rule(Rule(ids, slack.best(unknowns), sign=slack.sign))
        record.numbers[slack.name], unknowns[slack.name] = ids, Rows.of(ids)
    form = derive(curve.route, curve)[-1]
    ((gain, base),) = form.squares
    bases = draft.symbols.simplify(instantiate(base, constants, unknowns, count))
    _add_squares(draft, bases, exposure.cofactor.take(uses.ids) * float(gain), uses.origin, uses.element)
    draft.update(applications=(*draft.program.applications, replace(record, step=step, on_grid=on_grid)))

    wide = curve.bounds([node.args[0].bounds(program.relaxed)], uses.parameters)
    rounding = np.where(on_grid | (reach <= 0), 0.0, float(gain) * step**2 / 4)
    return Lowering(
        draft.symbols.simplify(instantiate(form.value, constants, unknowns, count)), wide, rounding
    )


def soft_slopes(problem: Problem, box: Interval, weights: Interval) -> Interval:
    """How the objective, with the penalties that users wrote out, changes with each atom."""
    conditions, atoms = (
        problem.conditions,
        any_by(np.concatenate([n.uses.ids for n in problem.nodes]), len(box.lower)),
    )
    objective = problem.objective.only(problem.objective.holding(atoms) > 0)
    written = conditions.rows.only(conditions.sense[conditions.rows.row] == Sense.PENALTY)
    return problem.backpropagate(box, objective.gradient(box) + written.gradient(box, weights))


def hard_slopes(problem: Problem, box: Interval) -> Interval:
    """Negative where raising an atom could hide a violation, and positive where lowering it could."""
    sense = problem.conditions.sense
    two_sided = (sense == Sense.EQUAL) | (sense == Sense.UNEQUAL)
    seeds = Interval(-two_sided.astype(float), (sense != Sense.PENALTY).astype(float))
    return problem.backpropagate(box, problem.conditions.rows.gradient(box, seeds))


def _pin_values(draft: Draft) -> None:
    """Add z1·z2 = 0 to each value that something could gain by overstating."""
    program, count = draft.program, len(draft.program.problem.conditions)
    if not any(each.route == "value" for each in program.applications):
        return
    any_weight = Interval(np.zeros(count), np.ones(count))
    slopes = soft_slopes(program.problem, program.relaxed, any_weight).hull(
        hard_slopes(program.problem, program.relaxed)
    )
    applications = []
    for each in program.applications:
        if each.route == "value":
            index = np.flatnonzero((slopes[each.atom] * each.sign).lower < 0)
            slot = np.full(len(each.atom), UNIT)
            slot[index] = draft.add_slots(Purpose.COMPLEMENT, each.origin[index], each.element[index])
            sides = {name: Rows.of(ids[index]) for name, ids in each.numbers.items()}
            term = derive("pinned", each.curve)[-1].complement / symbols("C")
            rows = draft.symbols.simplify(instantiate(term, {}, sides, len(index)))
            draft.add_block(rows, each.origin[index], slot[index])
            each = replace(each, slots=each.slots | {"C": slot})
        applications.append(each)
    draft.update(applications=tuple(applications))
