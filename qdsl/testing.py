"""Checking a small model's QUBO against its H, by trying every bit pattern."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qdsl.errors import SizeError
from qdsl.ir.arrays import Array, max_by
from qdsl.ir.catalog import Declaration
from qdsl.ir.problem import Sense
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr
from qdsl.language.values import evaluate
from qdsl.model import Model

__all__ = ["Check", "check"]

MAX_BITS = 24
MAX_ASSIGNMENTS = 2**14


@dataclass(frozen=True)
class Check:
    """What brute force found. ``optimum`` is None if no assignment is feasible.

    ``ground_states`` are the distinct assignments of least energy, each a dict from label to value.
    """

    model: Model
    optimum: float | None
    ground_energy: float
    ground_states: list[dict[Any, float]]
    ground_states_feasible: bool
    error: float


def check(H: Expr, model: Model | None = None) -> Check:
    """Raise ``AssertionError`` if the QUBO falls short of its guarantee, or ``decode`` disagrees with H.

    H is evaluated as it was written, by NumPy and not by the compiler. Pass ``model`` to check a bound,
    reweighted, fixed or quantised model of H. The limits are 24 bits and 16,384 assignments.

    >>> from qdsl import Binary, Const
    >>> a, b = Binary("a"), Binary("b")
    >>> check(-a - 2 * b + Const(0.6 * a + 0.6 * b <= 1)).ground_states
    [{'a': 0.0, 'b': 1.0}]
    """
    model = H.compile() if model is None else model
    compiled, guarantee = model._compiled, model.guarantee
    layout, problem = compiled.layout, compiled.problem
    sizes = (problem.symbols.steps[layout.variables[:64]] + 1).tolist()
    if layout.size > MAX_BITS or math.prod(sizes) > MAX_ASSIGNMENTS:
        raise SizeError(
            f"check stops at {MAX_BITS} bits and {MAX_ASSIGNMENTS:,} assignments; "
            f"the model has {layout.size} bits"
        )

    linear, upper, offset = model.to_arrays()
    scale = getattr(model, "scale", 1.0)
    noise = 2e-15 * (np.abs(linear).sum() + np.abs(upper.data).sum() + abs(offset)) / scale + 1e-12
    own = int(layout.widths[layout.variables].sum())
    least = _least_energies(linear, upper.toarray(), own) / scale + offset / scale
    index, valid = layout.decode(np.pad(_patterns(own), ((0, 0), (0, layout.size - own))))
    assignment = np.asarray(np.ravel_multi_index(tuple(index), sizes) if sizes else [0])
    valid = np.asarray(valid.all(axis=0))

    grid = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
    values = problem.values_at(layout.variables, grid)
    judged = [_as_written(H, problem.catalog, column) for column in values.T]
    objective, feasible, doubtful = (np.array(column) for column in zip(*judged, strict=True))
    noise += 1e-11 * np.abs(objective).max()
    decoded = model.decode(compiled.complete(grid))
    _expect(np.abs(decoded._objectives - objective).max() <= noise, "decode gives another objective than H")
    _expect(
        ((decoded._feasible == feasible) | doubtful).all(), "decode judges feasibility differently from H"
    )
    feasible = np.asarray(decoded._feasible)

    energy = -max_by(assignment[valid], -least[valid], len(objective), -np.inf)
    error = float(np.abs(energy - objective)[feasible].max(initial=0.0))
    _expect(
        error <= guarantee.error + noise, f"the error is {error:g}, and {guarantee.error:g} is guaranteed"
    )
    encoded = np.abs(decoded._energies / scale - objective)[feasible].max(initial=0.0)
    _expect(
        encoded <= guarantee.error + noise,
        f"encode is off by {encoded:g}, and {guarantee.error:g} is guaranteed",
    )
    ground = least <= least.min() + noise
    sound = bool((valid & feasible[assignment])[ground].all())
    _expect(
        sound or not guarantee.proven or not feasible.any(),
        "a ground state is infeasible, but it is proven not to be",
    )

    labels = [problem.catalog.label(symbol) for symbol in layout.variables]
    states = [
        dict(zip(labels, values[layout.variables, each].tolist(), strict=True))
        for each in np.unique(assignment[ground])
    ]
    optimum = float(objective[feasible].min()) if feasible.any() else None
    return Check(model, optimum, float(least.min()), states, sound, error)


def _expect(holds: Any, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def _patterns(bits: int) -> Array:
    return (np.arange(2**bits, dtype=np.int32)[:, None] >> np.arange(bits, dtype=np.int32) & 1).astype(
        np.int8
    )


def _least_energies(linear: Array, upper: Array, own: int) -> Array:
    """For each pattern of the first ``own`` bits, the least energy over the others."""
    energies = np.zeros(1)
    for bit in range(len(linear)):
        field = np.full(1, linear[bit])
        for coupling in upper[:bit, bit]:
            field = np.concatenate([field, field + coupling])
        energies = np.concatenate([energies, energies + field])
    return np.asarray(energies.reshape(-1, 2**own).min(axis=0))


def _as_written(H: Expr, catalog: Any, column: Array) -> tuple[float, bool, bool]:
    """The objective, whether every condition holds, and whether one is too close to call."""

    def values_of(declaration: Declaration) -> Array:
        return np.asarray(column[catalog.locate(declaration)])

    known = evaluate(H, values_of, lambda const: 0.0)
    feasible, doubtful = True, False
    for const in known:
        if isinstance(const, Const):
            residual = known[const.residual]
            feasible &= not const._penalty(
                residual if const.sense != Sense.PENALTY else np.abs(residual) > 1e-9
            ).any()
            doubtful |= bool(((np.abs(residual) > 1e-13) & (np.abs(residual) < 1e-6)).any())
    return float(known[H]), feasible, doubtful
