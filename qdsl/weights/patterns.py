"""What it costs to mend a one-hot number by flipping one of its bits, with every other bit held.

Under w · (t − 1)², a flip towards t = 1 saves at least w. Crowded numbers go first, so an empty one meets
at most one bit of each other. This reads the energy's own terms, as an atom has no value at such patterns.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, any_by, max_by, min_by, sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.program import Purpose
from qdsl.ir.rows import ONE, Rows
from qdsl.weights.insertion import Insertion
from qdsl.weights.table import WeightTable

_MAX_EXPANDED = 1_000_000  # terms that a block may gain by being written in bits


def mending_costs(table: WeightTable) -> Array:
    """By slot. It is infinite for a number that a penalty reads, since the flip could break that."""
    program, symbols = table.program, table.program.symbols
    costs, start = np.full(len(program.slots), np.inf), len(program.problem.symbols)
    for block in program.blocks:
        if (program.slots.purpose[block.slot] == Purpose.ONE_HOT).all():
            bits = block.rows.varying
            views, group = bits.ids[0], bits.row
            owners, positions = program.added.owner[views - start], program.added.position[views - start]
            numbers = max_by(group, owners, bits.count).astype(np.int64)
            values = replace(bits, coef=positions * symbols.step[owners]) + symbols.lower[numbers]
            terms, barred = _objective_in_bits(table, bits, numbers, values.merged())
            if not barred.all():
                costs[block.slot] = np.where(barred, np.inf, _flip_costs(terms, bits, table.box))
    return costs


def _objective_in_bits(table: WeightTable, bits: Rows, numbers: Array, values: Rows) -> tuple[Rows, Array]:
    """Its terms that hold ``numbers``, as one row, and which numbers are in any term beside those."""
    program, box = table.program, table.box
    symbols, purpose = program.symbols, program.slots.purpose
    is_own, widths = any_by(np.append(numbers, bits.ids), len(symbols)), np.ones(len(symbols))
    widths[numbers] = bits.lengths
    elsewhere, parts = np.zeros(len(symbols), dtype=bool), []
    for pairwise in program.problem.pairwise:
        elsewhere[pairwise.ids] = True
    for block in program.blocks:
        rows, scale = block.rows, table.weight[block.slot] * table.factor[block.slot] * block.gain
        reads = rows.touching(is_own) & (purpose[block.slot] != Purpose.ONE_HOT)
        fits = reads & (purpose[block.slot] == Purpose.FACTOR) & (scale.lower == scale.upper)
        sizes = sum_by(rows.row, widths[rows.ids].prod(axis=0), rows.count) ** (1 + block.squared)
        fits &= (sizes - rows.lengths)[fits].sum() <= _MAX_EXPANDED
        elsewhere[rows.ids[:, (reads & ~fits)[rows.row]]] = True
        if fits.any():
            parts.append((rows.only(fits[rows.row]), block.squared, np.where(fits, scale.upper, 0.0)))
    barred = elsewhere[numbers] | bits.touching(elsewhere)
    if barred.all():
        return Rows.zeros(1), barred
    total = Rows.total(
        [((rows * rows if squared else rows) * scale).as_one() for rows, squared, scale in parts],
        1,
    )
    total = total.only(total.holding(is_own) > 0).folded(box.lower == box.upper, box.lower)
    return symbols.simplify(total.substitute(numbers, values)), barred


def _flip_costs(terms: Rows, bits: Rows, box: Interval) -> Array:
    """For each row of ``bits``, the dearer of clearing any one of them and of setting the best."""
    size, views, group = len(box.lower), bits.ids[0], bits.row
    is_bit = any_by(views, size)
    coef = terms.without(is_bit).monomial_bounds(box)
    held = np.where(is_bit[terms.ids], terms.ids, ONE)
    u, v = held.max(axis=0), np.where(held == held.max(axis=0), ONE, held).max(axis=0)
    single, pair = v == ONE, v != ONE
    lowest = np.where(single, coef.lower, np.minimum(coef.lower, 0.0))
    clearing = -(sum_by(u, lowest, size) + sum_by(v, lowest, size))

    of_bit = np.full(size, -1)
    of_bit[views] = group
    pair &= of_bit[u] != of_bit[v]  # an empty number's own bits are all 0
    couplings = sparse.csr_array((coef.upper[pair], (u[pair], v[pair])), shape=(size, size))
    linear = sum_by(u[single], coef.upper[single], size)
    insertion = Insertion(views, group, 0, box)
    singles, mean = (
        insertion.of_quadratic(members, members @ linear, couplings + couplings.T)
        for members in (Rows.of(views).matrix(size), bits.matrix(size))
    )
    setting = np.minimum(min_by(group, singles, bits.count), mean)
    return np.asarray(np.maximum(max_by(group, clearing[views], bits.count), setting))
