"""The names by which weights are read and set, and the slots that each stands for."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, Shape, is_among
from qdsl.ir.program import Program, Purpose

ADJUSTABLE = (Purpose.CONDITION, Purpose.RESIDUAL, Purpose.ONE_HOT, Purpose.DOMAIN_WALL)

# The proofs of the weights above take these to hold, so only a key that names one sets it.
SUFFIXES = {Purpose.PRODUCT: "", Purpose.COMPLEMENT: ".overlap", Purpose.ORDER: ".order"}


class Key(NamedTuple):
    """Each of the ``slots`` takes the weight at its place among the flat ``elements`` of ``shape``."""

    position: int  # of the label
    suffix: str
    slots: Array
    elements: Array
    shape: Shape

    def name(self, program: Program) -> str:
        return program.labels.names[self.position] + self.suffix


def own_key(program: Program, position: int, slots: Array) -> Key:
    """From all the ``slots`` under a label."""
    slots = slots[is_among(program.slots.purpose[slots], ADJUSTABLE)]
    return _key(program, position, "", slots)


def _key(program: Program, position: int, suffix: str, slots: Array) -> Key:
    elements = program.labels.element(program.slots.origin[slots], program.slots.element[slots])
    return Key(position, suffix, slots, elements, program.labels.shapes[position])


def inner_keys(program: Program) -> dict[str, Key]:
    """Those of degree reduction, and of the second penalties of atoms. A user's label keeps its meaning."""
    labels, keys = program.labels, {}
    for purpose, suffix in SUFFIXES.items():
        if not len(slots := np.flatnonzero(program.slots.purpose == purpose)):
            continue
        of_slot = labels.of_origin[program.slots.origin[slots]]
        order = np.argsort(of_slot, kind="stable")
        positions, starts = np.unique(of_slot[order], return_index=True)
        for position, own in zip(positions.tolist(), np.split(slots[order], starts[1:]), strict=True):
            name = labels.names[position] + suffix
            if suffix and name not in labels:
                keys[name] = _key(program, position, suffix, own)
            elif labels.kinds[position] == "product":
                keys[name] = Key(position, suffix, own, np.arange(len(own)), (len(own),))
    return keys


def key_named(program: Program, name: str) -> Key | None:
    """None for one that is gone, as an encoding is once its variable is fixed."""
    labels = program.labels
    if name not in labels or labels.kinds[position := labels.position(name)] == "product":
        return inner_keys(program).get(name)
    return own_key(program, position, np.flatnonzero(labels.of_origin[program.slots.origin] == position))


def overridden(program: Program, name: str, values: Array) -> tuple[Array, Array]:
    """The slots that flat ``values`` for a key set, and their weights."""
    if (key := key_named(program, name)) is None:
        return np.zeros(0, dtype=np.intp), np.zeros(0)
    if len(values) != math.prod(key.shape):  # lowered again, it has other products
        return key.slots, np.full(len(key.slots), values.max(initial=0.0))
    return key.slots, values[key.elements]
