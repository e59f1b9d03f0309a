"""Binary expansion: every symbol as an affine function of bits, and a quadratic form carried through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, any_by, offsets, ranges, row_lengths, sum_by
from qdsl.ir.matrices import csr, rows_at
from qdsl.ir.program import Program
from qdsl.ir.quadratic import Quadratic
from qdsl.ir.rows import ONE
from qdsl.ir.symbols import Role
from qdsl.lowerings.bits import by_encoding


@dataclass(frozen=True, eq=False)
class Expansion:
    """``symbols = matrix @ bits + constant``. Apart from the views, symbols own runs of bits, in order."""

    matrix: Sparse
    constant: Array
    is_view: Array
    spin: bool = False


def expand_in_bits(program: Program) -> Expansion:
    symbols, added = program.symbols, program.added
    is_view = symbols.role == Role.VIEW
    numbers = symbols.is_number.nonzero()[0]
    groups = [(encoding, numbers[group]) for encoding, group in by_encoding(symbols, numbers)]
    widths = np.zeros(len(symbols), dtype=np.int64)
    for encoding, ids in groups:
        widths[ids] = encoding.width
    entries = offsets(widths + is_view)
    data, columns = np.ones(entries[-1]), np.arange(entries[-1])
    constant = np.where(symbols.is_number | (symbols.role <= Role.VARIABLE), symbols.lower, 0.0)
    for encoding, ids in groups:
        data[entries[ids, None] + np.arange(encoding.width)] = symbols.step[ids, None] * encoding.weights
        if encoding.start:
            constant[ids] = symbols.value_at(ids, np.full((len(ids), 1), encoding.start))[:, 0]
    if len(views := is_view.nonzero()[0]):
        first, record = offsets(widths), views - len(program.problem.symbols)
        columns -= is_view.cumsum().repeat(widths + is_view)
        columns[entries[views]] = first[added.owner[record]] + added.position[record]
    return Expansion(csr(data, columns, entries, (len(symbols), len(data) - len(views))), constant, is_view)


def substitute(
    form: Quadratic, expansion: Expansion, at_constant: float | None = None
) -> tuple[Array, Sparse, float]:
    """Linear terms, the sorted strict upper triangle, and the offset. It may reuse the form's arrays.

    ``at_constant`` is the form's value at the expansion's constant, where the caller knows it better.
    """
    matrix, constant, upper = expansion.matrix, expansion.constant, form.upper
    slope = form.linear + 2 * form.diagonal * constant
    offset = form.linear @ constant + form.diagonal @ constant**2
    if np.count_nonzero(constant[ONE + 1 :]):
        along = upper @ constant
        slope, offset = slope + along + constant @ upper, offset + constant @ along
    offset = offset if at_constant is None else at_constant
    widths, size = row_lengths(matrix), matrix.shape[1]
    linear = sum_by(matrix.indices, matrix.data * slope.repeat(widths), size)
    squares = sum_by(matrix.indices, matrix.data**2 * form.diagonal.repeat(widths), size)

    has_views = np.count_nonzero(expansion.is_view)
    if has_views and _needs_views(upper, expansion):
        # The squares are added last, so that a saved model whose huge terms cancel keeps its coefficients.
        full, own = (
            matrix.T.tocsr() @ (each @ matrix) for each in (upper, sparse.diags_array(form.diagonal))
        )
        pairs, squares = sparse.csr_array(sparse.triu(full + full.T + 2 * own, 1)), squares + full.diagonal()
    else:
        weight = matrix.data[~expansion.is_view.repeat(widths)] if has_views else matrix.data
        pairs = _gathered(form, weight, widths * ~expansion.is_view)
    pairs.sum_duplicates()
    if not pairs.data.all():
        pairs.eliminate_zeros()
    if expansion.spin:
        return linear, pairs, float(offset + squares.sum())
    return linear + squares, pairs, float(offset)


def _needs_views(upper: Sparse, expansion: Expansion) -> bool:
    """Whether a view is in a product, or shows a bit whose owner is not among the symbols."""
    is_view, matrix = expansion.is_view, expansion.matrix
    in_product = np.diff(upper.indptr)[is_view].any() or is_view[upper.indices].any()
    return bool(in_product or matrix.nnz - np.count_nonzero(is_view) < matrix.shape[1])


def _gathered(form: Quadratic, weight: Array, widths: Array) -> Sparse:
    """The form's couplings where each bit has one owner and a ``weight`` in it, so each is a copy."""
    upper, size = form.upper, len(weight)
    start = int(widths.argmax())
    is_plain = np.count_nonzero(widths[start : start + size] == 1) == size > 0 and not upper.indptr[start]
    if is_plain and upper.indices.max(initial=0) < start + size:
        # A run of symbols are their own bits, as in most large models.
        upper.indices -= start
        pairs = csr(upper.data, upper.indices, upper.indptr[start : start + size + 1], (size, size))
        if np.count_nonzero(weight != weight[0]):
            pairs.data *= weight[pairs.indices] * weight.repeat(row_lengths(pairs))
        elif weight[0] != 1:
            pairs.data *= weight[0] ** 2
    else:
        squared, owner = (widths > 1) & (form.diagonal != 0), np.arange(len(widths)).repeat(widths)
        first = offsets(widths)
        data, indices, indptr = _with_diagonal(upper, squared, 2 * form.diagonal)
        counts, index_type = widths[indices], indices.dtype
        columns = ranges(first[indices], counts)
        data, indptr = data.repeat(counts) * weight[columns], offsets(counts)[indptr]
        by_symbol = csr(data, columns.astype(index_type), indptr.astype(index_type), (len(widths), size))
        pairs = rows_at(by_symbol, owner)
        pairs.data *= weight.repeat(row_lengths(pairs))
        # A square gave each of its bits all the others, of which only the later ones are above the diagonal.
        pairs.data[ranges(pairs.indptr[:-1], (np.arange(1, size + 1) - first[owner]) * squared[owner])] = 0.0
    pairs.has_canonical_format = True
    return pairs


def _with_diagonal(upper: Sparse, marked: Array, diagonal: Array) -> tuple[Array, Array, Array]:
    """The arrays of a triangle whose ``marked`` rows start on the diagonal."""
    if not len(rows := marked.nonzero()[0]):
        return upper.data, upper.indices, upper.indptr
    indptr = upper.indptr + offsets(marked)
    is_new = any_by(indptr[rows], indptr[-1])
    is_old, data, indices = ~is_new, np.empty(len(is_new)), np.empty(len(is_new), dtype=upper.indices.dtype)
    data[is_old], indices[is_old] = upper.data, upper.indices
    data[is_new], indices[is_new] = diagonal[rows], rows
    return data, indices, indptr


def in_sympy(lower: Any, step: Any, weights: Sequence[int], bits: Sequence[Any]) -> Any:
    """One number as the derivation shows it."""
    return lower + step * sum(weight * bit for weight, bit in zip(weights, bits, strict=True))
