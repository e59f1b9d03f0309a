"""A product of many complements, such as Π(1 − x), as one kink in place of its 2ⁿ monomials."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, min_by, sum_by
from qdsl.ir.rows import ONE, Rows
from qdsl.language.atoms.base import PiecewiseLinear
from qdsl.language.expression import Expr

MIN_COMPLEMENTS = 6  # fewer are as cheap multiplied out


class Conjunction(PiecewiseLinear):
    """max(0, 1 − how many of its factors are 0). Extraction puts the argument in the product's place."""

    __slots__ = ()

    def __init__(self, product: Expr) -> None:
        super().__init__(product, breakpoints=(0.0,), slopes=(0.0, 1.0))

    def _text(self, depth: int) -> str:
        return self.args[0]._text(depth)


def misses(rows: Rows, is_binary: Array) -> Rows | None:
    """How many factors are 0, if each row is a product of binaries and their complements multiplied out."""
    present, size = rows.ids != ONE, len(is_binary)
    if not rows.lengths.all() or not is_binary[rows.ids[present]].all():
        return None
    keys, counts = np.unique((rows.row * size + rows.ids)[present], return_counts=True)
    row, ids = np.divmod(keys, size)
    is_plain, degree = counts == rows.lengths[row], present.sum(axis=0)
    # With 2ᵏ distinct monomials, every set of the k complements is there.
    complete = rows.lengths == 2.0 ** sum_by(row, ~is_plain, rows.count).clip(0, 62)
    signs = 1 - 2 * ((degree - min_by(rows.row, degree, rows.count)[rows.row]) % 2)
    if not complete.all() or (rows.coef != signs).any():
        return None
    bits = Rows.of(ids, np.where(is_plain, -1.0, 1.0)).into(row, rows.count)
    return bits + sum_by(row, is_plain, rows.count)
