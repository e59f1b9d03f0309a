"""The QUBO as a table, a row for each origin of each term."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError, require
from qdsl.ir.arrays import Array, ranges, row_of
from qdsl.language.expression import Expr
from qdsl.language.variables import Variables
from qdsl.results.samples import variable_named, variables_of
from qdsl.tables import clipped, counted, html_paragraph, html_table, table
from qdsl.targets.qubo.compiled import Compiled

_SHOWN = 24  # rows of a table that is printed whole
_RUNS = 6
_ORIGINS = 10
_CHUNK = 65_536


class Term(NamedTuple):
    """One origin's share of one coefficient."""

    u: Hashable
    v: Hashable
    coefficient: float
    origin: str


def columns_of(compiled: Compiled, variable: Any) -> Array:
    """The bits of a variable, of some of its elements, or of a name or a bit's label."""
    layout, catalog = compiled.layout, compiled.problem.catalog
    variable = variables_of(variable)
    if not isinstance(variable, Variables):
        if isinstance(variable, Expr):
            raise QdslError(f"{variable} is not a variable, a part of one, or a bit's label")
        if isinstance(variable, Hashable) and variable in layout.columns:
            return np.array([layout.columns[variable]])
        named = variable_named(catalog, variable) if isinstance(variable, str) else None
        if named is None and isinstance(variable, str):
            titled = list(map(compiled.program.labels.titles.shown, layout.labels))
            if variable in titled and isinstance(layout.labels[column := titled.index(variable)], str):
                return np.array([column])
        if named is None:
            raise QdslError(
                f"the model has no bit or variable {variable!r}; its bits start {layout.labels[:4]}"
            )
        variable = named
    ids = np.ravel(catalog.locate(variable.declaration)[variable.places])
    if (ids < 0).all():
        raise QdslError(f"{variable} is not a variable of the model")
    return layout.holding(ranges(layout.first[ids[ids >= 0]], layout.widths[ids[ids >= 0]]))


class Terms:
    """A lazy table of ``u``, ``v``, ``coefficient`` and ``origin``. A linear row has ``v == u``.

    >>> from qdsl import Binary, Const
    >>> a, b = Binary("a"), Binary("b")
    >>> (3 * a * b + Const(a + b == 1, "one", weight=2)).compile().terms()
    u  v  coefficient  origin
    a  b            3  objective
    a  a           -2  one
    b  b           -2  one
    a  b            4  one
    4 terms
    """

    def __init__(self, compiled: Compiled, spin: bool, origin: str | None, variable: Any) -> None:
        compiled.require_bound()
        self._compiled, self._spin = compiled, spin
        self._label = None if origin is None else compiled.program.labels.position(origin)
        self._bits = None if variable is None else columns_of(compiled, variable)

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        """Each row's two columns, coefficient and label."""
        label, bit, linear, upper = self._compiled.provenance(self._spin)
        rows = row_of(upper)
        single = np.flatnonzero(linear)
        before = upper.indptr[np.searchsorted(label, label[single])]  # a label's linear rows come first
        u, v, values = (
            np.insert(pairs, before, own)
            for pairs, own in ((rows, single), (upper.indices, single), (upper.data, linear[single]))
        )
        wanted = np.ones(len(bit), dtype=bool) if self._bits is None else np.isin(bit, self._bits)
        wanted &= True if self._label is None else label == self._label
        if not wanted.all():
            kept = wanted[u] | wanted[v]
            u, v, values = u[kept], v[kept], values[kept]
        bit, label = bit.astype(np.int32), label.astype(np.int32)
        return bit[u], bit[v], values, label[u]

    def __len__(self) -> int:
        return len(self._arrays[0])

    def _rows(self, positions: Array | slice) -> list[Term]:
        labels, names = self._compiled.layout.labels, self._compiled.program.labels.names
        columns = (column[positions].tolist() for column in self._arrays)
        return [
            Term(labels[u], labels[v], value, names[origin])
            for u, v, value, origin in zip(*columns, strict=True)
        ]

    def __iter__(self) -> Iterator[Term]:
        for start in range(0, len(self), _CHUNK):
            yield from self._rows(slice(start, start + _CHUNK))

    def to_pandas(self) -> Any:
        """The whole table as a DataFrame.

        >>> from qdsl import Binary
        >>> (Binary("x", shape=3).sum() ** 2).compile().terms().to_pandas().coefficient.tolist()
        [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]
        """
        pandas, (u, v, values, origin) = require("pandas", "pandas"), self._arrays
        labels = np.fromiter(self._compiled.layout.labels, dtype=object)
        names = np.fromiter(self._compiled.program.labels.names, dtype=object)
        return pandas.DataFrame(
            dict(zip(Term._fields, (labels[u], labels[v], values, names[origin]), strict=True))
        )

    def _sample(self) -> list[tuple[object, ...]]:
        """All rows if they are few, or else the first linear and quadratic rows of the first origins."""
        u, v, _, origin = self._arrays
        shown = self._compiled.program.labels.titles.shown
        positions = np.arange(min(len(self), _SHOWN))
        if len(self) > _SHOWN:
            starts = np.flatnonzero(np.diff(2 * origin + (u == v), prepend=-1))[:_RUNS]
            each = np.arange(2 * _RUNS // len(starts))
            positions = np.unique(np.minimum(starts[:, None] + each, len(self) - 1))
        rows: list[tuple[object, ...]] = []
        for term, gap in zip(self._rows(positions), np.diff(positions, append=len(self)), strict=True):
            rows.append(
                (shown(term.u), shown(term.v), f"{term.coefficient:.6g}", clipped(shown(term.origin)))
            )
            rows += [("...", "", "", "")] * bool(gap > 1)
        return rows

    def _by_origin(self) -> list[tuple[object, ...]]:
        u, v, values, origin = self._arrays
        starts = np.flatnonzero(np.diff(origin, prepend=-1)).tolist()
        labels = self._compiled.program.labels
        names = [labels.titles.shown(labels.names[origin[start]]) for start in starts[:_ORIGINS]]
        names += [f"... and {len(starts) - _ORIGINS:,} more"] * (len(starts) > _ORIGINS)
        rows: list[tuple[object, ...]] = []
        for name, (start, stop) in zip(names, pairwise([*starts[: len(names)], len(self)]), strict=True):
            linear, part = np.count_nonzero(u[start:stop] == v[start:stop]), values[start:stop]
            rows.append(
                (name, f"{linear:,}", f"{len(part) - linear:,}", f"{part.min():.6g}", f"{part.max():.6g}")
            )
        return rows

    def _tables(self) -> list[tuple[Sequence[str], list[tuple[object, ...]], Sequence[int]]]:
        sample = (Term._fields, self._sample(), (2,))
        header = ("origin", "linear", "couplings", "least", "greatest")
        return [sample] if len(self) <= _SHOWN else [sample, (header, self._by_origin(), (1, 2, 3, 4))]

    def __repr__(self) -> str:
        return "\n\n".join(table(*each) for each in self._tables()) + f"\n{counted(len(self), 'term')}"

    def _repr_html_(self) -> str:
        return "".join(html_table(*each) for each in self._tables()) + html_paragraph(
            counted(len(self), "term")
        )
