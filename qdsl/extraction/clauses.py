"""Writing logic without the indicators that it does not need.

A clause such as "b, or else m <= 0" is the row m <= M·b, where M is the most that m can be. Every target
gains: the row is linear, costs no bit for the indicator, and need not lie on a grid.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by, is_whole, run_starts
from qdsl.ir.discrete import Signum
from qdsl.ir.problem import Conditions, Node, Problem, Sense, Uses
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Code, Role
from qdsl.reductions.centring import added_up
from qdsl.reductions.settling import waiting

_BELOW, _AT, _ABOVE = range(3)


def without_needless_indicators(problem: Problem) -> Problem:
    if not any(isinstance(node.curve, Signum) for node in problem.nodes):
        return problem
    plain = _with_big_m(_without_plain_signs(problem))
    return added_up(plain).covering(plain.conditions.rows)


def _without_plain_signs(problem: Problem) -> Problem:
    """The sign of a number with two values, as in b == 1, is linear in it.

    A side that m cannot reach takes its neighbour's level, so that m != 0 is m > 0 where m is never negative.
    """
    symbols, box, nodes = problem.symbols, problem.ranges, []
    ids, lines = np.zeros(0, dtype=np.int64), Rows.zeros(0)
    is_open, reals = problem.above(symbols.is_open), problem.catalog.reals(np.flatnonzero(symbols.is_number))
    may_leave_grid = problem.above(any_by(reals, len(symbols)) & ~symbols.is_binary)

    def rewritten(rows: Rows) -> Rows:
        changed = rows.substitute(ids, lines, symbols.simplify)
        is_exact = is_whole(changed.coef).all()  # or else only centring may add its terms up
        return symbols.simplify(changed) if changed is not rows and is_exact else changed

    for node in problem.nodes:
        node = replace(node, args=tuple(map(rewritten, node.args)))
        if isinstance(curve := node.curve, Signum):
            (m,), parameters = node.args, node.uses.parameters.copy()
            bounds, step = m.bounds(box), curve.step(parameters)
            ends = np.stack([bounds.lower, bounds.upper], axis=1)
            nearest = np.clip(np.arange(3), *curve.side(ends, parameters).T[..., None])
            settled = ~is_open[node.uses.ids]
            parameters[settled, :3] = np.take_along_axis(parameters, nearest, 1)[settled]
            first, last = curve.value([ends], parameters).T
            two = (bounds.width == step) & (curve.tolerance(parameters) == 0) & (np.frexp(step)[0] == 0.5)
            two &= ~m.touching(may_leave_grid)
            plain = np.flatnonzero(settled & (two | (np.ptp(curve.levels(parameters), axis=1) == 0)))
            line = ((m - bounds.lower) * ((last - first) / step) + first).take(plain).merged()
            ids, lines = np.append(ids, node.uses.ids[plain]), Rows.stack([lines, line])
            node = replace(node, uses=replace(node.uses, parameters=parameters))
        nodes.append(node)
    return replace(replace(problem, nodes=()).mapped(rewritten), nodes=tuple(nodes)).pruned()


def _with_big_m(problem: Problem) -> Problem:
    signs = [node for node in problem.nodes if isinstance(node.curve, Signum)]
    if not signs or not len(conditions := problem.conditions):
        return problem
    args, uses = Rows.stack([n.args[0] for n in signs]), Uses.joined([n.uses for n in signs])
    atoms = Node(Signum(), (args,), uses)
    row, chosen, sign = _literals(problem, atoms)
    if not len(row):
        return problem
    atoms, clauses = atoms.take(chosen), conditions.take(row)
    levels, step = Signum().levels(atoms.uses.parameters), Signum().step(atoms.uses.parameters)
    fails = (levels == 1) == (sign > 0)[:, None]
    excuses = (Rows.of(atoms.uses.ids, sign) + 1.0 * (sign < 0) - clauses.rows).merged()
    # As with any other condition, a violation of one step should cost at least the weight.
    scale = np.where(
        Signum().has_grid(atoms.uses.parameters) & (step < 1), 2.0 ** np.ceil(-np.log2(step)), 1.0
    )
    stated = [conditions.take(~any_by(row, len(conditions)))]
    for side, way in ((_ABOVE, 1.0), (_BELOW, -1.0)):
        at = np.flatnonzero(fails[:, side])
        m, strict = atoms.args[0].take(at) * way, fails[at, _AT]
        most = np.maximum(m.bounds(problem.ranges).upper, 0.0)
        big_m = step[at] * (np.ceil(most / step[at]) + strict)
        stated.append(
            replace(
                clauses.take(at),
                rows=(m - excuses.take(at) * big_m) * scale[at],
                sense=np.where(strict, Sense.BELOW, Sense.AT_MOST).astype(np.int8),
                tolerance=Signum().tolerance(atoms.uses.parameters)[at] * scale[at],
            )
        )
    joined = Conditions.joined(stated)
    order = np.lexsort((joined.element, joined.origin))
    return replace(problem, conditions=joined.take(order)).pruned()


def _literals(problem: Problem, atoms: Node) -> tuple[Array, Array, Array]:
    """The clauses that are to lose an indicator, its position among ``atoms``, and its coefficient."""
    symbols, conditions, size = problem.symbols, problem.conditions, len(problem.symbols)
    rows, (args,), levels = conditions.rows, atoms.args, Signum().levels(atoms.uses.parameters)
    is_truth = symbols.is_binary | (np.arange(size) == ONE)
    is_truth[atoms.uses.ids] = (levels >= 0).all(axis=1)
    is_clause = (conditions.sense == Sense.AT_MOST) & (rows.bounds(problem.ranges).upper == 1)
    is_clause &= ~rows.touching(~is_truth) & ~any_by(rows.row[~is_whole(rows.coef)], rows.count)

    position = np.full(size, -1)
    position[atoms.uses.ids] = np.arange(len(atoms.uses))
    terms = rows.only(is_clause[rows.row] & (np.abs(rows.coef) == 1) & ~rows.ids[1:].any(axis=0))
    terms = terms.only(position[terms.ids[0]] >= 0)
    at = position[terms.ids[0]]
    fails = (levels[at] == 1) == (terms.coef > 0)[:, None]
    is_gap = fails[:, _AT] & ~fails[:, _BELOW] & ~fails[:, _ABOVE]  # m != 0 is no one row

    readers = [problem.objective, rows, *(arg for node in problem.nodes for arg in node.args)]
    is_shared = np.bincount(np.concatenate([each.ids.ravel() for each in readers]), minlength=size) > 1
    varying, has_grid = args.only(~args.is_constant), Signum().has_grid(atoms.uses.parameters)
    coded = ((symbols.code == Code.ONE_HOT) | (symbols.code == Code.DOMAIN_WALL)) & (
        symbols.role == Role.VARIABLE
    )
    is_free = (varying.lengths == 1) & varying.touching(coded)
    worth = ~is_gap & (~has_grid[at] | ~(is_shared[terms.ids[0]] | is_free[at]))
    worth &= ~waiting(problem)[terms.ids[0]]  # its range and its grid are not known yet

    # One from each clause: that with the most steps, which would have cost the most bits.
    steps = (args.bounds(problem.ranges).width / Signum().step(atoms.uses.parameters))[at]
    order = np.flatnonzero(worth)[np.lexsort((-steps[worth], terms.row[worth]))]
    first = order[run_starts(terms.row[order])]
    return terms.row[first], at[first], terms.coef[first]
