"""A square, which is left unexpanded where it is a term of H."""

from __future__ import annotations

import numpy as np

from qdsl.ir import curves
from qdsl.ir.program import Draft
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered, add_squares


class Square(AtomLowering):
    name, curves = "square", curves.Square

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        terms, inner = batch.take(batch.is_direct), batch.m.only(~batch.is_direct[batch.m.row])
        add_squares(draft, terms, terms.m)
        return Lowered(inner * inner, batch.relaxed.squared(), np.zeros(len(batch)))
