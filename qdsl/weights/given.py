"""Weights that the user gave. If those are all of them, a QUBO needs no proof to be written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, extremes
from qdsl.ir.program import Program
from qdsl.weights.keys import overridden


class Given(NamedTuple):
    """An entry per slot, as in ``Weights``."""

    value: Array
    strength: Array


@np.errstate(over="ignore", invalid="ignore")
def given_weights(program: Program, overrides: Mapping[str, Array], known: Array) -> Given | None:
    """None if any weight must be derived, or might be refused. ``known`` has the placeholders' values."""
    slots = program.slots
    if not overrides and np.count_nonzero(slots.given) < len(slots):
        return None
    value = np.where(slots.given, slots.weight.at(known), 0.0)
    for label, values in overrides.items():
        chosen, weights = overridden(program, label, values)
        value[chosen] = weights
    return Given(value, value * slots.factor.at(known)) if extremes(value)[0] > 0 else None
