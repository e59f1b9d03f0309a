"""A kink that H subtracts: its maximum over t is then part of H's minimum, and needs no penalty."""

from __future__ import annotations

from qdsl.ir.arrays import Array
from qdsl.ir.program import Draft, Rule
from qdsl.ir.rows import Rows
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered
from qdsl.lowerings.atoms.kink import add_t, in_rows, lowered
from qdsl.lowerings.wolfe.claims import slope_along_t
from qdsl.lowerings.wolfe.form import require
from qdsl.lowerings.wolfe.inverse_legendre import inverse_legendre
from qdsl.lowerings.wolfe.legendre import legendre


class Maximum(AtomLowering):
    name, passes = "legendre", (legendre, inverse_legendre)

    def applies(self, draft: Draft, batch: Bends) -> Array:
        return batch.is_concave

    def bits(self, draft: Draft, batch: Bends) -> int:
        return 1

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        form = self.forms(batch.curve)[-1]
        require(form, form.maximised, "is not a maximum")
        t = add_t(draft, batch, form)
        draft.add_rule(Rule(t, in_rows(slope_along_t(form), batch, {"m": batch.m}), sign=True))
        self.record(draft, batch, {}, numbers={"t": t})
        return lowered(draft, batch, form, {"m": batch.m, "t": Rows.of(t)})
