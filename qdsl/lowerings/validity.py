"""Penalties for the encodings in which some bit patterns stand for no number."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.declaration import printable
from qdsl.ir.origins import Origin
from qdsl.ir.program import Draft, Program, Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code
from qdsl.lowerings.bits import weighted_bits


def penalise_invalid_patterns(program: Program) -> Program:
    symbols, draft = program.symbols, Draft(program)
    if symbols.codes.isdisjoint((Code.ONE_HOT, Code.DOMAIN_WALL)):
        return program
    walled = (symbols.code == Code.DOMAIN_WALL) & (symbols.steps > 1)
    for mask, purpose in ((symbols.code == Code.ONE_HOT, Purpose.ONE_HOT), (walled, Purpose.DOMAIN_WALL)):
        ids = np.flatnonzero(mask & symbols.is_number)
        if not len(ids):
            continue
        origin, element = _add_origins(draft, ids)
        slot = draft.add_slots(purpose, origin, element)
        if purpose == Purpose.ONE_HOT:
            bits, _ = weighted_bits(draft, ids)
            draft.add_block(replace(bits, coef=np.ones(len(bits.coef))) - 1.0, origin, slot, squared=True)
        else:
            draft.add_block(walls(draft, ids), origin, slot)
    return draft.program


def walls(draft: Draft, ids: Array) -> Rows:
    """How often a 1 follows a 0, in each of these domain walls."""
    bits, _ = weighted_bits(draft, ids)
    later, view = np.flatnonzero(np.diff(bits.row) == 0) + 1, bits.ids[0]
    rises = Rows.of(view[later]) - Rows.of(np.stack([view[later], view[later - 1]]))
    return rises.into(bits.row[later], len(ids))


def _add_origins(draft: Draft, ids: Array) -> tuple[Array, Array]:
    """One for each declaration of these numbers, and for each atom or constraint whose slacks they are."""
    program, catalog, start = draft.program, draft.program.problem.catalog, len(draft.program.problem.symbols)
    variables, slacks = ids[ids < start], program.added.take(ids[ids >= start] - start)
    owners, of_variable = np.unique(catalog.owner(variables), return_inverse=True)
    parts, of_slack = np.unique(slacks.origin, return_inverse=True)
    named = [(catalog.declarations[owner].name, catalog.declarations[owner].shape) for owner in owners]
    named += [(program.origins[part].label, program.origins[part].shape) for part in parts]
    added = (Origin("encoding", encoding_label(name), shape) for name, shape in named)
    draft.update(origins=(*program.origins, *added))
    origin = len(program.origins) + np.append(of_variable, len(owners) + of_slack)
    return origin, np.append(variables - np.array(catalog.starts)[owners][of_variable], slacks.element)


def encoding_label(name: Hashable) -> str:
    return f"{printable(name)}.encoding"
