"""A kink on the grid of a lone variable. Encoded as z2 − z1 around it, the variable needs no penalty."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by
from qdsl.ir.program import Application, Draft
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered
from qdsl.lowerings.atoms.kink import lowered
from qdsl.lowerings.bits import weighted_bits
from qdsl.lowerings.wolfe.claims import excess_prices
from qdsl.lowerings.wolfe.wolfe_dual import DUAL, split_variable

_ON_GRID = 1e-14  # of a variable's range


class Split(AtomLowering):
    name, passes = "split", (*DUAL, split_variable)

    def applies(self, draft: Draft, batch: Bends) -> Array | bool:
        symbols, terms = draft.symbols, batch.m.varying
        if not np.count_nonzero(is_single := terms.lengths == 1):
            return False
        lone = (batch.is_convex & batch.is_free & is_single)[terms.row] & ~terms.ids[1:].any(axis=0)
        terms = terms.only(lone & ((symbols.role == Role.VARIABLE) & (symbols.steps > 1))[terms.ids[0]])
        if not len(ids := terms.ids[0]):
            return False
        exact, steps = _kink_index(draft, batch, terms), symbols.steps[ids]
        point = np.rint(exact)
        fits = (np.abs(exact - point) <= _ON_GRID * steps) & (point > 0) & (point < steps)
        # A variable has one split: the one that it has already, or else that of its last kink here.
        split, free = (
            np.where(symbols.code == Code.SPLIT, symbols.parameter, -1),
            (symbols.code[ids] == Code.BINARY) & ~np.isin(ids, draft.program.added.owner),  # no bit is in use
        )
        split[ids[fits & free]] = point[fits & free]
        return any_by(terms.row[fits & (split[ids] == point)], len(batch))

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        form, symbols = self.forms(batch.curve)[-1], draft.symbols
        excess_prices(form)  # there is no excess, but the form must be the kink
        terms = batch.m.varying.merged()
        ids, code, parameter = terms.ids[0], symbols.code.copy(), symbols.parameter.copy()
        code[ids], parameter[ids] = Code.SPLIT, np.rint(_kink_index(draft, batch, terms))
        draft.update(symbols=replace(symbols, code=code, parameter=parameter))
        shift = weighted_bits(draft, ids)[0] * (terms.coef * symbols.step[ids])
        self.record(draft, batch, {"scale": terms.coef}, numbers={"z1": ids, "z2": ids})
        return lowered(
            draft, batch, form, {"z1": -shift.only(shift.coef < 0), "z2": shift.only(shift.coef > 0)}
        )

    def auxiliary(
        self, application: Application, name: str, at: int, bits_of: Callable[[int], tuple[float, Array]]
    ) -> tuple[float, Array]:
        """The variable's bits on one side of the kink."""
        scale = application.constants["scale"][at] * (-1 if name == "z1" else 1)
        worth = scale * bits_of(application.numbers[name][at])[1]
        return 0.0, worth[worth > 0]


def _kink_index(draft: Draft, kinks: Bends, terms: Rows) -> Array:
    """In the declared coordinates, since a variable's bits must be the same in every release."""
    declared, symbols, ids = draft.program.problem.catalog.symbols(), draft.symbols, terms.ids[0]
    kink = declared.lower[ids] - symbols.lower[ids] - kinks.m.constants()[terms.row] / terms.coef
    width = np.where(
        symbols.steps[ids] == declared.steps[ids], declared.box.width[ids], symbols.box.width[ids]
    )
    return np.asarray((kink - declared.lower[ids]) / (width / symbols.steps[ids]))
