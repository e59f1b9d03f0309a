"""Checking a small model's QUBO against its H, by trying every bit pattern."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from qdsl.errors import SizeError
from qdsl.ir.arrays import Array, Sparse, min_by
from qdsl.ir.declaration import Declaration
from qdsl.language.constraints import Const, read_by_conditions
from qdsl.language.expression import Expr, Restated
from qdsl.language.graph import postorder
from qdsl.language.variables import Variables
from qdsl.model import Model
from qdsl.reductions.base import Keeps
from qdsl.results.decoded import Decoded
from qdsl.testing import exact

__all__ = ["Check", "check"]

MAX_ASSIGNMENTS = 2**14

_ENERGY_ROUNDING = 2e-15  # of the sizes of the QUBO's coefficients, added up: a few ulps
_OBJECTIVE_ROUNDING = 1e-11  # of the largest objective, which is summed here in another order
_LEAST_TOLERANCE = 1e-12  # where both of those are 0

Point = Callable[[Declaration], Array]  # an assignment, as each declaration's flat values


@dataclass(frozen=True)
class Check:
    """What brute force found.

    - ``model``: the model that was checked.
    - ``optimum``: the least objective of a feasible assignment, or None if there is none.
    - ``ground_energy``: the QUBO's least energy, over ``model.scale``.
    - ``ground_states``: the distinct assignments that have it, each a dict from label to value.
    - ``ground_states_feasible``: whether all of those are feasible.
    - ``error``: the largest gap between a feasible assignment's least energy and its objective.

    >>> from qdsl import Integer
    >>> found = check((Integer("n", 0, 3) - 2) ** 2)
    >>> found.optimum, found.ground_energy, found.error
    (0.0, 0.0, 0.0)
    """

    model: Model
    optimum: float | None
    ground_energy: float
    ground_states: list[dict[Any, float]]
    ground_states_feasible: bool
    error: float


def check(H: Expr, model: Model | None = None, *, max_bits: int = 24) -> Check:
    """Raise ``AssertionError`` if the QUBO falls short of its guarantee, or ``decode`` disagrees with H.

    H is evaluated as it was written, with its conditions in fractions, and not by the compiler. Pass
    ``model`` to check a bound, reweighted, fixed, tightened, tuned or quantised model of H. ``SizeError`` is
    raised past 16,384 assignments, or where the variables' bits and one coupled set of auxiliary bits pass
    ``max_bits``.

    >>> from qdsl import Binary, Const
    >>> a, b = Binary("a"), Binary("b")
    >>> check(-a - 2 * b + Const(0.6 * a + 0.6 * b <= 1)).ground_states
    [{'a': 0.0, 'b': 1.0}]
    """
    model = H.compile() if model is None else model
    if (rounded := model._compiled.quantization) and rounded.placement:  # its error is that of whole chains
        model = Model(model._compiled.quantized(rounded.contracted()))
    compiled, guarantee, scale = model._compiled, model.guarantee, model.scale
    layout, tightening = compiled.layout, compiled.tightening
    problem, variables = compiled.written.problem, compiled.written.layout.variables
    sizes = (problem.symbols.steps[variables[:64]] + 1).tolist()
    if math.prod(sizes) > MAX_ASSIGNMENTS:
        raise SizeError(f"check stops at {MAX_ASSIGNMENTS:,} assignments, and the model has more")

    linear, upper, offset = model.to_arrays()
    _expect(np.isfinite([linear.sum(), upper.sum(), offset]).all(), "a coefficient is not finite")
    own = int(layout.widths[layout.variables].sum())
    varying = _least_energies(linear, upper, own, max_bits)
    least, mass = (varying + offset) / scale, np.abs(linear).sum() + np.abs(upper.data).sum()
    index, valid_numbers = compiled.decode(np.pad(_patterns(own), ((0, 0), (0, layout.size - own))))
    assignment = np.asarray(np.ravel_multi_index(tuple(index), sizes) if sizes else [0])
    valid = valid_numbers.all(axis=0)

    grid = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
    values = problem.values_at(variables, grid)
    locate = cache(problem.catalog.locate)
    nodes = postorder(H)
    points = [partial(_declared, locate, column) for column in values.T]
    in_conditions = read_by_conditions(H)
    must_hold, may_hold = _feasibility(nodes, points, problem.catalog.fitted)
    objective = np.array([_objective(nodes, in_conditions, point) for point in points])
    rounding = _ENERGY_ROUNDING * (mass + abs(offset)) / scale
    tolerance = rounding + _OBJECTIVE_ROUNDING * np.abs(objective).max() + _LEAST_TOLERANCE

    decoded = Decoded(compiled.written, compiled.written.complete(grid))
    feasible = decoded.feasible
    for at in np.flatnonzero(~(np.abs(decoded.objectives - objective) <= tolerance)):
        # Fractions are slow, so they are asked only where cancellation may have spoilt our own floats.
        true = exact.evaluate(nodes, points[at])[H].item()
        objective[at], tolerance = float(true), max(tolerance, exact.ROUNDING * true.size)
        agrees = abs(decoded.objectives[at] - objective[at]) <= tolerance
        _expect(agrees, "decode gives another objective than H")
    _expect(np.where(feasible, may_hold, ~must_hold).all(), "decode judges feasibility differently from H")

    kept = feasible & ~tightening.removed(layout, grid) if tightening else feasible
    best = objective[feasible].min(initial=np.inf)
    if tightening:
        wanted = kept[feasible].all() if tightening.keeps == Keeps.FEASIBLE else not feasible.any()
        remains = tightening.keeps == Keeps.OPTIMUM and (objective[kept] <= best + tolerance).any()
        _expect(wanted or remains, "tighten removed an assignment that it had to keep")
    lowest = min_by(assignment[valid], least[valid], len(objective))
    error = float(np.abs(lowest - objective)[kept].max(initial=0.0))
    # A false slack may take the energy down, though not to the incumbent's, beyond the stated error.
    if tightening and compiled.program.multipliers.may_undercut.any():
        bar = best if tightening.incumbent is None else tightening.incumbent
        floor = bar - guarantee.error - tolerance
        lowest = np.where(lowest > floor, np.maximum(lowest, objective), lowest)
    if tightening and guarantee.proven:
        undercut = (objective - lowest)[feasible & ~kept].max(initial=0.0)
        _expect(undercut <= guarantee.error + tolerance, "a removed assignment has too low an energy")
    energies = compiled.energies(compiled.encode(grid[:, kept])) / scale
    for name, energy in (("the least energy", lowest[kept]), ("encode", energies)):
        found = np.abs(energy - objective[kept]).max(initial=0.0)
        message = f"{name} is off by {found:g}, and {guarantee.error:g} is guaranteed"
        _expect(found <= guarantee.error + tolerance, message)
    ground, allowed = varying <= varying.min() + 4 * _ENERGY_ROUNDING * mass, valid & feasible[assignment]
    sound = bool(allowed[ground].all())
    if guarantee.proven and feasible.any():
        _expect(sound, "a ground state is infeasible, but it is proven not to be")
        excess = objective[assignment[ground]].max() - best
        _expect(excess <= 2 * (guarantee.error + tolerance) + 4 * rounding, "a ground state is no optimum")

    labels = [problem.catalog.label(symbol) for symbol in variables]
    states = [
        dict(zip(labels, values[variables, each].tolist(), strict=True))
        for each in np.unique(assignment[ground])
    ]
    optimum = float(best) if feasible.any() else None
    return Check(model, optimum, float(least.min()), states, sound, error)


def _expect(holds: object, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def _patterns(bits: int) -> Array:
    return np.asarray(np.arange(2**bits)[:, None] >> np.arange(bits) & 1, dtype=np.int8)


def _least_energies(linear: Array, upper: Sparse, own: int, max_bits: int) -> Array:
    """For each pattern of the first ``own`` bits, the least energy over the others.

    Sets of other bits with no coupling between them are minimised apart.
    """
    count, coupled = connected_components(upper[own:, own:], directed=False)
    needed = own + np.bincount(coupled).max(initial=0)
    if needed > max_bits:
        raise SizeError(f"check stops at {max_bits} bits tried together, and the model needs {needed}")
    least = _extended(np.zeros(1), linear[:own], upper[:own, :own].toarray())
    for each in range(count):
        bits = np.append(np.arange(own), own + np.flatnonzero(coupled == each))
        least = _extended(least, linear[bits], upper[bits][:, bits].toarray()).reshape(-1, 2**own).min(axis=0)
    return least


def _extended(energies: Array, linear: Array, upper: Array) -> Array:
    """The energy of every pattern of all the bits, from that of every pattern of the first few."""
    for bit in range(len(energies).bit_length() - 1, len(linear)):
        field = np.full(1, linear[bit])
        for coupling in upper[:bit, bit]:
            field = np.concatenate([field, field + coupling])
        energies = np.concatenate([energies, energies + field])
    return energies


def _declared(locate: Callable[[Declaration], Array], column: Array, declaration: Declaration) -> Array:
    return np.asarray(column[locate(declaration)])


def _objective(nodes: list[Expr], in_conditions: set[Expr], point: Point) -> float:
    known: dict[Expr, Array] = {}
    for node in nodes:
        if isinstance(node, Variables):
            value = point(node.declaration)[node.places]
        elif isinstance(node, Restated) and node in in_conditions:
            value = known[node.meant]
        elif isinstance(node, Const):
            value = 0.0
        else:
            value = node._compute([known[each] for each in node._operands()])
        known[node] = np.asarray(value)
    return float(known[nodes[-1]])


def _feasibility(nodes: list[Expr], points: Sequence[Point], fitted: Sequence[Declaration]) -> Array:
    """Where every constraint surely holds, and where each may be said to."""
    consts = [node for node in nodes if isinstance(node, Const)]
    beneath = list(dict.fromkeys(node for const in consts for node in postorder(const.residual)))
    verdicts = np.ones((2, len(points)), dtype=bool)
    for at, point in enumerate(points):
        known = exact.evaluate(beneath, point, fitted)
        for const in consts:
            verdicts[:, at] &= exact.holds(const, known[const.residual])
    return verdicts
