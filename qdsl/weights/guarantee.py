"""What can be said for certain about a QUBO's ground states."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from qdsl.ir.arrays import Array, max_by, sum_by
from qdsl.ir.curves import Tabulated
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.program import UNIT, Program, Purpose
from qdsl.ir.rows import Rows
from qdsl.weights.derive import Weights
from qdsl.weights.local import Argument

_SHOWN = 12

ARGUMENTS = {
    Argument.GENERAL: "the objective's range",
    Argument.ONE_HOT: "the cost of mending a one-hot group",
    Argument.PERMUTATION: "the cost of mending a permutation",
    Argument.KNAPSACK: "the cost of dropping an item",
}


class Guarantee:
    """What holds for certain. It may understate, and never overstates.

    ``error`` bounds how far the least energy of a feasible assignment's bit patterns is from its objective.
    ``proven`` means that every ground state is feasible, if any assignment is. ``exact`` is both: the ground
    states are the optima. ``reasons`` says why, part by part, with the obstacles first.

    >>> from qdsl import Binary, Const
    >>> a, b = Binary("a"), Binary("b")
    >>> print((-10 * a - 10 * b + Const(a + b == 1, "one", weight=5)).compile().guarantee)
    not proven
      'one': weight 5 is not proven; any above 10 is
    """

    def __init__(self, error: float, proven: bool, reasons: Sequence[str] | Callable[[], list[str]]) -> None:
        self.error, self.proven, self._reasons = error, proven, reasons

    @property
    def exact(self) -> bool:
        return self.proven and self.error == 0

    @cached_property
    def reasons(self) -> list[str]:
        return self._reasons() if callable(self._reasons) else list(self._reasons)

    def __reduce__(self) -> tuple[type, tuple[float, bool, list[str]]]:
        return Guarantee, (self.error, self.proven, self.reasons)

    def _headline(self) -> str:
        if self.exact:
            return "exact: the ground states are the optima"
        verdict = "proven: every ground state is feasible" if self.proven else "not proven"
        return verdict + (f"; energy is within {self.error:.3g} of the objective" if self.error else "")

    def __repr__(self) -> str:
        more = [f"... and {len(self.reasons) - _SHOWN:,} more"] * (len(self.reasons) > _SHOWN)
        return "\n  ".join([self._headline(), *self.reasons[:_SHOWN], *more])


def too_weak(weights: Weights) -> Array:
    """The slots on which feasibility rests, and whose weight is not shown to be enough."""
    return np.asarray(weights.hard & ~(weights.value > weights.needed * (1 + 1e-13)))


def swamping(program: Program, problem: Problem, weights: Weights) -> tuple[int, float] | None:
    """The slot whose terms make float64 round the objective away, and the size of that rounding."""
    steps = Interval.point(np.where(program.symbols.is_number, program.symbols.step, 1.0))
    largest = np.zeros(len(program.slots))
    for block in program.blocks:
        if (block.slot != UNIT).any():
            terms = max_by(block.rows.row, block.rows.monomial_bounds(weights.box).width, block.rows.count)
            with np.errstate(invalid="ignore"):
                sizes = np.nan_to_num(np.abs(block.gain) * terms ** (1 + block.squared), posinf=0.0)
            largest = np.maximum(largest, max_by(block.slot, sizes, len(largest)))
    largest *= np.nan_to_num(weights.strength.magnitude, posinf=0.0) * (
        program.slots.purpose != Purpose.FACTOR
    )
    if not largest.any():
        return None
    rounding = float(largest.max() * np.finfo(float).eps)
    objective: Rows = problem.objective
    scales = [
        np.abs(block.matrix).max() * np.abs(block.scale).max()
        for block in problem.pairwise
        if rounding > 1e-12
    ]
    if problem.pairwise and not scales:
        return None
    varying = objective.only(~objective.is_constant)
    if (
        len(varying.coef) > 10_000
        and rounding < 1e-6 * np.abs(varying.coef[:10_000]).max() * steps.upper.min() ** 2
    ):
        return None
    scale = max([varying.monomial_bounds(steps).magnitude.max(initial=0.0), *scales])
    return (int(largest.argmax()), rounding) if 0 < 0.01 * scale < rounding else None


def assess(
    program: Program, problem: Problem, weights: Weights, swamped: tuple[int, float] | None
) -> Guarantee:
    inside = problem.beneath(*(arg for node in problem.nodes for arg in node.args))[problem.unbound]
    waiting = len(problem.unbound) > 0 and bool(weights.hard.any() or inside.any() or program.provisional)
    proven = not (waiting or too_weak(weights).any() or (program.enforcement.slip > 0).any())
    error = float(weights.errors.sum()) + (swamped[1] if swamped else 0.0)

    def reasons() -> list[str]:
        names = ", ".join(repr(problem.catalog.label(symbol)) for symbol in problem.unbound[:6])
        found = [f"the placeholders {names} are unbound, and the proof depends on them"] * waiting
        if swamped:
            label = program.origins[program.slots.origin[swamped[0]]].label
            found.append(
                f"{label!r}: its terms are so large that float64 rounds energies by about {swamped[1]:.3g}"
            )
        return found + _by_label(program, weights) or ["the objective is written in bits as it stands"]

    return Guarantee(error, proven, reasons)


def span(values: Array) -> str:
    least, most = f"{values.min():.6g}", f"{values.max():.6g}"
    return least if least == most else f"{values.min():.4g} to {values.max():.4g}"


def slots_by_label(program: Program) -> list[Array]:
    label = program.labels.of_origin[program.slots.origin]
    order = np.argsort(label, kind="stable")
    return np.split(order, np.searchsorted(label[order], np.arange(1, len(program.labels.names))))


def _by_label(program: Program, weights: Weights) -> list[str]:
    labels, conditions, weak = program.labels, program.problem.conditions, too_weak(weights)
    count = len(labels.names)
    errors = sum_by(labels.of_origin, weights.errors, count)
    slips = max_by(labels.of_origin[conditions.origin], program.enforcement.slip, count)
    sampled = {
        labels.of_origin[node.uses.origin[0]]: len(node.curve.xs)
        for node in program.problem.nodes
        if isinstance(node.curve, Tabulated) and not node.curve.complete
    }
    obstacles, grounds = [], []
    for position, slots in enumerate(slots_by_label(program)):
        name, kind, hard = f"{labels.names[position]!r}: ", labels.kinds[position], slots[weights.hard[slots]]
        if np.isinf(slips[position]):
            obstacles.append(name + "the penalty may be negative, or as near 0 as it likes")
        elif slips[position]:
            obstacles.append(
                name + f"it has no usable grid, so it is enforced only to within {slips[position]:.3g}"
            )
        if weights.pending[hard].any():
            obstacles.append(name + "its weight waits for a placeholder")
        elif weak[hard].any():
            low = hard[weak[hard]]
            obstacles.append(
                name
                + f"weight {span(weights.value[low])} is not proven; "
                + f"any above {weights.needed[low].max():.6g} is"
            )
        elif len(hard) and not slips[position]:
            why = " and ".join(ARGUMENTS[argument] for argument in np.unique(weights.argument[hard]))
            grounds.append(
                name + f"weight {span(weights.value[hard])} is above {span(weights.needed[hard])}, from {why}"
            )
        if errors[position]:
            low = slots[weights.value[slots] < weights.needed[slots]]
            cause = (
                f"M is below {weights.needed[low].max():.6g}" if len(low) else "it is approximated on a grid"
            )
            assumed = (
                f", if the function keeps its tolerance between {sampled[position]:,} samples"
                if position in sampled
                else ""
            )
            obstacles.append(
                name + f"{cause}, which moves the energy by at most {errors[position]:.3g}{assumed}"
            )
        elif kind == "atom" and not len(hard):
            grounds.append(name + "its least energy is its true value at every grid point")
        elif kind == "constraint" and not len(hard):
            grounds.append(name + "it always holds, so it has no terms")
        elif kind == "product":
            grounds.append(name + "each product outweighs the terms that use it")
    return obstacles + grounds
