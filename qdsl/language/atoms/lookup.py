"""Indexing by variables."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qdsl.errors import QdslError, check_size
from qdsl.ir import discrete
from qdsl.ir.arrays import Array, Shape, positions
from qdsl.ir.grids import NEARLY
from qdsl.language import latex, text
from qdsl.language.array_methods import ArrayMethods
from qdsl.language.atoms.base import Atom
from qdsl.language.atoms.indicator import Indicator
from qdsl.language.conditions import Condition, symbolic_items
from qdsl.language.data import decimals_of, shape_error
from qdsl.language.dispatch import call, implements
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.language.frames import as_table, is_pandas, shape_of
from qdsl.language.keys import listed_by_value, met_with_keys, own_entries
from qdsl.language.literals import one_of
from qdsl.language.operations import picked
from qdsl.language.tracing import axes_taken
from qdsl.typing import Key, Operand


def Lookup(table: Operand | Mapping[Any, Any], *index: Expr | Key, label: str | None = None) -> Expr:
    """``table[index]``, as NumPy would pick it, where any part of the index may be a whole-valued expression.

    The table holds numbers or expressions; for the latter, ``table[index]`` is the same. An index that may
    leave the table, or be negative, is an error when H is compiled. ``label`` names it in reports.

    A ``Choice`` picks by its position, or by its value from a dict, a Series or an axis with labels. Where
    a table's other axis has the labels of the ``Choice``, each element picks from its own row or column.

    >>> from qdsl import Integer
    >>> n = Integer("n", 0, 4)
    >>> int(Lookup([7, 3, 9, 1, 8], n).compile().solve(seed=0).best[n])
    3
    """
    parts = _parts(index)
    source = _table(as_table(listed_by_value(table, parts) if isinstance(table, Mapping) else table))
    if len(parts) == 1 and (own := own_entries(source.shape, parts[0])) is not None:
        return _looked_up(source, own, label, key=str(parts[0]))
    return _looked_up(source, parts, label)


def by_position(table: Array, *index: Expr) -> Expr:
    return _looked_up(Constant(np.asarray(table, dtype=float)), list(index), None)


@implements(ArrayMethods.__getitem__)
def _by_variable(table: Expr, parts: tuple[Any, ...]) -> Expr:
    return _looked_up(table, _parts(parts), None)


def _table(table: Any) -> Expr:
    if symbolic_items(table) is not None:
        return as_expr(table)
    values = decimals_of(table, "the table of Lookup")
    return Constant(values, shape_of(table) if is_pandas(table) else None)


def _parts(index: Sequence[Any]) -> list[Any]:
    if any(isinstance(each, Condition) for each in index):
        raise QdslError(
            "a condition is no index, as the variables would set its size: write np.where(condition, x, 0)"
        )
    return [as_expr(each) if symbolic_items(each) else each for each in index]


def _looked_up(source: Expr, parts: list[Any], label: str | None, key: str = "") -> Expr:
    if not any(isinstance(each, Expr) for each in parts):
        return source[tuple(parts)]
    key = key or ", ".join(str(each) if isinstance(each, Expr) else text.key(each) for each in parts)
    name = text.bracketed(str(source))
    try:
        source, parts, shape = met_with_keys(source, parts)
        cells, indices = _candidates(source.shape, parts)
    except QdslError:
        raise
    except (IndexError, ValueError) as error:
        raise shape_error(source, error) from None
    if isinstance(source, Constant):
        args = [picked(*each, shape) for each in indices]
        return Entry(source.numbers.ravel()[cells], args, f"Lookup({source}, {key})", label)
    source._require_number()
    written = f"{name}[{key}]"
    chosen: Expr = picked(source, cells)
    everything = [each.to_numpy().ravel() for each in (source, *(each for each, _ in indices))]
    label = label or text.label(written, call(np.concatenate, everything), {})
    for axis, (each, where) in enumerate(indices):
        length, others = cells.shape[where.ndim + axis], tuple(set(range(len(indices))) - {axis})
        place = np.expand_dims(
            where[..., None] * length + np.arange(length), [where.ndim + k for k in others]
        )
        chosen = chosen * picked(_matches(each, length, label), place)
    return one_of(chosen.sum(tuple(range(-len(indices), 0))), [source], written)._relabelled(shape)


def _matches(index: Expr, length: int, label: str) -> Expr:
    """Whether the index is each position. The first is looked up, which checks the index's range."""
    first = Entry(np.broadcast_to(np.eye(1, length)[0], (*index.shape, length)), [index], label, label)
    rest = Indicator(index[..., None] == np.arange(1, length), label=label)
    return call(np.concatenate, [first[..., None], rest], axis=-1)


