"""A vector of sparse polynomials: the one data structure that every pass computes with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import scipy

from qdsl.errors import check_size
from qdsl.ir.arrays import (
    Array,
    Sparse,
    any_by,
    is_rising,
    is_whole,
    offsets,
    ranges,
    run_starts,
    spread,
    sum_by,
    times,
)
from qdsl.ir.intervals import Interval
from qdsl.ir.matrices import csr
from qdsl.ir.records import cached_property, record

ONE = 0  # the symbol whose value is 1; it pads short monomials
ROUNDING = 2.0**-49  # how far a float may be from the number meant, as a share of it: a few ulps

_CHUNK = 1 << 21
_LONG = 50_000  # terms, beside which a glance at the greatest symbol costs little
_LOW_DEGREE = 6


@record
class Rows:
    """``count`` polynomials. Monomial k is ``coef[k] * prod(symbol[ids[:, k]])``, in row ``row[k]``."""

    count: int
    row: Array
    ids: Array
    coef: Array

    @staticmethod
    def zeros(count: int) -> Rows:
        return Rows(count, np.zeros(0, dtype=np.int64), np.zeros((1, 0), dtype=np.int64), np.zeros(0))

    @staticmethod
    def of(ids: Array, coef: Array | float = 1.0) -> Rows:
        """One monomial per row: a symbol, or the product down a column of a 2-D array."""
        ids = ids if ids.ndim == 2 else ids.reshape(1, -1)
        count = ids.shape[1]
        return Rows(count, np.arange(count), ids, spread(coef, count, float))

    @staticmethod
    def constant(values: Array) -> Rows:
        return Rows.of(np.zeros((1, len(values)), dtype=np.int64), values)

    @staticmethod
    def total(parts: Sequence[Rows], count: int) -> Rows:
        """The sum of vectors of ``count`` rows."""
        parts = [part for part in parts if len(part.coef)]
        if len(parts) <= 1:
            return Rows(count, parts[0].row, parts[0].ids, parts[0].coef) if parts else Rows.zeros(count)
        row, coef = (
            np.concatenate([part.row for part in parts]),
            np.concatenate([part.coef for part in parts]),
        )
        degrees = {len(part.ids) for part in parts}
        if len(degrees) == 1:
            return Rows(count, row, np.concatenate([part.ids for part in parts], 1, dtype=np.int64), coef)
        ids, start = np.zeros((max(degrees), len(row)), dtype=np.int64), 0
        for part in parts:
            stop = start + len(part.coef)
            ids[: len(part.ids), start:stop], start = part.ids, stop
        return Rows(count, row, ids, coef)

    @staticmethod
    def stack(parts: Sequence[Rows]) -> Rows:
        moved, start = [], 0
        for part in parts:
            moved.append(Rows(0, part.row + start, part.ids, part.coef) if start and len(part.row) else part)
            start += int(part.count)
        return Rows.total(moved, start)

    @property
    def degree(self) -> int:
        return len(self.ids)

    @cached_property
    def lengths(self) -> Array:
        return np.bincount(self.row, minlength=self.count)

    @cached_property
    def is_constant(self) -> Array:
        """Which monomials hold no symbol."""
        constant: Array = self.ids[0] == ONE
        for ids in self.ids[1:]:
            constant &= ids == ONE
        return constant

    @property
    def varying(self) -> Rows:
        """Without the constants."""
        return self._at((~self.is_constant).nonzero()[0]) if np.count_nonzero(self.is_constant) else self

    @property
    def are_numbers(self) -> bool:
        """Whether row i is just ``coef[i]``."""
        return len(self.coef) == self.count and not np.count_nonzero(self.ids) and is_rising(self.row)

    def constants(self) -> Array:
        constant = self.is_constant
        return sum_by(self.row[constant], self.coef[constant], self.count)

    def holding(self, marked: Array) -> Array:
        """How many marked symbols each monomial has."""
        if self.degree == 1:
            return np.asarray(marked.take(self.ids[0]).view(np.int8))
        if len(self.coef) > _LONG and not marked[: self.ids.max() + 1].any():  # variables come first
            return np.zeros(len(self.coef), dtype=np.int8)
        narrow = np.min_scalar_type(-self.degree - 1)  # the least signed type that holds a count sums fastest
        return np.asarray(marked.take(self.ids).sum(axis=0, dtype=narrow))

    def touching(self, marked: Array) -> Array:
        """Which rows have a marked symbol."""
        if not np.count_nonzero(marked):
            return np.zeros(self.count, dtype=bool)
        return any_by(self.row[self.holding(marked) > 0], self.count)

    def __add__(self, other: Rows | Array | float) -> Rows:
        if not isinstance(other, Rows):
            other = Rows.of(np.zeros((1, self.count), dtype=np.int64), other)
        return Rows.total([self, other], self.count)

    def __neg__(self) -> Rows:
        return Rows(self.count, self.row, self.ids, -self.coef)

    def __sub__(self, other: Rows | Array | float) -> Rows:
        return self + -other

    def __mul__(self, other: Rows | Array | float) -> Rows:
        """The product, row by row."""
        if not isinstance(other, Rows):
            factor = other[self.row] if isinstance(other, np.ndarray) and other.ndim else other
            return Rows(self.count, self.row, self.ids, self.coef * factor)
        degree = self.degree + other.degree
        if degree > _LOW_DEGREE:  # reducing the degree will list every pair of factors in every term
            check_size(2.5 * degree**2 * other.lengths[self.row].sum(dtype=float), "expanding a product")
        mine, theirs = other._pair_with(self.row)
        ids = np.concatenate([self.ids.take(mine, axis=1), other.ids.take(theirs, axis=1)])
        return Rows(self.count, self.row[mine], ids, self.coef[mine] * other.coef[theirs]).packed()

    def _pair_with(self, wanted: Array) -> tuple[Array, Array]:
        """Each position in ``wanted`` beside each monomial of the row that it names."""
        lengths = self.lengths[wanted]
        check_size(lengths.sum(dtype=float), "expanding a product")
        order, starts = self._by_row
        return np.arange(len(wanted)).repeat(lengths), order[ranges(starts[wanted], lengths)]

    @cached_property
    def _by_row(self) -> tuple[Array, Array]:
        return self.row.argsort(kind="stable"), offsets(self.lengths)

    def take(self, index: Array) -> Rows:
        """The rows at ``index``, which may repeat."""
        if len(index) == 1 == self.count and index[0] == 0:
            return self
        row, source = self._pair_with(index)
        return Rows(len(index), row, self.ids.take(source, axis=1), self.coef[source])

    def into(self, target: Array, count: int) -> Rows:
        """Row i added into row ``target[i]`` of a vector of ``count``."""
        return Rows(count, target[self.row], self.ids, self.coef)

    def as_one(self) -> Rows:
        """The sum of all the rows, as one."""
        return Rows(1, np.zeros(len(self.row), dtype=np.int64), self.ids, self.coef)

    def only(self, keep: Array) -> Rows:
        """The monomials that a mask keeps."""
        return self if np.count_nonzero(keep) == len(keep) else self._at(keep.nonzero()[0])

    def _at(self, terms: Array) -> Rows:
        # ids[:, terms] would come out in Fortran order, which slows every later pass down its columns.
        return Rows(self.count, self.row[terms], self.ids.take(terms, axis=1), self.coef[terms])

    def without(self, marked: Array) -> Rows:
        """With 1 in place of the marked symbols."""
        return replace(self, ids=np.where(marked[self.ids], ONE, self.ids)).packed()

    def substitute(
        self, symbols: Array, values: Rows, simplify: Callable[[Rows], Rows] | None = None
    ) -> Rows:
        """With ``values[i]`` in place of ``symbols[i]``. ``simplify`` keeps long products short."""
        position = np.full(max(self.ids.max(initial=0), symbols.max(initial=0)) + 1, -1)
        position[symbols] = np.arange(len(symbols))
        touched = self.holding(position >= 0) > 0
        if not touched.any():
            return self
        hit = self.only(touched)
        product = Rows.constant(hit.coef)
        for ids in hit.ids:
            replaced, kept = np.flatnonzero(position[ids] >= 0), np.flatnonzero(position[ids] < 0)
            factor = values.take(position[ids[replaced]]).into(replaced, len(ids))
            product = product * (factor + Rows.of(ids[kept]).into(kept, len(ids)))
            if simplify is not None and self.degree > 2:
                product = simplify(product)
        return self.only(~touched) + product.into(hit.row, self.count)

    def packed(self) -> Rows:
        """Each monomial's symbols in falling order, without padding that none needs."""
        if self.degree == 1:
            return self
        if self.degree == 2:
            ids = np.empty(self.ids.shape, dtype=self.ids.dtype)
            np.maximum(self.ids[0], self.ids[1], out=ids[0])
            np.minimum(self.ids[0], self.ids[1], out=ids[1])
        else:
            ids = np.sort(self.ids, axis=0)[::-1]
        degree = len(ids)
        while degree > 1 and not np.count_nonzero(ids[degree - 1]):
            degree -= 1
        return Rows(self.count, self.row, ids[:degree], self.coef)

    def grouped(self) -> tuple[Rows, Array]:
        """Sorted, and where each run of like monomials starts."""
        packed = self.packed()
        order, starts = packed._like_terms()
        return packed._at(order), starts

    def _like_terms(self) -> tuple[Array, Array]:
        base = 2**32 if self.degree == 1 else int(self.ids.max(initial=0)) + 1
        if not 0 < self.count * base**self.degree < 2**63:
            keys = [self.row, *self.ids]
            order = np.lexsort(keys[::-1])
            return order, run_starts(*(key[order] for key in keys))
        key = self.row.astype(np.int64, copy=False)
        for ids in self.ids:
            key = key * base + ids
        order = key.argsort(kind="stable")
        return order, run_starts(key[order])

    @property
    def _is_sorted(self) -> bool:
        """Whether affine rows are in order, with no symbol twice in one."""
        if self.count == 1:
            return is_rising(self.ids[0])
        return is_rising(self.row.astype(np.int64, copy=False) << 32 | self.ids[0])

    def merged(self) -> Rows:
        """Sorted, with like monomials added and zeros dropped."""
        packed = self.packed()
        if not len(packed.coef):
            return packed if packed.degree == 1 else Rows.zeros(self.count)
        if packed.degree == 1 and packed._is_sorted and np.count_nonzero(packed.coef) == len(packed.coef):
            return packed
        order, starts = packed._like_terms()
        if len(starts) == len(order):
            merged = packed._at(order)
        else:
            first, coef = order[starts], _added(packed.coef[order], starts)
            merged = Rows(self.count, packed.row[first], packed.ids.take(first, axis=1), coef)
        return (
            merged if np.count_nonzero(merged.coef) == len(starts) else merged.only(merged.coef != 0).packed()
        )

    def folded(self, known: Array, values: Array) -> Rows:
        """With the ``known`` symbols replaced by their values."""
        if not np.count_nonzero(known[ONE + 1 :]):
            return self
        hit = known[self.ids] & (self.ids != ONE)
        if not np.count_nonzero(hit):
            return self
        coef = self.coef * np.where(hit, values[self.ids], 1.0).prod(axis=0)
        return Rows(self.count, self.row, np.where(hit, ONE, self.ids), coef).packed()

    def without_powers(self, binary: Array, spin: Array) -> Rows:
        """With x·x = x and s·s = 1 applied."""
        if self.degree == 1:
            return self
        ids = self.packed().ids.copy()
        for level in range(1, len(ids)):
            repeated = ids[level] == ids[level - 1]
            spins = repeated & spin[ids[level]]
            ids[level - 1, spins | (repeated & binary[ids[level]])] = ONE
            ids[level, spins] = ONE
        return replace(self, ids=ids).packed()

    def matrix(self, symbols: int) -> Sparse:
        """Affine rows as a matrix over the symbols; column ONE holds the constants."""
        row, ids, shape = self.row, self.ids[0], (self.count, symbols)
        if self._is_sorted and ids.max(initial=0) < symbols:
            return csr(self.coef.copy(), ids.copy(), offsets(self.lengths), shape)
        return scipy.sparse.csr_array((self.coef, (row, ids)), shape=shape)

    def at(self, point: Array) -> Array:
        """The rows where each symbol has one value."""
        products = point[self.ids[0]] if self.degree == 1 else point[self.ids].prod(axis=0)
        return sum_by(self.row, self.coef * products, self.count)

    def evaluate(self, values: Array) -> Array:
        """The rows at ``values``, which has a row per symbol and a column per sample."""
        if values.shape[1] == 1:
            return self.at(values[:, 0])[:, None]
        if values.shape[1] == 2 and self.degree == 1:  # sooner than a matrix is made
            return np.array([self.at(point) for point in values.T]).T
        if self.degree == 1:
            return np.asarray(self.matrix(len(values)) @ values)
        result = np.zeros((self.count, values.shape[1]))
        chunk = max(1, _CHUNK // max(1, values.shape[1]))
        for start in range(0, len(self.coef), chunk):
            part = slice(start, start + chunk)
            products = values[self.ids[0, part]]
            for ids in self.ids[1:, part]:
                products *= values[ids]
            rows, row = np.unique(self.row[part], return_inverse=True)
            result[rows] += scipy.sparse.csr_array((self.coef[part], (row, np.arange(len(row))))) @ products
        return result

    def monomial_bounds(self, box: Interval, skip: int | None = None) -> Interval:
        """The range of each monomial, or of its cofactor at one position."""
        if self.degree == 1:
            return box[self.ids[0]] * self.coef if skip is None else Interval.point(self.coef)
        levels = [ids for level, ids in enumerate(self.ids) if level != skip]
        bounds: Interval | Array = self.coef
        for first, second in zip(levels[::2], levels[1::2], strict=False):
            pair, square = box[first] * box[second], np.flatnonzero(first == second)
            if len(square):
                pair[square] = box[first[square]].squared()
            bounds = pair * bounds
        if len(levels) % 2:
            return box[levels[-1]] * bounds
        return bounds if isinstance(bounds, Interval) else Interval.point(bounds)

    def bounds(self, box: Interval) -> Interval:
        if not len(self.coef):
            return Interval.zeros(self.count)
        return self.monomial_bounds(box).summed(self.row, self.count)

    def sizes(self, of_symbol: Array) -> Array:
        """The size of each monomial, where each symbol has the size given."""
        if self.degree == 1:
            return times(np.abs(self.coef), of_symbol[self.ids[0]])
        with np.errstate(over="ignore", invalid="ignore"):
            return times(np.abs(self.coef), of_symbol[self.ids].prod(axis=0))

    def mass(self, of_symbol: Array) -> Array:
        """What the sizes of each row's terms add up to, where each symbol has the size given."""
        return sum_by(self.row, self.sizes(of_symbol), self.count)

    def gradient(self, box: Interval, weights: Interval | None = None) -> Interval:
        """The range of the slope of Σ weights·rows along each symbol."""
        total = Interval.zeros(len(box.lower))
        for level, ids in enumerate(self.ids if len(self.coef) else ()):
            slope = self.monomial_bounds(box, skip=level)
            total += (slope if weights is None else slope * weights[self.row]).summed(ids, len(box.lower))
        return total

    def sensitivity(self, box: Interval, drift: Array) -> Array:
        """How far each row can move when each symbol moves by ``drift`` inside the box."""
        total = np.zeros(self.count)
        if not np.count_nonzero(drift):
            return total
        moving = self.only(self.holding(drift > 0) > 0)
        for level, ids in enumerate(moving.ids):
            slope = moving.monomial_bounds(box, skip=level).magnitude
            total += sum_by(moving.row, times(slope, drift[ids]), self.count)
        return total


@np.errstate(over="ignore")
def _added(terms: Array, starts: Array) -> Array:
    """The sum of each run, or 0 where it is only the residue of a cancellation."""
    sums = np.add.reduceat(terms, starts)
    # Only a sum that is tiny beside all the terms together can be residue, and few are.
    if np.count_nonzero(np.abs(sums) > 2 * ROUNDING * np.abs(terms).sum()) < np.count_nonzero(sums):
        size = np.add.reduceat(np.abs(terms), starts)
        # Whole numbers cancel exactly, so what they leave is never residue.
        exact = (size < 2.0**53) & np.logical_and.reduceat(is_whole(terms), starts)
        sums[np.abs(sums) <= np.where(exact | np.isinf(size), 0.0, ROUNDING * size)] = 0.0
    return sums
