"""Finding the indices in rows of polynomials, so that an array of terms is printed as one formula.

Terms are sorted by the families of their factors. In each sort, a subscript is a constant, follows another
index, is looked up in a table, or is summed over. Whatever is irregular goes into the coefficients.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qdsl.ir.arrays import Array, Shape, run_starts
from qdsl.ir.axes import LabelledShape
from qdsl.ir.rows import ONE, Rows
from qdsl.reports.derivation.formulas import (
    Axis,
    Data,
    Family,
    Index,
    Node,
    Ref,
    Rest,
    Subscript,
    add,
    mul,
    summed,
    tables,
)
from qdsl.reports.derivation.names import Names, visible

_ALWAYS_LISTED = 2  # terms of one sort
_LISTED = 4  # if a sum would need a table of coefficients
_FEW_ROWS = 5
_MAX_APART = 4  # terms in each row that are worth a subscript each
_MAX_SORTS = 200
_MAX_STEPS = 2  # to the next place, and from the first to the last
_LAST = np.iinfo(np.int64).max  # where padding is sorted to
_SAME = 1e-15


@dataclass(frozen=True, eq=False)
class Domain:
    """Where some rows stand: each index's value in each row. Only the combinations ``within`` occur."""

    size: int
    columns: dict[Index, Array]
    within: Data | None = None

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(self.columns)

    def total(self, body: Node) -> Node:
        return summed(self.indices, body, self.within)


SCALAR = Domain(1, {})


def placed(shape: Shape, element: Array) -> tuple[tuple[Axis, ...], Array]:
    """Axes, and the coordinates of flat positions. Those that share a position differ along one more axis."""
    texts = shape.subscripts if isinstance(shape, LabelledShape) else [[]] * len(shape)
    axes = [Axis(length, _labels(each)) for length, each in zip(shape, texts, strict=True)]
    columns = list(np.unravel_index(element, shape)) if shape else []
    if (rank := ranks(element if shape else 0 * element)).any():
        axes.append(Axis(int(rank.max()) + 1))
        columns.append(rank)
    return tuple(axes), _stacked(columns, len(element))


def _labels(subscripts: list[str]) -> tuple[str, ...]:
    labels = tuple(visible(each[1:-1].replace("][", "/")) for each in subscripts)
    return () if all(label == str(at) for at, label in enumerate(labels)) else labels


