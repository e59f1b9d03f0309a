"""Quadratic forms over symbols, as sorted sparse matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from qdsl.ir.arrays import Array, Sparse, any_by, is_rising, offsets, ranges, row_of, spread, sum_by
from qdsl.ir.curves import Square
from qdsl.ir.matrices import csr, empty, plus, rows_at, summed
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role

LONG_SUM = 50_000  # terms

_BLAS_ADVANTAGE = 40  # multiplications that BLAS does in the time of one sparse one
_FEW_USES = 2  # rows that share a symbol, as a permutation's do
_FEW_PAIRS = 2048  # are listed in less time than SciPy takes to set up a product


@dataclass(frozen=True, eq=False)
class Quadratic:
    """``linear @ x + diagonal @ x**2 + x @ upper @ x``. The constant is ``linear[ONE]``."""

    linear: Array
    diagonal: Array
    upper: Sparse

    @staticmethod
    def total(parts: Sequence[Quadratic], size: int) -> Quadratic:
        if len(parts) == 1:
            return parts[0]
        # Pairing the smallest first keeps the copying of the largest to once.
        matrices = [part.upper for part in parts if len(part.upper.data)]
        while len(matrices) > 1:
            matrices.sort(key=lambda matrix: -len(matrix.data))
            matrices.append(plus(matrices.pop(), matrices.pop()))
        return Quadratic(
            sum((part.linear for part in parts), np.zeros(size)),
            sum((part.diagonal for part in parts), np.zeros(size)),
            matrices[0] if matrices else empty((size, size)),
        )

    @staticmethod
    def of_sum(rows: Rows, size: int, keep: bool = False) -> Quadratic:
        """The sum of all rows, whose terms have two symbols or fewer.

        Sorting them is most of the work, so with ``keep`` a long sum serves later calls on the same rows.
        """
        if rows.degree == 1:
            return Quadratic(sum_by(rows.ids[0], rows.coef, size), np.zeros(size), empty((size, size)))
        if keep and len(rows.coef) > LONG_SUM and rows not in _KEPT:
            _KEPT[rows] = Quadratic.of_sum(rows, size)
        if (kept := _KEPT.get(rows)) and len(kept.linear) <= size:
            return kept._copy(size)
        low, high = (
            pick(*rows.ids[:2], dtype=np.int32, casting="unsafe") for pick in (np.minimum, np.maximum)
        )
        coef = rows.coef
        special = np.flatnonzero((low == ONE) | (low == high))
        single, square = special[low[special] == ONE], special[low[special] != ONE]
        linear, diagonal = sum_by(high[single], coef[single], size), sum_by(high[square], coef[square], size)
        if len(special):
            pairs = np.ones(len(coef), dtype=bool)
            pairs[special] = False
            low, high, coef = low[pairs], high[pairs], coef[pairs]
        return Quadratic(linear, diagonal, summed(low, high, coef, size))

    def _copy(self, size: int) -> Quadratic:
        """With more symbols, which are in no term."""
        upper, added = self.upper.copy(), (0, size - len(self.linear))
        upper.resize(size, size)
        return Quadratic(np.pad(self.linear, added), np.pad(self.diagonal, added), upper)

    @staticmethod
    def of_squares(rows: Rows, weights: Array, size: int) -> Quadratic:
        """``Σ weights · rows²`` for affine rows, as one Gram matrix."""
        constants = rows.constants()
        terms = rows.only(~rows.is_constant & (weights[rows.row] != 0)).merged()
        row, ids, coef = terms.row, terms.ids[0], terms.coef
        linear = 2 * sum_by(ids, coef * (weights * constants)[row], size)
        linear[ONE] = weights @ constants**2
        diagonal = sum_by(ids, coef**2 * weights[row], size)
        return Quadratic(linear, diagonal, _upper_gram(terms, 2 * weights, size))

    @staticmethod
    def of_blocks(blocks: Sequence[Pairwise], size: int) -> Quadratic:
        """Without their factors. Writing a batch in place may cost ``size``, so small ones are listed."""
        parts = [Quadratic._of_large(each, size) for each in blocks if each.matrix.size >= size]
        if small := [each.expanded() for each in blocks if each.matrix.size < size]:
            parts.append(Quadratic.of_sum(Rows.total(small, 1), size))
        return Quadratic.total(parts, size)

    @staticmethod
    def _of_large(block: Pairwise, size: int) -> Quadratic:
        if (np.diff(block.ids) > 0).all():
            upper = _upper_triangles(block.matrix, block.ids, size, block.scale)
            return Quadratic(np.zeros(size), np.zeros(size), upper)
        parts = []
        for ids, scale in zip(block.ids, block.scale, strict=True):
            order = np.argsort(ids)
            upper = _upper_triangles(block.matrix[np.ix_(order, order)] * scale, ids[None, order], size)
            parts.append(Quadratic(np.zeros(size), np.zeros(size), upper))
        return Quadratic.total(parts, size)


_KEPT: WeakKeyDictionary[Rows, Quadratic] = WeakKeyDictionary()  # beside the rows, so never pickled


def _upper_triangles(matrix: Array, ids: Array, size: int, scales: Array | None = None) -> Sparse:
    """A copy of the matrix's strict upper triangle on each increasing row of ``ids``."""
    length, index_type = ids.shape[1], _index_type(size, ids.size * ids.shape[1])
    ids, lengths = ids.astype(index_type, order="C"), np.tile(np.arange(length)[::-1], len(ids))
    data = np.concatenate([matrix[i, i + 1 :] for i in range(length)], dtype=float)
    columns = np.concatenate([ids[:, i + 1 :] for i in range(length)], axis=1).ravel()
    if scales is not None:
        data = np.multiply(scales[:, None], data, out=data[None] if len(ids) == 1 else None).ravel()
    if is_rising(ids.ravel()):
        upper = csr(data, columns, _starts(ids.ravel(), lengths, size, index_type), (size, size))
    else:
        place = spread(length - 1, size)  # an empty row
        place[ids.ravel()] = np.arange(ids.size)
        upper = rows_at(csr(data, columns, offsets(lengths).astype(index_type), (ids.size, size)), place)
    upper.has_canonical_format = True
    return upper


