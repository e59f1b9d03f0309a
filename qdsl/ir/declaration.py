"""What a user declares: a variable or placeholder, with its name, shape and grid."""

from __future__ import annotations

import itertools
import math
import operator
import re
from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, subscript
from qdsl.ir.axes import LabelledShape, listed, quoted
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.symbols import Code, is_far

_SUBSCRIPTED = re.compile(r"([^[]*|.*?)((?:\[(?:0|[1-9][0-9]*)\])+)", re.DOTALL)  # the first try is quicker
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


@dataclass(eq=False, slots=True)  # not frozen, which would be half the cost of a scalar variable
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

    def __getstate__(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]

    def __setstate__(self, state: list[Any]) -> None:
        for at, field in enumerate(fields(self)):  # earlier releases pickled fewer
            setattr(self, field.name, state[at] if at < len(state) else field.default)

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
        return path_of(self.name)

    def label(self, flat: int) -> Hashable:
        return f"{self.name}{subscript(flat, self.shape)}" if self.shape else self.name

    def text(self, flat: int) -> str:
        return str(printable(self.label(flat)))

    def labels(self) -> list[Hashable]:
        if not self.shape:
            return [self.name]
        if isinstance(self.shape, LabelledShape):
            axes = self.shape.subscripts
        elif len(self.shape) == 1:
            return [f"{self.name}[{index}]" for index in range(self.shape[0])]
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


def path_of(name: Hashable) -> Path:
    """A name apart from its subscripts: ``x[1]`` is ``("x", (1,))``."""
    if isinstance(name, str) and name.endswith("]") and (match := _SUBSCRIPTED.fullmatch(name)):
        root, subscripts = match.groups()
        return root, tuple(map(int, subscripts[1:-1].split("][")))
    return name, ()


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
