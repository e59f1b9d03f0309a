"""Which part of H each whole coefficient belongs to."""

from __future__ import annotations

import numpy as np

from qdsl.hardware.quantize.exact import Candidate
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.coefficients import Provenance, listed
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import shares_of


def attributed(compiled: Compiled, rest: Parts, found: Candidate) -> Provenance:
    """A rounded coefficient goes whole to the part that had most of it, or else to that with most terms."""
    labels, size, (linear, upper, _) = compiled.program.labels, compiled.layout.size, found.rounded.ising
    present = np.zeros(len(labels.names), dtype=bool)
    for origin in [each.origin for each in rest.blocks] + [each.origin for each in rest.pairwise]:
        present[labels.of_origin[origin]] = True
    of_field, of_pair = np.full(size, present.argmax()), np.full(upper.nnz, present.argmax())
    if np.count_nonzero(present) > 1:
        parts = rest.by_origin(compiled.expansion(True), labels.of_origin)
        of_field[:] = of_pair[:] = parts.main_label
        fields, couplings = (parts.label, parts.bit, parts.linear), parts.shares_in(upper)
        for owner, (label, position, value) in ((of_field, fields), (of_pair, couplings)):
            order = np.argsort(np.abs(value), kind="stable")  # the last to be written stays
            owner[position[order]] = label[order]

    u, v, values = listed(linear, upper)
    of_slot = labels.of_origin[compiled.program.slots.origin]
    label = np.concatenate([of_field[linear != 0], of_pair, of_slot[found.slot]])
    u, v, values = np.append(u, found.u), np.append(v, found.v), np.append(values, found.coef)
    return shares_of(label, u, v, values, size)
