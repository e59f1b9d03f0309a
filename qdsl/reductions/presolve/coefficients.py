"""Inequalities with the same whole solutions, and a tighter relaxation."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.problem import Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.reductions.base import Reduced
from qdsl.reductions.presolve.parallel import is_range
from qdsl.reductions.whole import Whole


def tighten_coefficients(whole: Whole) -> Reduced:
    """Limits are rounded inward, and a step need do no more than undo its row's largest excess."""
    free = whole.exact & (whole.sense == Sense.AT_MOST) & ~whole.given & (whole.bounds.upper > 0)
    terms, atoms = whole.terms, whole.problem.symbols.role == Role.ATOM
    spare = np.abs(terms.coef) - whole.bounds.upper[terms.row]
    cut = replace(terms, coef=np.sign(terms.coef) * spare)
    cut = cut.only(free[terms.row] & (spare > 0) & (terms.holding(atoms) == 0))
    if len(cut.coef):  # the two sides of a range share one slack only while they share their terms
        cut = cut.only(~is_range(whole)[cut.row])
    at_the_top = Rows.constant(cut.bounds(whole.box).upper)
    chosen = (free & whole.moved) | (cut.lengths > 0)
    return Reduced(whole.restated(chosen, (whole.n - cut + at_the_top).merged()))
