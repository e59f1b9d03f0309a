"""The table of weights, with why each is enough."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.analysis.noise import SAME_RATIO
from qdsl.ir.program import Purpose
from qdsl.reports.derivation.formulas import Named
from qdsl.reports.derivation.notation import Notation
from qdsl.reports.derivation.printing import Piece, span, symbol
from qdsl.weights.local import Argument
from qdsl.weights.reasons import ARGUMENTS, too_weak

HEADER = ["weight", "value", "need", "why"]

_NEEDS = {
    Purpose.RESIDUAL: "the most that a false slack can gain, over its step",
    Purpose.COMPLEMENT: "the most that raising both slacks can gain, over their step",
    Purpose.PRODUCT: "the most that a false product can gain in the terms that use it",
    Purpose.ORDER: "the most that the atom can gain by a 1 after a 0",
}
_MULTIPLIER = "a multiplier, whose term is 0 wherever the residual is"


def row(notation: Notation, weight: Named) -> list[Any]:
    """The cells under ``HEADER``."""
    slots, values, axes, coords = notation.weights[weight]
    if not len(slots):
        return [symbol(weight), span(values), "none", _MULTIPLIER]
    compiled, weights = notation.compiled, notation.in_force
    needed, is_hard = weights.needed[slots], weights.hard[slots]
    grounds = [ARGUMENTS[Argument(each)] for each in np.unique(weights.argument[slots[is_hard]])]
    why = " and ".join(grounds) or _NEEDS.get(Purpose(notation.program.slots.purpose[slots[0]]), "")
    sign = Piece("> ", "{>}\\,") if is_hard.any() else Piece(">= ", "{\\ge}\\,")
    if (rounded := notation.quantization) and np.isin(slots, rounded.too_wide).any():
        is_listed = rounded.guarantee.proven and is_hard.any()
        why = "every ground state is feasible, though" if is_listed else "NOT PROVEN, as"
        return [symbol(weight), span(values), "", f"{why} its terms were rounded"]
    if rounded and (values != compiled.weights.value[slots]).any():
        return [symbol(weight), span(values), "", f"derived again for the rounded coefficients, from {why}"]
    if weights.pending[slots].any():
        given = notation.formula(
            notation.program.slots.weight.take(slots), notation.indexer.domain(axes, coords)
        )
        value = given if weights.given[slots].all() else "unbound"
        return [symbol(weight), value, [sign, span(needed)], f"once it is bound, it must cover {why}"]
    if too_weak(weights)[slots].any() or (values < needed * (1 - SAME_RATIO)).any():
        why = f"NOT PROVEN, as it does not cover {why}"
    source = "given" if weights.given[slots].any() else "tuned" if compiled.tuning else ""
    return [symbol(weight), [span(values), f" ({source})" * bool(source)], [sign, span(needed)], why]
