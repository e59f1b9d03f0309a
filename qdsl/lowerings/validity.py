"""Penalties for the encodings in which some bit patterns stand for no number."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from qdsl.ir.catalog import printable
from qdsl.ir.origins import Origin
from qdsl.ir.program import Draft, Program, Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code
from qdsl.lowerings.bits import weighted_bits


def penalise_invalid_patterns(program: Program) -> Program:
    symbols, catalog, draft = program.symbols, program.problem.catalog, Draft(program)
    walled = (symbols.code == Code.DOMAIN_WALL) & (symbols.steps > 1)
    for mask, purpose in ((symbols.code == Code.ONE_HOT, Purpose.ONE_HOT), (walled, Purpose.DOMAIN_WALL)):
        ids = np.flatnonzero(mask & symbols.is_number)
        if not len(ids):
            continue
        owners, inverse = np.unique(catalog.owner(ids), return_inverse=True)
        declared = [catalog.declarations[owner] for owner in owners]
        origin = len(draft.program.origins) + inverse
        added = (Origin("encoding", encoding_label(each.name), each.shape) for each in declared)
        draft.update(origins=(*draft.program.origins, *added))
        slot = draft.add_slots(purpose, origin, ids - np.array(catalog.starts)[owners][inverse])
        bits, _ = weighted_bits(draft, ids)
        if purpose == Purpose.ONE_HOT:
            draft.add_block(replace(bits, coef=np.ones(len(bits.coef))) - 1.0, origin, slot, squared=True)
        else:
            later = np.flatnonzero(np.diff(bits.row) == 0) + 1
            view = bits.ids[0]
            walls = Rows.of(view[later]) - Rows.of(np.stack([view[later], view[later - 1]]))
            draft.add_block(walls.into(bits.row[later], len(ids)), origin, slot)
    return draft.program


def encoding_label(name: Hashable) -> str:
    return f"{printable(name)}.encoding"
