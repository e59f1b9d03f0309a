"""A function of two variables that have two values each is the polynomial through its four corners."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by, max_by, min_by
from qdsl.ir.curves import Polyline, Smooth
from qdsl.ir.program import Draft, Purpose
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered
from qdsl.lowerings.wolfe.form import Form, instantiate, symbols


def interpolate(form: Form) -> Form:
    c, cu, cw, cuw, u, w = symbols("c cu cw cuw u w")
    note = "m depends on two bits at most, so f(m) is the polynomial through its values"
    return Form(c + cu * u + cw * w + cuw * u * w, name="interpolate", note=note)


class TwoBits(AtomLowering):
    name, curves, passes = "two_bits", (Polyline, Smooth), (interpolate,)

    def applies(self, draft: Draft, batch: Bends) -> Array | bool:
        m, known = batch.m, draft.symbols
        is_bit = (known.steps == 1) & (known.role == Role.VARIABLE)
        if not (short := batch.is_direct & batch.is_free & (m.lengths <= 4)).any():
            return False
        u, w = _ends(m)
        fits = (m.ids == ONE) | (is_bit[m.ids] & ((m.ids == u[m.row]) | (m.ids == w[m.row])))
        return np.asarray(short & (u != ONE) & ~any_by(m.row[~fits.all(axis=0)], m.count))

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        (u, w), m, count = _ends(batch.m), batch.m, len(batch)
        (u0, u1), (w0, w1) = ((draft.symbols.lower[ids], draft.symbols.upper[ids]) for ids in (u, w))

        def at(first: Array, second: Array) -> Array:
            factors = np.where(m.ids == ONE, 1.0, np.where(m.ids == u[m.row], first[m.row], second[m.row]))
            return np.bincount(m.row, m.coef * factors.prod(axis=0), count)

        corners = np.stack([at(a, b) for b in (w0, w1) for a in (u0, u1)], axis=1)
        f00, f10, f01, f11 = batch.curve.value([corners], batch.parameters).T
        cuw = ((f11 - f01) - (f10 - f00)) / ((u1 - u0) * (w1 - w0))
        cu, cw = (f10 - f00) / (u1 - u0) - cuw * w0, (f01 - f00) / (w1 - w0) - cuw * u0
        constants = {"c": f00 - cu * u0 - cw * w0 - cuw * u0 * w0, "cu": cu, "cw": cw, "cuw": cuw}
        unknowns = {"u": Rows.of(u), "w": Rows.of(w)}
        values = instantiate(self.forms(batch.curve)[-1].value, constants, unknowns, count)
        if isinstance(batch.curve, Polyline):  # it has no M, but its label stays a key of the weights
            draft.add_slots(Purpose.RESIDUAL, batch.origin, batch.element, batch.cofactor)
        self.record(draft, batch, constants, numbers={"u": u, "w": w})
        return Lowered(values, batch.curve.bounds([batch.relaxed], batch.parameters), np.zeros(count))


def _ends(m: Rows) -> tuple[Array, Array]:
    """Each row's last and first symbol, which are the same if it has only one."""
    level, term = np.nonzero(m.ids)
    ids, row = m.ids[level, term], m.row[term]
    last = max_by(row, ids, m.count)
    return last.astype(np.int64), np.minimum(min_by(row, ids, m.count), last).astype(np.int64)
