"""A function of up to three variables of two values each is the polynomial through its corners."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.curves import Polyline, Smooth
from qdsl.ir.program import Draft, Rule
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered
from qdsl.lowerings.atoms.kink import add_number
from qdsl.lowerings.atoms.tabulation import added_up, differences, expanded, in_steps, keep_keys, numbers_in
from qdsl.lowerings.wolfe.form import Form, instantiate, symbols

_NAMES = "uwy"
_MAX_TERMS = 8  # of an argument in three bits
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1)
_MONOMIALS = ["".join(compress(_NAMES, corner)) for corner in _CORNERS.T]


def _polynomial(prefix: str, degree: int) -> Any:
    terms = (each for each in _MONOMIALS if len(each) <= degree)
    return sum(math.prod(map(symbols, (prefix + each, *each))) for each in terms)


def interpolate(form: Form) -> Form:
    note = "m depends on a few bits, so f(m) is the polynomial through its values"
    return Form(_polynomial("c", 2), name="interpolate", note=note)


def interpolate_with_t(form: Form) -> Form:
    note = "f(m) is the polynomial through its values, with the bit t for its cubic term"
    value = _polynomial("c", 2) + symbols("t") * _polynomial("d", 1)
    return Form(value, over=("t",), name="interpolate_with_t", note=note)


class FewBits(AtomLowering):
    """Where that polynomial is quadratic."""

    name, curves, passes = "few_bits", (Polyline, Smooth), (interpolate,)

    def applies(self, draft: Draft, batch: Bends) -> Array:
        counts = _bits_read(draft, batch)
        fits = (counts == 1) | (counts == 2)
        if len(three := np.flatnonzero((counts == 3) & batch.is_direct)):
            fits[three] = _through_corners(draft, batch.take(three))[1][:, 1, 1, 1] == 0
        return np.asarray(fits)

    def bits(self, draft: Draft, batch: Bends) -> Array:
        """Inside another term, the product of its two bits may need one."""
        return np.asarray(~batch.is_direct & (_bits_read(draft, batch) == 2), dtype=np.int64)

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        ids, coef = _through_corners(draft, batch)
        values = self._written(draft, batch, ids, _named(draft, "c", ids, coef), {})
        return Lowered(values, batch.curve.bounds([batch.bounds], batch.parameters), np.zeros(len(batch)))

    def _written(
        self, draft: Draft, batch: Bends, ids: Array, constants: dict[str, Array], added: dict[str, Array]
    ) -> Rows:
        numbers = dict(zip(_NAMES, ids, strict=True)) | added
        if isinstance(batch.curve, Polyline):
            keep_keys(draft, batch.origin, batch.element)
        self.record(draft, batch, constants, numbers=numbers)
        unknowns = {name: Rows.of(each) for name, each in numbers.items()}
        return instantiate(self.forms(batch.curve)[-1].value, constants, unknowns, len(batch))


class ThreeBits(FewBits):
    """−uwy is the least of t·(2 − u − w − y), and uwy is uw − uw(1 − y). Neither needs a penalty."""

    name, passes = "three_bits", (interpolate_with_t,)

    def applies(self, draft: Draft, batch: Bends) -> Array:
        return np.asarray((_bits_read(draft, batch) == 3) & batch.is_convex)

    def bits(self, draft: Draft, batch: Bends) -> Array:
        return np.ones(len(batch), dtype=np.int64)

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        ids, coef = _through_corners(draft, batch)
        cubic, along_t = coef[:, 1, 1, 1].copy(), np.zeros_like(coef)
        size, rising = np.abs(cubic), np.maximum(cubic, 0.0)
        coef[:, 1, 1, 1], coef[:, 1, 1, 0] = 0.0, coef[:, 1, 1, 0] + rising
        along_t[:, 0, 0, 0], along_t[:, 0, 0, 1] = 2 * size - rising, cubic
        along_t[:, 1, 0, 0] = along_t[:, 0, 1, 0] = -size
        constants = _named(draft, "c", ids, coef) | _named(draft, "d", ids, along_t)

        t = add_number(draft, batch, "t", np.ones(len(batch)), 1)
        values = self._written(draft, batch, ids, constants, {"t": t})
        bits = dict(zip(_NAMES, map(Rows.of, ids), strict=True))
        draft.add_rule(Rule(t, instantiate(-_polynomial("d", 1), constants, bits, len(batch)), sign=True))
        true = batch.curve.bounds([batch.bounds], batch.parameters)
        return Lowered(values, replace(true, upper=true.upper + 2 * size), np.zeros(len(batch)))


def _bits_read(draft: Draft, bends: Bends) -> Array:
    """How many variables each m has; 0 if one has more than two values, or the user chose a form."""
    known, m, counts = draft.symbols, bends.m, np.zeros(len(bends), dtype=np.int64)
    if np.count_nonzero(short := m.lengths <= _MAX_TERMS) and (short := short & bends.is_free).any():
        is_bit = (known.steps == 1) & (known.role == Role.VARIABLE)
        if (short := short & ~m.touching(~is_bit & (known.role != Role.ONE))).any():
            counts = numbers_in(m.only(short[m.row]), 0)[1]
    return counts


def _through_corners(draft: Draft, bends: Bends) -> tuple[Array, Array]:
    """Each m's variables, and the curve's coefficients over their bits, with an axis for each."""
    m, known = bends.m, draft.symbols
    ids, _ = numbers_in(m, 3)
    is_high = _CORNERS[(m.ids[:, None] == ids[:, m.row]).argmax(axis=1)]
    factors = np.where(is_high, known.upper[m.ids, None], known.lower[m.ids, None])
    unit, (corners,) = in_steps(draft, bends, added_up(m, factors))
    values = bends.curve.value([corners], bends.parameters).reshape(-1, 2, 2, 2)
    return ids, expanded(values, *[differences] * 3) * unit[:, None, None, None]


def _named(draft: Draft, prefix: str, ids: Array, coef: Array) -> dict[str, Array]:
    """The coefficients over the variables themselves, which may be spins."""
    for each in ids:
        lower, step = draft.symbols.lower[each, None, None], draft.symbols.step[each, None, None]
        slope = coef[:, 1] / np.where(step > 0, step, 1.0)
        coef = np.stack([coef[:, 0] - lower * slope, slope], axis=-1)
    columns = coef.reshape(len(coef), -1).T
    return {prefix + name: column for name, column in zip(_MONOMIALS, columns, strict=True)}
