"""Users' declarations, and which symbols their labels name."""

from __future__ import annotations

import itertools
import math
import operator
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, subscript
from qdsl.ir.axes import LabelledShape, listed, quoted
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Code, Role, Symbols, is_far

_SUBSCRIPTED = re.compile(r"(.*?)((?:\[(?:0|[1-9][0-9]*)\])+)", re.DOTALL)
_ROUNDING = 2.0**-23

Path = tuple[Hashable, tuple[int, ...]]


class Choices(tuple[str | float, ...]):
    """The values of a ``Choice``. Its variable is a position among them."""

    @cached_property
    def has_text(self) -> bool:
        return any(isinstance(value, str) for value in self)

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        return {value: position for position, value in enumerate(self)}

    def at(self, positions: Any) -> Array:
        values = np.array(self, dtype=object if self.has_text else None)
        return np.asarray(values[np.asarray(positions, dtype=np.intp)], dtype=values.dtype)

    def positions(self, values: Any, owner: str) -> Array:
        given = np.asarray(values, dtype=object)
        found = (self._position(value, owner) for value in given.flat)
        return np.fromiter(found, np.int64, given.size).reshape(given.shape)

    def _position(self, value: Any, owner: str) -> int:
        if isinstance(value, Hashable) and value in self._by_value:
            return self._by_value[value]
        if isinstance(value, float | np.floating):  # 0.1 + 0.2, or a float32, still names 0.3
            gaps = [np.inf if isinstance(each, str) else abs(each - float(value)) for each in self]
            if min(gaps) <= _ROUNDING * abs(float(value)) and not float(value).is_integer():
                return gaps.index(min(gaps))
        raise QdslError(f"{owner} cannot be {quoted(value):.80}: its values are {listed(self, 12)}")


class Definition(NamedTuple):
    """``constant + Σ coefficients · names``, over scalar variables."""

    names: tuple[str, ...]
    coefficients: tuple[float, ...]
    constant: float


@dataclass(frozen=True, eq=False, slots=True)
class Declaration:
    """One call of ``Binary``, ``Real``, …. A bound or a count of steps is a scalar or a flat array."""

    name: Hashable
    shape: Shape
    kind: str
    lower: Any
    upper: Any
    steps: Any
    code: Code = Code.BINARY
    parameter: int = 0
    choices: Choices = Choices()  # noqa: RUF009  (a tuple)
    default_steps: bool = False  # whether they were left out, so that a model may have fitted others
    note: str = ""  # what the guarantee should say of a grid or bounds that the user did not choose
    definition: Definition | None = None  # it then has no steps and is in no term, but solutions show it

    def __setstate__(self, state: list[Any]) -> None:
        for at, field in enumerate(fields(self)):  # earlier releases pickled fewer
            object.__setattr__(self, field.name, state[at] if at < len(state) else field.default)

    @property
    def is_labelled(self) -> bool:
        return isinstance(self.shape, LabelledShape)

    @property
    def is_fitted(self) -> bool:
        """Whether a model replaced the default grid, to meet its equalities."""
        return self.default_steps and bool(self.note)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_large(self) -> bool:
        """Whether any element lies far from 0, or has very many steps."""
        return bool(np.any(is_far(self.lower, self.upper)) or np.any(self.steps > MAX_STEPS))

    @property
    def path(self) -> Path:
        """The name apart from its subscripts: ``x[1]`` is ``("x", (1,))``."""
        name = self.name
        if isinstance(name, str) and name[-1] == "]" and (match := _SUBSCRIPTED.fullmatch(name)):
            return match[1], tuple(map(int, match[2][1:-1].split("][")))
        return name, ()

    def label(self, flat: int) -> Hashable:
        return f"{self.name}{subscript(flat, self.shape)}" if self.shape else self.name

    def text(self, flat: int) -> str:
        return str(printable(self.label(flat)))

    def labels(self) -> list[Hashable]:
        if not self.shape:
            return [self.name]
        if isinstance(self.shape, LabelledShape):
            axes = self.shape.subscripts
        else:
            axes = [[f"[{index}]" for index in range(length)] for length in self.shape]
        return list(map("".join, itertools.product([str(self.name)], *axes)))

    def __str__(self) -> str:
        details = [repr(self.name)]
        if self.definition:
            return f"{details[0]}, which an equality defines"
        if self.choices:
            details.append(listed(self.choices, 3 if len(self.choices) <= 3 else 2))
        elif self.kind not in ("Binary", "Spin"):
            details += [f"{np.min(self.lower):g}", f"{np.max(self.upper):g}"]
        if isinstance(self.shape, LabelledShape):
            sides = zip(("index", "columns"), self.shape, strict=False)
            details += [f"{side}=[{length}...]" for side, length in sides]
        elif self.shape:
            details.append(f"shape={self.shape}")
        if self.kind == "Real":
            details.append(f"steps={np.max(self.steps)}")
        if self.code not in (Code.BINARY, Code.BIT, Code.ONE_HOT if self.choices else None):
            details.append(f"encoding={self.code.name.lower()!r}")
        return f"{'Choice' if self.choices else self.kind}({', '.join(details)})"


class _Sorted(frozenset[Hashable]):
    def __repr__(self) -> str:
        return f"frozenset({{{', '.join(sorted(repr(printable(each)) for each in self))}}})"


def printable(label: Hashable) -> Hashable:
    """An equal label whose text is the same in every process. A set of strings follows the hash seed."""
    if isinstance(label, tuple):
        parts = tuple(map(printable, label))
        return label if all(map(operator.is_, parts, label)) else parts
    return _Sorted(label) if isinstance(label, frozenset) and not _is_numeric(label) else label


def _is_numeric(label: Hashable) -> bool:
    return all(map(_is_numeric, label)) if isinstance(label, tuple | frozenset) else isinstance(label, Number)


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


def _natural_order(path: Path) -> tuple[int, Any, tuple[int, ...]]:
    root, index = path
    if isinstance(root, str):
        return 1, root, index
    return (0, root, index) if isinstance(root, int | np.integer) else (2, _spelling(root), index)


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
        named = [(declaration.path, declaration) for declaration in declarations]
        if not keep_order:  # of equal ones the first is kept, so that is one with a note
            named.sort(key=lambda pair: (*_natural_order(pair[0]), not pair[1].note))
        for path, declaration in named:
            if self._start_within(path, declaration) is None:
                self._by_path[path] = len(self.declarations)
                self.declarations.append(declaration)
                self.starts.append(self.starts[-1] + declaration.size)
        for declaration in self.declarations:
            if declaration.is_labelled:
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
        found = (self.declarations[p] for p in self._by_root.get(_root(name), []))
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
                paths = (Declaration(name, (), "", 0, 0, 0).path for name in names)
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
        sizes = np.array([1, *(each.size for each in declared), atoms])

        def column(first: float, values: list[Any], dtype: type, last: int = 0) -> Array:
            scalars = [0 if isinstance(value, np.ndarray) else value for value in values]
            filled: Array = np.array([first, *scalars, last], dtype=dtype).repeat(sizes)
            for position, value in enumerate(values):
                if isinstance(value, np.ndarray):
                    filled[self.starts[position] : self.starts[position + 1]] = value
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


def _root(name: Hashable) -> Hashable:
    return Declaration(name, (), "", 0, 0, 0).path[0] if name != "" else name
