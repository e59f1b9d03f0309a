"""Arrays of polynomials that stay factored, so that no spelling of a dense product is expanded early.

A term is an unevaluated einsum: a product of number arrays and symbol arrays. Axes 0, 1, … are the
result's, counted from the right so that broadcasting renames nothing. Negative axes are summed over.
What has no such structure (sparse products, joined arrays) is kept as loose rows.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from qdsl.errors import check_size
from qdsl.ir.arrays import Array, Shape
from qdsl.ir.records import cached_property, record
from qdsl.ir.rows import ONE, Rows

_MAX_TERM_PAIRS = 64  # more pairs than this multiply faster as loose rows
_LONG = 4096
_size = operator.attrgetter("size")


@record
class Factor:
    array: Array
    axes: tuple[int, ...]

    @staticmethod
    def of(array: Array, axes: Iterable[int] | None = None) -> Factor:
        """Without axes of length 1, which broadcast."""
        axes = range(array.ndim)[::-1] if axes is None else axes
        if 1 not in array.shape:
            return Factor(array, tuple(axes))
        return Factor(array.squeeze(), tuple(a for a, n in zip(axes, array.shape, strict=True) if n != 1))

    def renamed(self, rename: Callable[[int], int]) -> Factor:
        axes = tuple(map(rename, self.axes))
        if len(axes) < 2 or len(distinct := list(dict.fromkeys(axes))) == len(axes):
            return Factor(self.array, axes)
        diagonal = np.einsum(self.array, [distinct.index(axis) for axis in axes], list(range(len(distinct))))
        return Factor(diagonal, tuple(distinct))

    def along(self, axes: Sequence[int]) -> Array:
        """Laid out to broadcast over ``axes``."""
        if self.axes == tuple(axes):
            return self.array
        ordered = self.array.transpose([self.axes.index(axis) for axis in axes if axis in self.axes])
        return ordered[tuple(slice(None) if axis in self.axes else None for axis in axes) or ...]

    def gathered(self, coordinates: dict[int, Array]) -> Factor:
        outer = [axis for axis in self.axes if axis >= 0]
        if not outer:
            return self
        inner = [axis for axis in self.axes if axis < 0]
        index = np.broadcast_arrays(*(coordinates[axis] for axis in outer))
        ordered = self.along(outer + inner)
        check_size(index[0].size * math.prod(ordered.shape[len(outer) :]), "indexing an expression")
        return Factor.of(np.asarray(ordered[tuple(index)]), [*range(index[0].ndim)[::-1], *inner])


def product(factors: Iterable[Factor], axes: Sequence[int], scale: float = 1.0) -> Array:
    """The factors multiplied out over ``axes``, with length 1 where none varies."""
    arrays = sorted([factor.along(axes) for factor in factors], key=_size)
    if not arrays:
        return np.array(scale, dtype=float, ndmin=len(axes))
    result = arrays[0] if scale == 1 else scale * arrays[0]
    for array in arrays[1:]:
        result = result * array
    return result


@record
class Term:
    scale: float
    data: tuple[Factor, ...] = ()
    ids: tuple[Factor, ...] = ()
    origin: int = 0

    @cached_property
    def lengths(self) -> dict[int, int]:
        lengths: dict[int, int] = {}
        for factor in self.ids + self.data:
            lengths.update(zip(factor.axes, factor.array.shape, strict=True))
        return lengths

    @property
    def depth(self) -> int:
        """How many summed axes are named."""
        return -min([0, *self.lengths])

    def mapped(self, change: Callable[[Factor], Factor]) -> Term:
        return Term(self.scale, tuple(map(change, self.data)), tuple(map(change, self.ids)), self.origin)

    def scaled(self, scale: float) -> Term:
        return self if scale == 1 else Term(self.scale * scale, self.data, self.ids, self.origin)

    def renamed(self, rename: Callable[[int], int]) -> Term:
        return self.mapped(lambda factor: factor.renamed(rename))

    def __mul__(self, other: Term) -> Term:
        if depth := self.depth:
            other = other.renamed(lambda axis: axis - depth if axis < 0 else axis)
        scale, origin = self.scale * other.scale, self.origin or other.origin
        return Term(scale, self.data + other.data, self.ids + other.ids, origin)

    def contracted(self) -> Term:
        """With the sums that involve no symbol carried out, by BLAS where it applies."""
        lengths = self.lengths
        done = {a for a in lengths if a < 0} - {axis for factor in self.ids for axis in factor.axes}
        if not done:
            return self
        involved = [factor for factor in self.data if done.intersection(factor.axes)]
        names = list(dict.fromkeys(axis for factor in involved for axis in factor.axes))
        kept = [axis for axis in names if axis not in done]
        check_size(math.prod(lengths[axis] for axis in kept), "a product of arrays")
        operands: list[Any] = []
        for factor in involved:
            operands += [factor.array, [names.index(axis) for axis in factor.axes]]
        summed = np.einsum(*operands, [names.index(axis) for axis in kept], optimize=len(involved) > 1)
        others = [factor for factor in self.data if not done.intersection(factor.axes)]
        return replace(self, data=(*others, Factor(np.asarray(summed), tuple(kept))))

    def rows(self, shape: Shape) -> Rows:
        if not shape and not self.data and not self.lengths:
            ids = np.array([[int(factor.array)] for factor in self.ids] or [[ONE]], dtype=np.int64)
            return Rows(1, np.zeros(1, dtype=np.int64), ids, np.array([self.scale], dtype=float))
        inner = {axis: length for axis, length in self.lengths.items() if axis < 0}
        axes, full = (*range(len(shape))[::-1], *inner), (*shape, *inner.values())
        size, count = math.prod(full), math.prod(shape)
        check_size(size * max(1, len(self.ids) / 2), "expanding an expression")
        ids = np.zeros((len(self.ids) or 1, *full), dtype=np.int64)
        for level, factor in enumerate(self.ids):
            ids[level] = factor.along(axes)
        if (coef := product(self.data, axes, self.scale)).shape != full:
            coef = np.full(full, coef)
        if count != 1:
            row = np.arange(count).repeat(math.prod(inner.values()))
        elif size > _LONG:  # a view, so that a large objective holds no array of zeros
            row = np.broadcast_to(np.int64(0), size)
        else:
            row = np.zeros(size, dtype=np.int64)
        return Rows(count, row, ids.reshape(len(ids), size), coef.ravel())


@record
class Tensor:
    shape: Shape
    terms: tuple[Term, ...] = ()
    loose: tuple[Rows, ...] = ()

    @staticmethod
    def constant(values: Array) -> Tensor:
        return Tensor(values.shape, (Term(1.0, data=(Factor.of(values),)),))

    @staticmethod
    def symbols(ids: Array) -> Tensor:
        return Tensor(ids.shape, (Term(1.0, ids=(Factor.of(ids),)),))

    @staticmethod
    def total(parts: Sequence[Tensor], shape: Shape) -> Tensor:
        terms: list[Term] = []
        loose: list[Rows] = []
        for part in parts:
            terms += part.terms
            loose += part.broadcast(shape).loose
        return Tensor(shape, tuple(terms), tuple(loose))

    @staticmethod
    def einsum(
        operands: Sequence[Tensor],
        inputs: Sequence[Sequence[int]],
        space: Shape,
        ndim: int,
        simplify: Callable[[Rows], Rows],
    ) -> Tensor:
        """``inputs`` lays each operand along axes of ``space``, and all but its last ``ndim`` are summed."""
        last = len(space) - 1
        if any(each.loose or len(each.terms) != 1 or each.terms[0].depth for each in operands):
            placed = (
                each.placed([last - axis for axis in axes], space)
                for each, axes in zip(operands, inputs, strict=True)
            )
            return reduce(lambda left, right: left.times(right, simplify), placed).summed_to(ndim)
        # Plain arrays are one term, whose axes can take their final names at once.
        names = [*range(ndim - len(space), 0), *range(ndim)[::-1]]
        scale, origin = 1.0, 0
        data: list[Factor] = []
        ids: list[Factor] = []
        for operand, axes in zip(operands, inputs, strict=True):
            (term,), rename = operand.terms, [names[axis] for axis in reversed(axes)].__getitem__
            scale, origin = scale * term.scale, origin or term.origin
            data += [factor.renamed(rename) for factor in term.data]
            ids += [factor.renamed(rename) for factor in term.ids]
        term, summed = Term(scale, tuple(data), tuple(ids), origin), len(space) - ndim
        repeats = math.prod([space[at] for at in range(summed) if names[at] not in term.lengths])
        return Tensor(space[summed:], (term.scaled(repeats).contracted(),))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def varies(self) -> bool:
        return bool(self.loose) or any(term.ids for term in self.terms)

    @property
    def _sums(self) -> int:
        """The most sums over symbols that one term multiplies. Kept factored, they never collapse."""
        counts = (sum(min(factor.axes, default=0) < 0 for factor in term.ids) for term in self.terms)
        return max(counts, default=0)

    def rows(self) -> Rows:
        return Rows.total([*[term.rows(self.shape) for term in self.terms], *self.loose], self.size)

    def _loose_at(self, shape: Shape, index: Callable[[Array], Array]) -> tuple[Rows, ...]:
        if not self.loose:
            return ()
        check_size(math.prod(shape), "broadcasting an expression")
        positions = np.broadcast_to(index(np.arange(self.size).reshape(self.shape)), shape)
        return (Rows.total(self.loose, self.size).take(positions.ravel()),)

    def broadcast(self, shape: Shape) -> Tensor:
        if shape == self.shape:
            return self
        return Tensor(shape, self.terms, self._loose_at(shape, lambda positions: positions))

    def scaled(self, scale: float) -> Tensor:
        if scale == 1:
            return self
        terms = tuple([term.scaled(scale) for term in self.terms])
        return Tensor(self.shape, terms, tuple([rows * scale for rows in self.loose]))

    def __mul__(self, other: Tensor) -> Tensor:
        return self.times(other, Rows.merged)

    def times(self, other: Tensor, simplify: Callable[[Rows], Rows]) -> Tensor:
        """``simplify`` shortens the factors that must be multiplied out."""
        shape = self.shape if self.shape == other.shape else np.broadcast_shapes(self.shape, other.shape)
        left, right = self.broadcast(shape), other.broadcast(shape)
        curved = any(rows.degree > 1 for rows in left.loose + right.loose) and left.varies and right.varies
        sums = (left._sums, right._sums) if left.varies and right.varies else (0, 0)
        if curved or (min(sums) and sum(sums) > 3) or len(left.terms) * len(right.terms) > _MAX_TERM_PAIRS:
            return Tensor(shape, loose=(simplify(left.rows()) * simplify(right.rows()),))
        loose = []
        if left.loose:
            loose.append(replace(left, terms=()).rows() * right.rows())
        if right.loose and left.terms:
            loose.append(replace(left, loose=()).rows() * replace(right, terms=()).rows())
        return Tensor(shape, tuple(a * b for a in left.terms for b in right.terms), tuple(loose))

    def take(self, index: Array) -> Tensor:
        """The elements at flat positions."""
        coordinates = np.unravel_index(index, self.shape) if self.shape and self.terms else ()
        by_axis = {axis: _collapsed(np.asarray(values)) for axis, values in enumerate(coordinates[::-1])}
        terms = tuple(term.mapped(lambda factor: factor.gathered(by_axis)) for term in self.terms)
        return Tensor(index.shape, terms, tuple(rows.take(index.ravel()) for rows in self.loose))

    def placed(self, axes: Sequence[int], shape: Shape) -> Tensor:
        """With its axes, left to right, laid along the named axes of a larger shape."""
        target = axes[::-1]
        if shape == self.shape and list(target) == list(range(len(shape))):
            return self
        terms = tuple(term.renamed(lambda axis: target[axis] if axis >= 0 else axis) for term in self.terms)

        def index(positions: Array) -> Array:
            return Factor.of(positions).renamed(target.__getitem__).along(range(len(shape))[::-1])

        return Tensor(shape, terms, self._loose_at(shape, index))

    def summed_to(self, ndim: int) -> Tensor:
        """Summed over all but the last ``ndim`` axes."""
        shape = self.shape[len(self.shape) - ndim :]
        terms = []
        for term in self.terms:
            spanned, depth = term.lengths, term.depth
            repeats = math.prod(n for a, n in enumerate(self.shape[::-1]) if a >= ndim and a not in spanned)
            moved = term.renamed(lambda a, depth=depth: ndim - 1 - a - depth if a >= ndim else a)  # type: ignore[misc]
            terms.append(moved.scaled(repeats).contracted())
        size = math.prod(shape)
        loose = tuple(replace(rows, count=size, row=rows.row % max(size, 1)) for rows in self.loose)
        return Tensor(shape, tuple(terms), loose)


def _collapsed(values: Array) -> Array:
    """With length 1 along each axis on which it does not vary."""
    for axis in range(values.ndim if values.size else 0):
        first = values.take([0], axis=axis)
        if (values == first).all():
            values = first
    return values
