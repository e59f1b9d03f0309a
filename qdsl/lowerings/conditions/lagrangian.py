"""A linear condition with a multiplier y, as y·r + w·r² for its residual r: an augmented Lagrangian.

No cheaper form will do, since y·r must vanish at every residual that the penalty forgives.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.program import Draft, Program
from qdsl.lowerings.conditions.base import Whole, add_slack, penalise, penalise_two_zeros


def lower_priced(program: Program) -> Program:
    """Later passes leave these conditions alone, as their ``enforcement.least`` is above 0."""
    if not len(rows := program.multipliers):
        return program
    draft = Draft(replace(program, enforcement=program.enforcement.copy()))
    pairs, rows = rows.take(rows.is_unwritten), rows.take(~rows.is_unwritten)
    penalise_two_zeros(draft, pairs.index, draft.symbols.from_index(pairs.n), pairs.step**2)

    n, roomy = draft.symbols.from_index(rows.n), np.flatnonzero(rows.has_slack)
    room = rows.room[roomy]
    whole = Whole(rows.index[roomy], rows.n.take(roomy), rows.step[roomy], -room, 0 * room)
    slack = add_slack(draft, "slack", whole, -n.take(roomy), room)
    residual = draft.symbols.simplify(n + slack.into(roomy, len(rows)))
    draft.program.enforcement.least[rows.index] = rows.step**2
    penalise(draft, rows.index, residual, rows.step**2)
    draft.add_block(residual, program.problem.conditions.origin[rows.index], gain=rows.value)
    return draft.program
