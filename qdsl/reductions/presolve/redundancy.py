"""Dropping the conditions that hold everywhere within the variables' bounds."""

from __future__ import annotations

import numpy as np

from qdsl.ir.problem import Sense
from qdsl.reductions.base import Reduced
from qdsl.reductions.whole import Whole


def drop_redundant(whole: Whole) -> Reduced:
    conditions, bounds, sense = whole.problem.conditions, whole.bounds.widened(whole.margin), whole.sense
    always = np.select(
        [sense == Sense.AT_MOST, sense == Sense.BELOW, sense == Sense.UNEQUAL],
        [bounds.upper <= 0, bounds.upper < 0, (bounds.lower > 0) | (bounds.upper < 0)],
        bounds.magnitude == 0,
    )
    # A written-out penalty is a term of H even where it is too small to count as broken.
    return Reduced(whole.without(always & ((sense != Sense.PENALTY) | (conditions.rows.lengths == 0))))
