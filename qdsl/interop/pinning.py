"""Holding single weights at values that come from outside the compiler."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.qubo.compiled import Compiled
from qdsl.qubo.layout import Layout


def pinned(compiled: Compiled, chosen: Array, values: Array | float) -> Compiled:
    """The same bits, with the slots that a mask chooses weighted as if the user had given ``values``."""
    slots = compiled.program.slots
    weight = slots.weight.only(~chosen[slots.weight.row]) + np.where(chosen, values, 0.0)
    layout = Layout(
        replace(compiled.program, slots=replace(slots, given=slots.given | chosen, weight=weight))
    )
    layout.labels = compiled.layout.labels
    return replace(compiled, layout=layout)
