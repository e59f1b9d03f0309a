"""Every weight in force, from the inside out: atoms, then conditions and encodings, then products."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qdsl.analysis.noise import SAME_RATIO
from qdsl.ir.arrays import Array, is_among
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.program import Program
from qdsl.weights.atoms import weigh_atoms
from qdsl.weights.constraints import weigh_conditions
from qdsl.weights.duality import GapProof
from qdsl.weights.encodings import weigh_encodings
from qdsl.weights.keys import ADJUSTABLE
from qdsl.weights.local import Argument
from qdsl.weights.products import weigh_products
from qdsl.weights.table import WeightTable

__all__ = ["ADJUSTABLE", "Weights", "derive_weights"]


@dataclass(frozen=True, eq=False)
class Weights:
    """An entry per slot. While a placeholder is unbound, a derived weight covers its whole range."""

    value: Array  # as the user gives and reads it
    strength: Interval  # times its factor
    needed: Array  # what ``value`` must exceed where ``hard``, and otherwise reach
    hard: Array  # whether feasibility rests on it
    given: Array
    pending: Array  # whether it waits for a placeholder
    argument: Array
    errors: Array  # by origin: how far the least energy can be from the objective
    box: Interval  # every symbol's range over all bit patterns


def derive_weights(
    program: Program,
    problem: Problem,
    overrides: Mapping[str, Array],
    proof: GapProof | None = None,
    chosen: Array | None = None,
    factor: float = 1.0,
) -> Weights:
    """``problem`` is the program's own, with any placeholders bound; ``overrides`` are flat, by label.

    ``chosen`` weights, by slot, stand in for the derived ones. ``factor`` multiplies both kinds.
    """
    if factor != 1:
        # One weight's need rests on another, so all are found first, and then judged as multiplied.
        values = derive_weights(program, problem, overrides, proof, chosen).value
        with np.errstate(over="ignore"):
            chosen = values * factor
    table = WeightTable(program, problem, overrides, proof, chosen)
    for weigh in (weigh_atoms, weigh_conditions, weigh_encodings, weigh_products):
        weigh(table)
    if chosen is not None or overrides:
        _disown(table)
    weight = table.weight
    return Weights(
        value=weight.upper,
        strength=weight * table.factor,
        needed=table.needed,
        hard=table.hard,
        given=table.given,
        pending=(weight.lower != weight.upper) | np.isinf(weight.upper),
        argument=table.argument,
        errors=table.errors,
        box=table.box,
    )


def _disown(table: WeightTable) -> None:
    """Every proof takes products and the like to be true, so nothing is known once one is too light."""
    slots = table.program.slots
    is_light = ~slots.given & (table.weight.upper < table.needed * (1 - SAME_RATIO))
    light = np.flatnonzero(is_light & ~is_among(slots.purpose, ADJUSTABLE))
    table.rely_on(light, Argument.GENERAL)
    table.add_errors(slots.origin[light], np.full(len(light), np.inf))
