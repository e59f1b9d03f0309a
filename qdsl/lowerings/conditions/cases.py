"""A condition on a one-hot number and a bit for each of its values, such as ``open[site] == 1``."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by, max_by, min_by, offsets, sum_by
from qdsl.ir.program import Draft
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Code, Role
from qdsl.lowerings.base import Lowering
from qdsl.lowerings.bits import weighted_bits
from qdsl.lowerings.conditions.base import Whole, penalise_unsquared
from qdsl.lowerings.conditions.encoded import is_bit, is_coded


class Cases(Lowering[Whole]):
    """Σ h_k·v_k, where v_k is the violation when the number has its kth value, and is linear in one bit."""

    def __init__(self, equal: bool = False) -> None:
        self.equal = equal

    def applies(self, draft: Draft, batch: Whole) -> Array | bool:
        n, symbols = batch.n, draft.symbols
        if Code.ONE_HOT not in symbols.codes or not (symbols.role[n.ids] == Role.VIEW).any():
            return False
        owner, view, bit = _factors(draft, n)
        unfit = (bit != ONE) & ~(is_bit(symbols) & (symbols.role == Role.VARIABLE))[bit]
        unfit |= ((view == ONE) & ~n.is_constant) | n.ids[2:].any(axis=0)
        unfit |= (view != ONE) & ~is_coded(symbols, Code.ONE_HOT)[owner]
        last = max_by(n.row, owner, n.count)
        fits = (last > 0) & (min_by(n.row[view != ONE], owner[view != ONE], n.count) == last)
        keys, counts = np.unique((n.row << 32 | view)[bit != ONE], return_counts=True)
        return np.asarray(fits & ~any_by(np.append(n.row[unfit], keys[counts > 1] >> 32), n.count))

    def emit(self, draft: Draft, batch: Whole) -> None:
        n, (owner, view, bit) = batch.n, _factors(draft, batch.n)
        cases, _ = weighted_bits(draft, max_by(n.row, owner, n.count).astype(np.int64))
        count, terms = len(cases.row), view != ONE
        position = draft.program.added.position[view[terms] - len(draft.program.problem.symbols)]
        case, coef, bit = offsets(cases.lengths)[n.row[terms]] + position, n.coef[terms], bit[terms]
        at_zero = n.constants()[cases.row] + sum_by(case, coef * (bit == ONE), count)
        values = np.stack([at_zero, at_zero + sum_by(case, coef * (bit != ONE), count)])
        off, on = np.abs(values) if self.equal else np.maximum(values, 0.0)
        violation = Rows.of(max_by(case, bit, count).astype(np.int64), on - off) + off
        total = (Rows.of(cases.ids) * violation).into(cases.row, n.count)
        most = max_by(cases.row, np.maximum(off, on), n.count).clip(1)
        penalise_unsquared(draft, batch, draft.symbols.from_index(total), most)


def _factors(draft: Draft, n: Rows) -> tuple[Array, Array, Array]:
    """Of each term's first two factors: the number that one is a bit of, that bit, and the other."""
    ids, start = np.vstack([n.ids, 0 * n.ids])[:2], len(draft.program.problem.symbols)
    is_view = draft.symbols.role[ids] == Role.VIEW
    view, other = np.where(is_view[1] & ~is_view[0], ids[::-1], ids)
    view = np.where(is_view.any(axis=0), view, ONE)
    return np.append(np.zeros(start, dtype=np.int64), draft.program.added.owner)[view], view, other
