"""Numbers as polynomials in their single bits, for the passes that work below the level of numbers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from qdsl.encodings import ENCODINGS, Encoding
from qdsl.errors import check_size
from qdsl.ir.arrays import Array, run_starts, unique
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Symbols


def by_encoding(symbols: Symbols, ids: Array) -> Iterator[tuple[Encoding, Array]]:
    """Each encoding among some numbers, with the positions in ``ids`` of those that use it."""
    steps, code, parameter = symbols.steps[ids], symbols.code[ids], symbols.parameter[ids]
    single = (steps == 1) & (code != Code.ONE_HOT)
    if len(bits := single.nonzero()[0]):
        yield ENCODINGS[Code.BIT](1), bits
    if not len(rest := (~single).nonzero()[0]):
        return
    order = rest[np.lexsort((parameter[rest], steps[rest], code[rest]))]
    for start, stop in pairwise([*run_starts(code[order], steps[order], parameter[order]), len(order)]):
        group = order[start:stop]
        encoding = ENCODINGS[code[group[0]]](int(steps[group[0]]), int(parameter[group[0]]))
        check_size(encoding.width * len(group), "encoding the numbers")
        yield encoding, group


def weighted_bits(draft: Draft, ids: Array) -> tuple[Rows, Array]:
    """Each number's grid index, as a weighted sum of views and the index at which they are all 0."""
    row, position, weights = [], [], []
    start = np.zeros(len(ids))
    for encoding, group in by_encoding(draft.symbols, ids):
        row.append(np.repeat(group, encoding.width))
        position.append(np.tile(np.arange(encoding.width), len(group)))
        weights.append(np.tile(encoding.weights, len(group)))
        start[group] = encoding.start
    if not row:
        return Rows.zeros(0), start
    owner = np.concatenate(row)
    views = draft.views(ids[owner], np.concatenate(position))
    return Rows(len(ids), owner, views[None], np.concatenate(weights).astype(float)), start


def in_bits(draft: Draft, rows: Rows) -> Rows:
    """The same polynomials over symbols that are all 0 or 1, placeholders apart."""
    symbols = draft.symbols
    ids = unique(rows.ids)
    ids = ids[symbols.is_number[ids] & ~symbols.is_binary[ids]]
    index, start = weighted_bits(draft, ids)
    values = ((index + start) * symbols.step[ids] + symbols.lower[ids]).merged()
    return draft.symbols.simplify(rows.substitute(ids, values, draft.symbols.simplify))