def _candidates(shape: Shape, parts: Sequence[Any]) -> tuple[Array, list[tuple[Expr, Array]]]:
    """The cells that each result may be, with a last axis for each index that is an expression.

    With them come those indices, each with the element of it that each result reads.
    """
    key = [np.zeros(each.shape, dtype=np.intp) if isinstance(each, Expr) else each for each in parts]
    cells, taken, indices = np.asarray(positions(shape)[tuple(key)]), axes_taken(len(shape), key), []
    for at, each in enumerate(parts):
        if isinstance(each, Expr):
            axis = taken[at].start
            # An axis that counts the index's own elements shows where NumPy's rules send them.
            counter = np.arange(each.size).reshape(-1, *[1] * (len(shape) - axis - 1))
            probe = np.broadcast_to(counter, (*shape[:axis], each.size, *shape[axis + 1 :]))
            indices.append((each, np.asarray(probe[(*key[:at], positions(each.shape), *key[at + 1 :])])))
            check_size(4.0 * cells.size * shape[axis], "a look-up")
            cells = cells[..., None] + np.arange(shape[axis]) * math.prod(shape[axis + 1 :])
    return cells, indices


class Entry(Atom):
    """Each element has a table of its own, along the last axes of ``tables``."""

    __slots__ = ("tables", "written")

    def __init__(self, tables: Array, indices: Sequence[Expr], written: str, label: str | None) -> None:
        lengths = tables.shape[tables.ndim - len(indices) :]
        super().__init__(discrete.Lookup(lengths), indices, label=label)
        self.tables, self.written = tables.reshape(self.size, math.prod(lengths)), written

    @property
    def _is_binary(self) -> bool:
        return bool(np.isin(self.tables, (0, 1)).all())

    def _compute(self, values: list[Array]) -> Any:
        shape = np.broadcast_shapes(self.shape, *map(np.shape, values))  # samples may come first
        args = [np.broadcast_to(each, shape).astype(float).reshape(-1, self.size or 1).T for each in values]
        # Compiling checks this, but a solution can be asked for an expression that is no part of H.
        for index, length in zip(args, self.curve.lengths, strict=True):  # type: ignore[attr-defined]
            if len(stray := index[np.abs(index - np.rint(index).clip(0, length - 1)) > NEARLY]):
                raise QdslError(
                    f"an index of {self} is {stray[0]:g}, and the table runs from 0 to {length - 1}"
                )
        return self.curve.value(args, self.tables).T.reshape(shape) if self.size else np.zeros(shape)

    def _symbolic(self, values: list[Array]) -> Any:
        import sympy

        check_size(100 * self.tables.size, "to_sympy")
        cells, found = list(np.ndindex(*self.curve.lengths)), np.empty(self.size, dtype=object)  # type: ignore[attr-defined]
        for at, (table, *index) in enumerate(
            zip(text.exact(self.tables), *map(np.ravel, values), strict=True)
        ):
            matches = (math.prod(map(sympy.KroneckerDelta, index, cell)) for cell in cells)
            found[at] = sum(entry * match for entry, match in zip(table, matches, strict=True))
        return found.reshape(self.shape)

    def _text(self, depth: int) -> str:
        return self.written

    def _latex(self, depth: int) -> str:
        return latex.as_text(self.written)

    def _content(self) -> tuple[Any, ...]:
        return "lookup", self.tables
