"""The declarations of one model, and which symbols their labels name."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.axes import LabelledShape
from qdsl.ir.declaration import Choices, Declaration, Definition, Path, _Sorted, path_of
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Role, Symbols

__all__ = ["Catalog", "Choices", "Declaration", "Definition", "_Sorted"]  # old pickles look here


def _offset_within(whole: Declaration, part: Declaration) -> int | None:
    """Where ``part`` starts among the elements of ``whole``, or None if they share no label."""
    outer, inner = whole.path[1], part.path[1]
    index = inner[len(outer) :]
    if inner[: len(outer)] != outer or (index and (whole.is_labelled or part.is_labelled)):
        return None
    if index and (
        len(index) + len(part.shape) != len(whole.shape)
        or any(i >= n for i, n in zip(index, whole.shape, strict=False))
    ):
        return None
    offset = int(np.ravel_multi_index(index, whole.shape[: len(index)])) * part.size if index else 0
    equal = (part.kind, part.code, part.parameter) == (whole.kind, whole.code, whole.parameter)
    equal = equal and part.shape == whole.shape[len(index) :] and part.choices == whole.choices
    equal = equal and _labelled_alike(whole, part) and part.definition == whole.definition
    for column in (
        ("lower", "upper") if whole.is_fitted and part.default_steps else ("lower", "upper", "steps")
    ):
        mine, theirs = getattr(part, column), getattr(whole, column)
        if isinstance(theirs, np.ndarray):
            theirs = theirs[offset : offset + part.size]
        equal = equal and (mine is theirs or bool(np.all(mine == theirs)))
    if not equal:
        raise _declared_twice(part.name, whole, part)
    return offset


def _labelled_alike(a: Declaration, b: Declaration) -> bool:
    if not (isinstance(a.shape, LabelledShape) and isinstance(b.shape, LabelledShape)):
        return a.is_labelled == b.is_labelled
    return a.shape.subscripts == b.shape.subscripts


def _declared_twice(name: Hashable, a: Declaration, b: Declaration) -> QdslError:
    differ = a.is_labelled and b.is_labelled and not _labelled_alike(a, b)
    ways = f"as {a} and as {b}" + ", whose labels or their order differ" * differ
    return QdslError(f"{name!r} is declared in two ways, {ways}: rename one, or make them equal")


def _natural_order(named: tuple[Path, Declaration]) -> tuple[int, Any, tuple[int, ...], bool]:
    (root, index), declaration = named
    if isinstance(root, str):
        return 1, root, index, not declaration.note
    if isinstance(root, int | np.integer):
        return 0, root, index, not declaration.note
    return 2, _spelling(root), index, not declaration.note


def _spelling(label: Hashable) -> str:
    """The same in every process, which the ``repr`` of a set is not."""
    if isinstance(label, frozenset):
        return f"{{{', '.join(sorted(map(_spelling, label)))}}}"
    return f"({', '.join(map(_spelling, label))})" if isinstance(label, tuple) else repr(label)


class Catalog:
    """The distinct declarations of a model, in the order of their names. Each has a run of symbols."""

    def __init__(self, declarations: Iterable[Declaration], keep_order: bool = False) -> None:
        self.declarations: list[Declaration] = []
        self.starts = [1]
        self._by_path: dict[Path, int] = {}
        named = [(path_of(declaration.name), declaration) for declaration in declarations]
        if not keep_order:  # of equal ones the first is kept, so that is one with a note
            named.sort(key=_natural_order)
        for path, declaration in named:
            if self._start_within(path, declaration) is None:
                self._by_path[path] = len(self.declarations)
                self.declarations.append(declaration)
                self.starts.append(self.starts[-1] + math.prod(declaration.shape))
        for declaration in self.declarations:
            if declaration.shape and declaration.is_labelled:
                self._check_apart(declaration)

    def _check_apart(self, table: Declaration) -> None:
        """Refuse a name such as ``x[a]`` beside an x that has the label a."""
        prefix = f"{table.name}["
        for other in self.declarations:
            name = other.name if isinstance(other.name, str) else ""
            is_near = name.startswith(prefix) or (other.shape and prefix.startswith(f"{name}["))
            if (
                is_near
                and other is not table
                and (shared := set(other.labels()).intersection(table.labels()))
            ):
                raise _declared_twice(min(map(str, shared)), table, other)

    def start(self, declaration: Declaration) -> int | None:
        """The first symbol of a declaration that equals one of the model's, or a part of one."""
        return self._start_within(declaration.path, declaration)

    def _start_within(self, path: Path, declaration: Declaration) -> int | None:
        root, index = path
        for length in range(len(index) + 1):
            position = self._by_path.get((root, index[:length]))
            if position is not None:
                whole = self.declarations[position]
                offset = 0 if whole is declaration else _offset_within(whole, declaration)
                if offset is not None:
                    return self.starts[position] + offset
        return None

    def locate(self, declaration: Declaration) -> Array:
        """The symbol of each element of any declaration, or −1 where the model has none."""
        own = self.named(declaration.name) if declaration.is_labelled else None
        if own and own.is_labelled and not _labelled_alike(own, declaration):
            if (own.kind, own.choices) != (declaration.kind, declaration.choices):
                raise _declared_twice(own.name, own, declaration)
            ids = dict(zip(own.labels(), self.locate(own).tolist(), strict=True))
            return np.array([ids.get(label, -1) for label in declaration.labels()], dtype=np.int64)
        start = self.start(declaration)
        if start is not None:
            return np.arange(start, start + declaration.size)
        found = np.full(declaration.size, -1)
        for position in self._by_root.get(declaration.path[0], []) if declaration.shape else []:
            part = self.declarations[position]
            offset = _offset_within(declaration, part)
            if offset is not None:
                found[offset : offset + part.size] = self.starts[position] + np.arange(part.size)
        return found

    @cached_property
    def _by_root(self) -> dict[Hashable, list[int]]:
        positions: dict[Hashable, list[int]] = {}
        for (root, _), position in self._by_path.items():
            positions.setdefault(root, []).append(position)
        return positions

    def named(self, name: Hashable) -> Declaration | None:
        found = (self.declarations[p] for p in self._by_root.get(path_of(name)[0], []))
        return next((declaration for declaration in found if declaration.name == name), None)

    def owner(self, ids: Array) -> Array:
        """The position of each symbol's declaration."""
        return np.asarray(np.searchsorted(self.starts, ids, side="right") - 1)

    def declarations_of(self, ids: Array) -> list[Declaration]:
        """Those that these symbols belong to, each once."""
        return [self.declarations[position] for position in np.unique(self.owner(ids))]

    def reals(self, ids: Array) -> Array:
        """Those of these symbols that were declared ``Real``."""
        is_real = np.array([each.kind == "Real" for each in self.declarations], dtype=bool)
        return np.compress(is_real[self.owner(ids)], ids)

    def chosen(self, ids: Array) -> Array:
        """Those of these symbols that are the positions of a ``Choice``."""
        is_choice = np.array([bool(each.choices) for each in self.declarations], dtype=bool)
        return np.compress(is_choice[self.owner(ids)], ids)

    @cached_property
    def fitted(self) -> list[Declaration]:
        return [each for each in self.declarations if each.is_fitted]

    @cached_property
    def definitions(self) -> tuple[Array, Rows]:
        """The symbols that have a definition, and a row for each."""
        ids, rows = [], []
        for start, each in zip(self.starts, self.declarations, strict=False):
            if each.definition:
                names, coefficients, constant = each.definition
                paths = (path_of(name) for name in names)
                terms = np.array([[0, *(self.starts[self._by_path[path]] for path in paths)]])
                ids.append(start)
                rows.append(Rows(1, 0 * terms[0], terms, np.array([constant, *coefficients])))
        return np.array(ids, dtype=np.int64), Rows.stack(rows) if rows else Rows.zeros(0)

    def evaluate_definitions(self, values: Array) -> None:
        """Fill in the defined symbols' rows of ``values``. What rounding leaves of a 0 is 0."""
        ids, rows = self.definitions
        if len(ids):
            found = rows.evaluate(values)
            mass = replace(rows, coef=np.abs(rows.coef)).evaluate(np.abs(values))
            values[ids] = np.where(np.abs(found) > ROUNDING * mass, found, 0.0)

    def choices(self, symbol: int) -> Choices:
        return self.declarations[int(self.owner(np.asarray(symbol)))].choices

    def label(self, symbol: int) -> Hashable:
        position = int(self.owner(np.asarray(symbol)))
        return self.declarations[position].label(symbol - self.starts[position])

    def labels(self) -> list[Hashable]:
        """The label of every symbol, ONE first."""
        return ["1", *itertools.chain.from_iterable(each.labels() for each in self.declarations)]

    @cached_property
    def bounds(self) -> Interval:
        """Every symbol's, as declared."""
        return self.symbols().box

    def symbols(self, atoms: int = 0) -> Symbols:
        """ONE, every element as it was declared, and then so many atoms."""
        declared = self.declarations
        sizes = np.array([1, *map(operator.sub, self.starts[1:], self.starts), atoms])

        def column(first: float, values: list[Any], dtype: type, last: int = 0) -> Array:
            arrays = []
            if np.ndarray in map(type, values):
                arrays = [(at, value) for at, value in enumerate(values) if type(value) is np.ndarray]
                for at, _ in arrays:
                    values[at] = 0
            filled: Array = np.fromiter([first, *values, last], dtype).repeat(sizes)
            for at, value in arrays:
                filled[self.starts[at] : self.starts[at + 1]] = value
            return filled

        roles = [Role.PLACEHOLDER if each.kind == "Placeholder" else Role.VARIABLE for each in declared]
        return Symbols(
            role=column(Role.ONE, roles, np.int8, Role.ATOM),
            lower=column(1, [each.lower for each in declared], float),
            upper=column(1, [each.upper for each in declared], float),
            steps=column(0, [each.steps for each in declared], np.int64),
            code=column(0, [each.code for each in declared], np.int8),
            parameter=column(0, [each.parameter for each in declared], np.int64),
        )