def ranks(keys: Array) -> Array:
    """How many equal keys come before each."""
    order, rank = np.argsort(keys, kind="stable"), np.empty(len(keys), dtype=np.int64)
    rank[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return rank


def _stacked(columns: Sequence[Array], count: int) -> Array:
    return np.array(columns, dtype=np.int64).reshape(len(columns), count).T


def groups(*keys: Array) -> list[Array]:
    """The positions that agree in every key, in order of the keys."""
    order = np.lexsort(keys[::-1])
    return np.split(order, run_starts(*(key[order] for key in keys))[1:]) if len(order) else []


class Indexer:
    """The symbol ``id`` is row ``member[id]`` of ``family(owner[id])``."""

    def __init__(self, names: Names, owner: Array, member: Array, family: Callable[[int], Family]) -> None:
        self._names, self._owner, self._member, self._family = names, owner, member, family
        self._indices: dict[Hashable, list[Index]] = defaultdict(list)
        self._tables: dict[Hashable, list[Data]] = defaultdict(list)
        self._count = 0

    def index(self, axis: Axis, values: Array | None = None, avoid: Collection[Index] = ()) -> Index:
        values = np.arange(axis.length) if values is None else values
        known = self._indices[axis, values.tobytes()]
        if (index := next((each for each in known if each not in avoid), None)) is None:
            self._count += 1
            letters = "klnprj" if axis.of_bits else "jlnpr" if known else "iknprlj"
            naming = partial(self._names.fresh, *letters, "alpha", "beta", "gamma", "nu", "rho")
            known.append(index := Index(naming, axis, values, self._count))
        return index

    def domain(self, axes: Sequence[Axis], coords: Array) -> Domain:
        """An axis along which the rows do not differ gets no index."""
        columns: dict[Index, Array] = {}
        for axis, column in zip(axes, coords.T, strict=True):
            if np.ptp(column):
                columns[self.index(axis, np.unique(column), columns)] = column
        size = len(coords)
        if size == math.prod(len(each.values) for each in columns):
            return Domain(size, columns)
        kept = _stacked(list(columns.values()), size)
        mask = Data(partial(self._names.fresh, *"STUV"), _axes(columns), np.ones(size), kept, is_set=True)
        return Domain(size, columns, self._shared(mask)[1])

    def each(self, array: Family | Data, coords: Array, domain: Domain) -> Ref:
        """One element of the array for each row of the domain."""
        return Ref(array, self._subscripts(array.axes, coords, dict(domain.columns), domain, False))

    def numbers(self, values: Array, domain: Domain, letters: str = "") -> Node:
        """A number for each row of the domain."""
        return self._coefficient(values.astype(float), domain.columns, True, letters)

    def polynomial(self, rows: Rows, domain: Domain = SCALAR, listed: int = _LISTED) -> Node:
        rows = rows.merged()
        owners = np.where(rows.ids == ONE, _LAST, self._owner[rows.ids])
        order = np.lexsort((rows.ids, owners), axis=0)
        owners, ids = np.take_along_axis(owners, order, 0), np.take_along_axis(rows.ids, order, 0)
        rows, sorts = replace(rows, ids=ids), groups(*owners)

        def terms(chosen: list[Array]) -> Node:
            return add(*(self._sort(_picked(rows, each), domain, listed) for each in chosen))

        shown, rest = terms(sorts[:_MAX_SORTS]), sorts[_MAX_SORTS:]
        return add(shown, Rest(len(rest), partial(terms, rest))) if rest else shown

    def domain_of(self, rows: Rows) -> Domain:
        """For rows that have lost their shape. Where each has a symbol of its own, they follow those."""
        last = np.zeros(rows.count, dtype=np.int64)
        np.maximum.at(last, rows.row, rows.ids.max(axis=0))
        if last.all() and not np.ptp(self._owner[last]) and not ranks(last).any():
            family = self._family(int(self._owner[last[0]]))
            return self.domain(family.axes, family.coords[self._member[last]])
        return self.domain([Axis(rows.count)], np.arange(rows.count)[:, None])

    def runs(self, rows: Rows, domain: Domain) -> list[tuple[Array, Domain]]:
        """All the rows at once, or each by itself if they are few and have no pattern."""
        are_few = 1 < rows.count <= _FEW_ROWS and len(rows.coef) <= _FEW_ROWS * _MAX_APART
        if are_few and any(
            each.is_sparse or each.points_into for each in tables(self.polynomial(rows, domain))
        ):
            return [(np.array([at]), SCALAR) for at in range(rows.count)]
        return [(np.arange(rows.count), domain)]

    def _sort(self, terms: Rows, domain: Domain, listed: int) -> Node:
        """Terms whose factors are of the same families."""
        count = len(terms.coef)
        whole = self._term(terms, domain)
        if domain.size == 1 and (stepped := self._by_steps(terms, domain, _entries(whole))):
            return stepped
        each = count // domain.size
        if each < 2 or (terms.lengths != each).any():
            return whole
        if domain.size == 1:
            is_apart = each <= _ALWAYS_LISTED or (each <= listed and bool(tables(whole)))
            order = np.lexsort(terms.ids[::-1])
        else:
            is_apart = each <= _MAX_APART and any(table.is_sparse for table in tables(whole))
            order = np.lexsort((*terms.ids[::-1], terms.coef < 0, terms.row))
        return (
            add(*(self._term(_picked(terms, order[k::each]), domain) for k in range(each)))
            if is_apart
            else whole
        )

    def _by_steps(self, terms: Rows, domain: Domain, entries: int) -> Node | None:
        """Products of neighbours along an axis, as in a tour, have a smaller table for each distance."""
        if entries <= _LISTED or len(ids := terms.ids[terms.ids[:, 0] != ONE]) != 2:
            return None
        if np.ptp(owners := self._owner[ids[:, 0]]):
            return None
        coords = self._family(int(owners[0])).coords
        for step in (coords[self._member[ids[1]]] - coords[self._member[ids[0]]]).T:
            if coords.shape[1] > 1 and np.ptp(step) and len(np.unique(np.abs(step))) <= _MAX_STEPS:
                forward = replace(terms, ids=np.where(step < 0, ids[::-1], ids))
                apart = add(*(self._term(_picked(forward, each), domain) for each in groups(np.abs(step))))
                if _entries(apart) < entries:
                    return apart
        return None

    def _term(self, terms: Rows, domain: Domain, widely: bool = False) -> Node:
        """``widely``, a sum runs over its whole axis, and the coefficients have zeros."""
        columns = {index: column[terms.row] for index, column in domain.columns.items()}
        one_each = Domain(domain.size, dict(columns)) if (terms.lengths == 1).all() else None
        factors = []
        for ids in terms.ids[terms.ids[:, 0] != ONE]:
            family = self._family(int(self._owner[ids[0]]))
            coords = family.coords[self._member[ids]]
            factors.append(Ref(family, self._subscripts(family.axes, coords, columns, one_each, widely)))
        inner = tuple(columns)[len(domain.columns) :]
        is_full = len(terms.coef) == domain.size * math.prod(len(each.values) for each in inner)
        is_shifted = any(base and offset for factor in factors for base, offset in factor.subscripts)
        if not (is_full or widely or is_shifted) and any(len(k.values) < k.axis.length for k in inner):
            return self._term(terms, domain, widely=True)
        return summed(inner, mul(self._coefficient(terms.coef, columns, is_full), *factors))

    def _subscripts(
        self,
        axes: Sequence[Axis],
        coords: Array,
        columns: dict[Index, Array],
        rows: Domain | None,
        widely: bool,
    ) -> tuple[Subscript, ...]:
        """New indices join ``columns``. None is needed where there is one term for each of the ``rows``."""
        found = []
        for axis, column in zip(axes, coords.T, strict=True):
            if not np.ptp(column):
                found.append(Subscript(None, int(column[0])))
            elif followed := _followed(axis, column, columns):
                found.append(followed)
            elif rows:
                indices, places, values = _reduced(rows.columns, column.astype(float))
                table = Data(partial(self._names.fresh, *"uvpq"), _axes(indices), values, places, axis)
                found.append(Subscript(Ref(self._shared(table)[1], tuple(map(Subscript, indices)))))
            else:
                index = self.index(axis, None if widely else np.unique(column), columns)
                columns[index] = column
                found.append(Subscript(index))
        return tuple(found)

    def _coefficient(
        self, values: Array, columns: dict[Index, Array], is_full: bool, letters: str = ""
    ) -> Node:
        if is_full and not np.ptp(values):
            return float(values[0])
        if is_full:
            indices, coords, values = _reduced(columns, values)
        else:
            indices, coords, values = _sparsely_reduced(columns, values)
        subscripts = tuple(map(Subscript, indices))
        naming = partial(self._names.fresh, *(letters or ("ABDEFG" if len(indices) > 1 else "aceh")))
        table = Data(naming, _axes(indices), values, coords, is_sparse=not is_full)
        if is_full and len(indices) == 1 and indices[0].axis.of_bits and coords.max() < 64:
            powers = 2.0 ** coords[:, 0]
            if not np.ptp(values / powers):
                doubling = replace(table, values=powers, is_doubling=True)
                return mul(float(values[0] / powers[0]), Ref(doubling, subscripts))
        ratio, table = self._shared(table, bool(letters))
        return mul(ratio, Ref(table, subscripts))

    def _shared(self, table: Data, exactly: bool = False) -> tuple[float, Data]:
        """The table as a multiple of an earlier one, if it is."""
        assert table.coords is not None
        known = self._tables[
            table.axes, table.points_into, table.is_set, table.is_sparse, hash(table.coords.tobytes())
        ]
        for other in known:
            at = np.abs(other.values).argmax()
            ratio = 1.0 if exactly or table.points_into else float(table.values[at] / other.values[at])
            if np.allclose(table.values, ratio * other.values, rtol=_SAME, atol=0):
                return ratio, other
        known.append(table)
        return 1.0, table


def _picked(rows: Rows, terms: Array) -> Rows:
    return Rows(rows.count, rows.row[terms], rows.ids[:, terms], rows.coef[terms])


def _entries(node: Node) -> int:
    return sum(each.values.size for each in set(tables(node)))


def _axes(indices: Collection[Index]) -> tuple[Axis, ...]:
    return tuple(each.axis for each in indices)


def _followed(axis: Axis, column: Array, columns: dict[Index, Array]) -> Subscript | None:
    """An index that the column keeps step with. Labels cannot be counted on from."""
    for index, other in columns.items():
        offset = int(column[0] - other[0])
        is_alike = (index.axis.labels, index.axis.of_bits) == (axis.labels, axis.of_bits)
        if is_alike and not (offset and axis.labels) and (column - other == offset).all():
            return Subscript(index, offset)
    return None


def _sparsely_reduced(columns: dict[Index, Array], values: Array) -> tuple[list[Index], Array, Array]:
    """Without the indices along which the same entries repeat."""
    indices = sorted(columns, key=lambda index: index.order)
    for index in tuple(indices):
        if len(indices) > 1 and not len(values) % len(index.values):
            others = [each for each in indices if each is not index]
            order = np.lexsort([columns[each] for each in others]).reshape(-1, len(index.values))
            if not any(
                np.ptp(each[order], axis=1).any() for each in (values, *map(columns.__getitem__, others))
            ):
                indices = others
                values = values[order[:, 0]]
                columns = {k: columns[k][order[:, 0]] for k in others}
    order = np.lexsort([columns[each] for each in reversed(indices)])
    return indices, _stacked([columns[each][order] for each in indices], len(values)), values[order]


def _reduced(columns: dict[Index, Array], values: Array) -> tuple[list[Index], Array, Array]:
    """Only the indices that the values depend on, with the places and the values that are left."""
    indices = sorted(columns, key=lambda index: index.order)
    table = np.full([len(each.values) for each in indices], np.nan)
    table[tuple(np.searchsorted(each.values, columns[each]) for each in indices)] = values
    for axis in reversed(range(len(indices))):
        least = np.fmin.reduce(table, axis)
        if np.array_equal(least, np.fmax.reduce(table, axis), equal_nan=True):
            table = least
            del indices[axis]
    places = np.nonzero(~np.isnan(table))
    coords = _stacked([each.values[at] for each, at in zip(indices, places, strict=True)], len(places[0]))
    return indices, coords, table[places]
