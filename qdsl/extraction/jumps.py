"""Fitting the curves that jump to the grids of their arguments."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array, any_by, first_true
from qdsl.ir.curves import Discrete, Polyline, Square
from qdsl.ir.derived import WaitingDivision
from qdsl.ir.discrete import Lookup, Reciprocal, Signum
from qdsl.ir.grids import NEARLY, common_unit, spacing, unit
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Node, Problem
from qdsl.ir.rows import ROUNDING, Rows

_MAX_DIVISORS = 2**12


class Lattice:
    """Every value of an atom is a whole multiple of its entry in ``units``, which is NaN if none is known."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.units = problem, np.ones(len(problem.symbols))
        self.box = problem.symbols.index_box.copy()
        for node in problem.nodes:
            ids = node.uses.ids
            self.units[ids] = self._of_atoms(node)
            self.box[ids] = problem.ranges[ids] * np.nan_to_num(1 / self.units[ids])

    def counted(self, rows: Rows) -> tuple[Rows, Array]:
        """The rows over whole numbers, and which of them are not so, for an atom with no unit."""
        indexed = self.problem.symbols.to_index(rows).merged()
        coef = indexed.coef * self.units[indexed.ids].prod(axis=0)
        lost = any_by(indexed.row[np.isnan(coef)], rows.count)
        return replace(indexed, coef=coef).only(~lost[indexed.row]), lost

    def spacing(self, rows: Rows) -> Array:
        """The step between each row's values: 1 for a constant, and NaN if there is none."""
        counted, lost = self.counted(rows)
        step = spacing(counted)
        return np.where(lost, np.nan, np.where(step == 0, 1.0, step))

    def _unit(self, rows: Rows) -> Array:
        counted, lost = self.counted(rows)
        return np.where(lost, np.nan, np.where(counted.lengths > 0, unit(counted, self.box), 0.0))

    def _of_atoms(self, node: Node) -> Array:
        curve, parameters = node.curve, node.uses.parameters
        if isinstance(curve, Discrete):
            return common_unit(curve.heights(parameters))
        if isinstance(curve, Square):
            return common_unit(self._unit(node.args[0])[:, None] ** 2)
        if not isinstance(curve, Polyline) or curve.error:
            return np.full(len(parameters), np.nan)
        (base, m), (height, breaks, slopes) = curve.operands(node.args), curve.outline(parameters)
        run = common_unit(np.column_stack([self._unit(m), breaks]))
        return common_unit(np.column_stack([self._unit(base), height, slopes * run[:, None]]))


def calibrated(problem: Problem, written: Problem | None = None) -> Problem:
    """With each sign's tolerance and step, and with every index and dividend checked.

    A tolerance also covers the rounding of the terms as they were ``written``.
    """
    if not any(isinstance(node.curve, Discrete) for node in problem.nodes):
        return problem
    lattice, tolerances, nodes = Lattice(problem), np.zeros(len(problem.symbols)), []
    for node in written.nodes if written else ():
        if isinstance(node.curve, Signum):
            tolerances[node.uses.ids] = problem.noise.tolerances(node.args[0])
    for node in problem.nodes:
        if isinstance(node.curve, Signum):
            node = _with_grid(lattice, node, tolerances[node.uses.ids])
        elif isinstance(node.curve, Discrete):
            _check_whole(lattice, node)
        nodes.append(node)
    return replace(problem, nodes=tuple(nodes))


def _with_grid(lattice: Lattice, node: Node, tolerance: Array) -> Node:
    """With no grid, the step is as small as any change of sign, so the slope that it implies still holds."""
    problem, (m,), parameters = lattice.problem, node.args, node.uses.parameters
    tolerance = np.max([tolerance, Signum().tolerance(parameters), problem.noise.tolerances(m)], axis=0)
    step, least = lattice.spacing(m), ROUNDING * m.mass(problem.ranges.magnitude)
    has_grid = ~np.isnan(step)
    step = np.where(has_grid, step, np.where(least, least, 1.0))
    parameters = np.column_stack([Signum().levels(parameters), tolerance, step, has_grid])
    return replace(node, uses=replace(node.uses, parameters=parameters))


def _check_whole(lattice: Lattice, node: Node) -> None:
    problem, curve = lattice.problem, node.curve
    waits = isinstance(curve, WaitingDivision)  # then bind checks the divisor
    if waits and (use := first_true(np.isinf(problem.ranges.upper[node.uses.ids]))) is not None:
        raise QdslError(
            f"{_name(problem, node, use)} grows with its divisor, since the dividend can be negative: "
            "declare the divisor's placeholders with upper="
        )
    for axis, arg in enumerate(node.args[:1] if waits else node.args):
        counted, lost = lattice.counted(arg)
        miss = np.abs(counted.coef - np.rint(counted.coef)) * Rows.of(counted.ids).sizes(
            lattice.box.magnitude
        )
        what = "the dividend" if not isinstance(curve, Lookup) else f"index {axis}" if axis else "the index"
        if (use := first_true(lost | any_by(counted.row[miss > NEARLY], arg.count))) is not None:
            raise QdslError(f"{what} of {_name(problem, node, use)} may be a fraction, and must be whole")
        if isinstance(curve, Lookup):
            bounds, last = arg.bounds(problem.ranges), curve.lengths[axis] - 1
            if (use := first_true((bounds.lower < -NEARLY) | (bounds.upper > last + NEARLY))) is not None:
                raise QdslError(
                    f"{what} of {_name(problem, node, use)} runs from {bounds.lower[use]:g} to "
                    f"{bounds.upper[use]:g}, and the table from 0 to {last}: narrow its bounds or, if "
                    f"constraints keep it inside, write np.clip(index, 0, {last})"
                )


def as_lookup(problem: Problem, node: Node) -> Node:
    """1/m as a table over the grid of m. ``problem`` has the nodes beneath it."""
    assert isinstance(node.curve, Reciprocal)
    (m,), divisor, lattice = node.args, node.curve.divisor, Lattice(problem)
    if (problem.beneath(m) & problem.symbols.is_open).any():
        raise QdslError(
            f"cannot divide by {divisor}, which holds a placeholder beside a variable or in an atom: "
            "multiply through by it"
        )
    bounds, step, start = m.bounds(problem.ranges), lattice.spacing(m), lattice.counted(m)[0].constants()
    reach = (bounds + -start) * (1 / step)
    reach = Interval(np.ceil(reach.lower - NEARLY), np.floor(reach.upper + NEARLY))
    if not (bounds.width / step < _MAX_DIVISORS).all():
        raise QdslError(
            f"cannot divide by {divisor}, which has no grid of {_MAX_DIVISORS:,} values or fewer: multiply "
            "through by it, or write Function(m, np.reciprocal, tolerance)"
        )
    length = int(reach.width.max(initial=0)) + 1
    check_size(4.0 * length * m.count, "a table of reciprocals")
    lowest = start + step * reach.lower
    values = lowest[:, None] + step[:, None] * np.minimum(np.arange(length), reach.width[:, None])
    if (np.abs(values) <= ROUNDING * (bounds.magnitude + np.abs(start))[:, None]).any():
        raise QdslError(f"cannot divide by {divisor}, whose range includes {divisor} = 0: narrow its bounds")
    index = ((m - lowest) * (1 / step)).merged()
    return Node(Lookup((length,)), (index,), replace(node.uses, parameters=1 / values))


def _name(problem: Problem, node: Node, use: int) -> str:
    return repr(problem.title(node.uses.origin[use]))
