"""One sparse map from the weights, multipliers and placeholders to the coefficients that they change.

Each changing term is a number, which those set, times the product of two affine forms in the bits, which they
leave alone. The forms are multiplied out once. After that, new values cost one matrix-vector product.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from qdsl.errors import term_limit
from qdsl.ir.arrays import Array, Sparse, offsets, ranges, run_starts, sum_by
from qdsl.ir.matrices import csr
from qdsl.ir.program import UNIT, Program
from qdsl.ir.rows import ONE, Rows
from qdsl.targets.qubo.assembly import Parts, require_finite
from qdsl.targets.qubo.binary_expansion import Expansion
from qdsl.targets.qubo.coefficients import Coefficients
from qdsl.targets.qubo.spin_substitution import substitute_spins

# A map may have so many entries, and this share of the steady terms, before it would slow a first export.
_FEW, _SHARE = 10_000, 0.05
_MANY = 2_000_000  # where it is sure to be used again and again
_UNIT_GAIN = np.ones(1)


@dataclass(frozen=True, eq=False)
class CoefficientMap:
    """Column k is worth ``gains[row[k]] · factors[first[k]] · factors[second[k]]``.

    ``gains`` has an entry for each row of the blocks, and then a 1. The ``factors`` are polynomials, read
    with the placeholders at their values and all else at ``origin``. ``matrix`` has a row for the offset, one
    for each field, and one for each coupling of ``pattern``.
    """

    steady: Coefficients
    pattern: Sparse
    matrix: Sparse
    row: Array
    first: Array
    second: Array
    factors: Rows
    origin: Array

    @np.errstate(over="ignore", invalid="ignore")
    def changing(self, program: Program, strength: Array, known: Array) -> tuple[Array, Array, float]:
        """What is added to the steady fields, to the couplings of the ``pattern``, and to the offset."""
        point = np.where(program.symbols.is_open, known, self.origin)
        gains = np.concatenate([each.gain * strength[each.slot] for each in program.blocks] + [_UNIT_GAIN])
        factors = self.factors.at(point)
        values = self.matrix @ (gains[self.row] * factors[self.first] * factors[self.second])
        require_finite(values.sum())
        fields = 1 + len(self.steady.linear)
        return values[1:fields], values[fields:], float(values[0])

    def coefficients(self, program: Program, strength: Array, known: Array) -> Coefficients:
        linear, couplings, offset = self.changing(program, strength, known)
        steady, pattern = self.steady, self.pattern
        upper = csr(couplings, pattern.indices.copy(), pattern.indptr.copy(), pattern.shape)
        if steady.upper.nnz:
            upper = steady.upper + upper
        elif np.count_nonzero(couplings) < len(couplings):
            upper.eliminate_zeros()
        return Coefficients(steady.linear + linear, upper, steady.offset + offset)


# By the bits, which models share for as long as they differ only in such numbers. Never pickled.
_MAPS: WeakKeyDictionary[Expansion, dict[tuple[bool, bool], CoefficientMap | None]] = WeakKeyDictionary()


def coefficient_map(
    program: Program, bits: Expansion, spin: bool, repeated: bool, max_terms: int
) -> CoefficientMap | None:
    """None where it would not pay, as for many long squares, which are best added up as one Gram matrix."""
    maps = _MAPS.get(bits) or _MAPS.setdefault(bits, {})
    if (spin, repeated) not in maps:
        with term_limit(max_terms):
            maps[spin, repeated] = _built(program, bits, spin, _MANY if repeated else _FEW)
    return maps[spin, repeated]


class _Columns(NamedTuple):
    """As in the map. Column k multiplies out to ``coef[k]`` times the forms ``left[k]`` and ``right[k]``."""

    row: Array
    first: Array
    second: Array
    left: Array
    right: Array
    coef: Array


def _built(program: Program, bits: Expansion, spin: bool, allowed: float) -> CoefficientMap | None:
    is_open, (count, size) = program.symbols.is_open, bits.matrix.shape
    changes = _changes(program)
    entries, steady_terms = _sizes(program, changes, np.maximum(np.diff(bits.matrix.indptr), 1))
    if entries > allowed + _SHARE * steady_terms:
        return None
    steady, sums, squares = _split(program, changes)
    expansion = substitute_spins(bits) if spin else bits
    # The forms have a column for the constant, and then one for each bit. Form i is symbol i.
    varying = sparse.csr_array(
        (expansion.matrix.data, expansion.matrix.indices + 1, expansion.matrix.indptr), (count, size + 1)
    )
    constant = Rows.of(np.zeros(count, dtype=np.int64), np.where(is_open, 0.0, expansion.constant))
    sum_columns, sum_factors = _of_sums(sums, is_open)
    square_columns, square_factors, linear = _of_squares(squares, is_open, sum_factors.count)
    forms = varying + constant.matrix(size + 1)
    forms = sparse.vstack([forms, linear.matrix(count) @ varying], format="csr")
    columns = _Columns(*map(np.append, sum_columns, square_columns))
    pattern, matrix = _gathered(*_multiplied(forms, columns), size, len(columns.row), spin)
    factors = Rows.stack([sum_factors, square_factors])
    return CoefficientMap(
        steady.assemble(expansion), pattern, matrix, *columns[:3], factors, expansion.constant
    )


def _changes(program: Program) -> list[Array]:
    """Which monomials of each block a weight, a multiplier or a placeholder reaches."""
    is_open, priced, found = program.symbols.is_open, program.priced_block, []
    for position, block in enumerate(program.blocks):
        rows = block.rows
        changes = ((block.slot != UNIT) | (position == priced))[rows.row]
        if is_open.any():
            changes |= rows.touching(is_open)[rows.row] if block.squared else rows.holding(is_open) > 0
        found.append(changes)
    return found


def _sizes(program: Program, changes: list[Array], widths: Array) -> tuple[float, float]:
    """About how many entries the map would have, and how many terms stay out of it."""
    entries = steady = 0.0
    for block, changing in zip(program.blocks, changes, strict=True):
        rows = block.rows.only(changing)
        steady += len(changing) - len(rows.coef)
        bits = widths[rows.ids].prod(axis=0, dtype=float)
        entries += (sum_by(rows.row, bits, rows.count) ** 2).sum() / 2 if block.squared else bits.sum()
    for each in program.problem.pairwise:
        if each.factor.is_constant.all():
            steady += each.terms
        else:
            entries += (widths[each.ids].sum(axis=1, dtype=float) ** 2).sum() / 2 * len(each.factor.coef)
    return entries, steady


def _split(program: Program, masks: list[Array]) -> tuple[Parts, Rows, Rows]:
    """What nothing changes, and the rows that do, unsquared and squared, numbered as the gains are."""
    steady, changing = [], ([Rows.zeros(0)], [Rows.zeros(0)])
    for block, changes in zip(program.blocks, masks, strict=True):
        rows = block.rows
        if not changes.all():
            steady.append(replace(block, rows=rows.only(~changes)))
        changing[block.squared].append(rows.only(changes))
        changing[not block.squared].append(Rows.zeros(rows.count))
    fixed = [each for each in program.problem.pairwise if each.factor.is_constant.all()]
    scaled = [each for each in program.problem.pairwise if not each.factor.is_constant.all()]
    changing[0].append(Rows.total([each.expanded() * each.factor for each in scaled], 1))
    pairwise = [replace(each, scale=each.scale * each.factor.coef.sum()) for each in fixed]
    return Parts(steady, pairwise), Rows.stack(changing[0]), Rows.stack(changing[1])


def _of_sums(rows: Rows, is_open: Array) -> tuple[_Columns, Rows]:
    """A column for each monomial, and the factors: 1, and then the placeholders of those that have any."""
    held = np.flatnonzero(rows.holding(is_open))
    ids, none = rows.without(is_open).ids, np.zeros(len(rows.coef), dtype=np.int64)
    first = none.copy()
    first[held] = 1 + np.arange(len(held))
    factors = Rows.stack([Rows.constant(np.ones(1)), Rows.of(rows.ids[:, held]).without(~is_open)])
    return _Columns(rows.row, first, none, ids[0], ids[1] if len(ids) > 1 else none, rows.coef), factors


def _of_squares(rows: Rows, is_open: Array, start: int) -> tuple[_Columns, Rows, Rows]:
    """Each row is cut into pieces, a factor times a linear form, and each pair of its pieces is a column.

    One piece is the row's value at the origin, so that large numbers cancel before they are squared. The rest
    is one more, unless placeholders multiply variables: then each variable is a piece. The factors are
    numbered from ``start``, and the forms follow the symbols.
    """
    count, symbol = len(is_open), rows.without(is_open).ids[0]
    terms, symbol = rows.only(symbol != ONE), symbol[symbol != ONE]
    apart = terms.touching(is_open)[terms.row]
    keys, piece = np.unique(terms.row * count + np.where(apart, symbol, ONE), return_inverse=True)
    owner, alone = np.divmod(keys, count)
    whole, single = np.flatnonzero(alone == ONE), np.flatnonzero(alone != ONE)
    linear = replace(terms, count=len(keys), row=piece, ids=symbol[None]).only(~apart)
    linear += Rows.of(alone[single]).into(single, len(keys))
    slopes = replace(terms, count=len(keys), row=piece).only(apart).without(~is_open)
    slopes += Rows.constant(np.ones(len(whole))).into(whole, len(keys))

    used = np.flatnonzero(rows.lengths)
    owner = np.append(owner, used)
    form = np.append(count + np.arange(len(keys)), np.full(len(used), ONE))
    order = np.argsort(owner, kind="stable")
    later = np.searchsorted(owner[order], owner[order], side="right") - np.arange(len(order))
    a, b = order.repeat(later), order[ranges(np.arange(len(order)), later)]
    columns = _Columns(owner[a], start + a, start + b, form[a], form[b], np.where(a == b, 1.0, 2.0))
    return columns, Rows.stack([slopes, rows.take(used)]), linear


def _multiplied(forms: Sparse, columns: _Columns) -> tuple[Array, Array, Array, Array]:
    """The column, the two ends and the value of each term. A form's square lists each pair once."""
    lengths, (left, right) = np.diff(forms.indptr).astype(np.int64), (columns.left, columns.right)
    is_square = left == right
    column = np.arange(len(left)).repeat(lengths[left])
    mine = ranges(forms.indptr[left], lengths[left])
    begin = np.where(is_square[column], mine, forms.indptr[right][column])
    partners = forms.indptr[right + 1][column] - begin
    column, mine, theirs = column.repeat(partners), mine.repeat(partners), ranges(begin, partners)
    values = columns.coef[column] * forms.data[mine] * forms.data[theirs]
    values[is_square[column] & (mine != theirs)] *= 2
    return column, forms.indices[mine], forms.indices[theirs], values


def _gathered(
    column: Array, u: Array, v: Array, values: Array, size: int, columns: int, spin: bool
) -> tuple[Sparse, Sparse]:
    """The pattern and the matrix. The ends count bits from 1, and 0 is the constant."""
    low, high = np.minimum(u, v).astype(np.int64), np.maximum(u, v).astype(np.int64)
    target = np.where(low == high, 0, high) if spin else high
    pairs = np.flatnonzero((low > 0) & (low != high))
    keys = (low[pairs] - 1) * size + high[pairs] - 1
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys := keys[order])
    target[pairs[order]] = 1 + size + np.arange(len(starts)).repeat(np.diff(starts, append=len(keys)))
    rows, indices = np.divmod(keys[starts], max(size, 1))
    indptr = offsets(np.bincount(rows, minlength=size))
    # Wider indices would have SciPy copy those of the steady couplings.
    structure = indices.astype(np.int32), indptr.astype(np.int32)
    pattern = sparse.csr_array((np.ones(len(rows)), *structure), shape=(size, size))
    by_column = offsets(np.bincount(column, minlength=columns))
    return pattern, sparse.csc_array((values, target, by_column), shape=(1 + size + len(rows), columns))
