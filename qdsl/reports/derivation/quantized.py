"""A quantised model's energy. Its coefficients are rounded one by one, so no shorter formula gives them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from qdsl.ir.declaration import printable
from qdsl.reports.derivation.formulas import Axis, Data, Family, Node, Ref, Subscript, add, mul, summed
from qdsl.reports.derivation.indexing import Indexer
from qdsl.reports.derivation.names import Names, visible
from qdsl.reports.derivation.printing import span
from qdsl.tables import counted
from qdsl.targets.qubo.chains import Placement
from qdsl.targets.qubo.compiled import Compiled


def on_chains(placement: Placement) -> list[Any]:
    chained = placement.safe > 0
    nodes = (
        f"its bits are {counted(len(placement.nodes), 'node')} of a graph, with a chain for each bit above"
    )
    if not chained.any():
        return [nodes]
    strength, safe = span(placement.strength[chained]), span(placement.safe[chained])
    verdict = "" if placement.hold else ", so they are NOT PROVEN to hold"
    return [
        nodes,
        "; before scaling, the chains' couplings are ",
        strength,
        " and need more than ",
        safe,
        verdict,
    ]


def rounded_energy(compiled: Compiled, names: Names, indexer: Indexer, spin: bool) -> Node:
    """Over one array of all its bits or spins, in their order."""
    linear, upper, offset = compiled.coefficients(spin)
    if not len(linear):
        return float(offset)
    shown = compiled.program.labels.titles.shown
    axis = Axis(len(linear), tuple(visible(shown(printable(each))) for each in compiled.layout.labels))
    i = indexer.index(axis)
    j = indexer.index(axis, avoid=[i])
    unknowns = Family(partial(names.fresh, *(("sigma", "s") if spin else "xyv")), (axis,))
    first, second = (Ref(unknowns, (Subscript(each),)) for each in (i, j))
    unknowns.meaning = lambda: [first, " is that spin" if spin else " is that bit"]
    pairs, terms = upper.tocoo(), list[Node]()
    if pairs.nnz:
        coords = np.column_stack([pairs.row, pairs.col])
        couplings = Data(
            partial(names.fresh, "J" if spin else "Q"), (axis, axis), pairs.data, coords, is_sparse=True
        )
        terms.append(summed((i, j), mul(Ref(couplings, (Subscript(i), Subscript(j))), first, second)))
    if linear.any():
        fields = Data(partial(names.fresh, "h" if spin else "c"), (axis,), linear)
        terms.append(summed((i,), mul(Ref(fields, (Subscript(i),)), first)))
    return add(*terms, float(offset))