def _upper_gram(rows: Rows, weights: Array, size: int) -> Sparse:
    """The strict upper triangle of ``Aᵀ · diag(weights) · A``, where A holds merged linear rows."""
    ids, coef, starts = rows.ids[0], rows.coef, offsets(rows.lengths)
    weighted, later = coef * weights[rows.row], starts[1:][rows.row] - np.arange(1, len(ids) + 1)
    index_type = _index_type(size, len(ids) + (pairs := float(later.sum())))
    columns = ids.astype(index_type)
    if pairs > _FEW_PAIRS:
        uses, matrix = np.bincount(ids), csr(coef, columns, starts.astype(index_type), (rows.count, size))
        used = np.flatnonzero(uses)
        if (rows.count + _BLAS_ADVANTAGE) * float(len(used)) ** 2 < _BLAS_ADVANTAGE * (2 * pairs + len(ids)):
            dense = matrix[:, used].toarray()
            return _upper_triangles((dense.T * weights) @ dense, used[None], size)
        if uses.max() > _FEW_USES:  # one pair may be in many rows
            gram = matrix.T.tocsr() @ csr(weighted, columns, matrix.indptr, matrix.shape)
            gram.data[gram.indices >= row_of(gram)] = 0.0
            gram.eliminate_zeros()
            return gram.T.tocsr()  # transposing the lower triangle also sorts it
    # Each entry meets the rest of its row. In order of the first that they meet, a grid's come out sorted.
    order = (ids[:-1] * np.int64(size) + ids[1:]).argsort(kind="stable")
    lengths = later[order]
    partners = ranges(order + 1, lengths)
    data = coef.take(partners)
    data *= weighted[order].repeat(lengths)
    upper = csr(data, columns.take(partners), _starts(ids, later, size, index_type), (size, size))
    upper.sum_duplicates()
    return upper


def _index_type(size: int, entries: float) -> type:
    """SciPy copies both matrices to add them, unless their types agree."""
    return np.int32 if max(size, entries) < 2**31 else np.int64


def _starts(rows: Array, lengths: Array, size: int, index_type: type) -> Array:
    return offsets(sum_by(rows, lengths, size)).astype(index_type)


def split_objective(problem: Problem, max_square: float = np.inf) -> tuple[Quadratic, Rows]:
    """The objective, pairwise blocks apart, as a quadratic in the variables and one row for the rest.

    Squares of affine rows join the quadratic, if they have at most ``max_square`` monomials.
    """
    symbols, size = problem.symbols, len(problem.symbols)
    objective, other = problem.objective, symbols.role > Role.VARIABLE
    plain = (objective.holding(other) == 0) & ~objective.ids[2:].any(axis=0)
    simple, rest = objective.only(plain), objective.only(~plain).as_one()
    parts = [Quadratic.of_sum(simple, size, keep=simple is objective)]

    alone = rest.holding(np.arange(size) != ONE) == 1
    coefficient = sum_by(rest.ids.max(axis=0)[alone], rest.coef[alone], size)
    absorbed = np.zeros(size, dtype=bool)
    for node in problem.nodes:
        if isinstance(node.curve, Square):
            (arg,) = node.args
            curved = arg.touching(other) | any_by(arg.row[arg.ids[1:].any(axis=0)], arg.count)
            affine = np.flatnonzero(~curved & (arg.lengths <= max_square))
            absorbed[node.uses.ids[affine]] = True
            parts.append(Quadratic.of_squares(arg.take(affine), coefficient[node.uses.ids[affine]], size))
    total = Quadratic.total(parts, size)
    binary, spin = symbols.is_binary, symbols.is_spin
    linear = total.linear + np.where(binary, total.diagonal, 0.0)
    linear[ONE] += total.diagonal[spin].sum()
    quadratic = Quadratic(linear, np.where(binary | spin, 0.0, total.diagonal), total.upper)
    return quadratic, rest.only(~(alone & (rest.holding(absorbed) > 0))).merged()
