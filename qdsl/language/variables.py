"""Declaring variables and placeholders."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Hashable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from qdsl.errors import DEFAULT_MAX_TERMS, QdslError, SizeError
from qdsl.ir.arrays import Array, Shape, subscript
from qdsl.ir.axes import LabelledShape, is_declared
from qdsl.ir.declaration import Declaration, printable
from qdsl.ir.grids import MAX_STEPS, denominators
from qdsl.ir.symbols import Code, is_far
from qdsl.language import latex
from qdsl.language.alignment import fitted
from qdsl.language.data import INTEGERS, decimals_of, numbers_of, shape_error
from qdsl.language.expression import Expr, Leaf, Sum
from qdsl.language.frames import declared_shape
from qdsl.language.monomials import Factors
from qdsl.typing import Axis, Data, Key, Labels, ShapeLike

if TYPE_CHECKING:
    from pandas import Index

_ENCODINGS = {code.name.lower(): code for code in Code if code < Code.SPLIT}
_SLACK_ENCODINGS = [name for name in _ENCODINGS if name != "bounded"]
DEFAULT_STEPS = 255
MAX_BITS = 52  # float64 tells no finer steps apart
NO_SLACK_OPTIONS = Code.AUTO, 0
_BIT = Code.BIT  # an enumeration is slow to look in, and each product of sums asks
_ON_GRID = 1e-13  # how far rounding may move 0 from a grid point, as a share of the range
_SHORT = 8  # a sum of this few elements is written out


class Variables(Leaf):
    """Elements of one declaration, by their flat positions in it."""

    __slots__ = ("_cache", "_written", "declaration", "places")

    def __init__(
        self,
        declaration: Declaration,
        places: Any = None,
        written: str | None = None,
        shape: Shape | None = None,
    ) -> None:
        if places is None:
            shape = declaration.shape
            places = np.arange(declaration.size, dtype=np.int32).reshape(shape) if shape else 0
        self.declaration, self.places, self._written = declaration, places, written
        self.shape = () if type(places) is int else shape or places.shape
        self._cache: dict[Any, Expr] | None = None

    def __getitem__(self, key: Key) -> Expr:
        # The types come first: 1.0 and True would find x[1] in the cache.
        if type(key) is int:
            try:
                return self._cache[key]  # type: ignore[index]
            except (KeyError, TypeError):  # it is not there, or there is no cache yet
                pass
        elif type(key) is tuple:
            for part in key:
                if type(part) not in INTEGERS:
                    return super().__getitem__(key)
        elif type(key) not in INTEGERS:
            return super().__getitem__(key)
        cache = self._cache
        if cache is None:
            cache = self._cache = {}
        if (found := cache.get(key)) is not None:
            return found
        if self.shape and len(self.shape) == (len(key) if type(key) is tuple else 1):
            try:
                found = Variables(self.declaration, self.places.item(key))
            except IndexError as error:
                raise shape_error(self, error) from None
        else:
            found = super().__getitem__(key)
        cache[key] = found
        return found

    @property
    def index(self) -> Index:
        """The labels of the first axis, or the flat positions of variables that were declared without any."""
        return super().index if self.declaration.is_labelled else self.places

    def _at_labels(self, key: Any) -> Expr | None:
        shape = self.shape
        if isinstance(shape, LabelledShape) and (
            len(shape) == 1 or (type(key) is tuple and len(key) == len(shape))
        ):
            return None if (position := shape.position(key)) is None else self[position]
        return None

    def _own(self, column: Any) -> Any:
        return column[self.places] if isinstance(column, np.ndarray) and column.ndim else column

    @property
    def _is_binary(self) -> bool:
        declared = self.declaration
        if declared.kind != "Integer":
            return declared.kind == "Binary"
        return bool(np.all(self._own(declared.lower) >= 0) and np.all(self._own(declared.upper) <= 1))

    @property
    def _is_far(self) -> bool:
        declared = self.declaration
        return declared.code != _BIT and bool(
            is_far(self._own(declared.lower), self._own(declared.upper)).any()
        )

    @property
    def _is_long(self) -> bool:
        declared = self.declaration
        return declared.code != _BIT and bool(np.any(self._own(declared.steps) > MAX_STEPS))

    def _moved(self, move: Callable[[Array], Any], written: str, shape: Shape | None = None) -> Expr:
        try:
            index = move(np.asarray(self.places))
        except (IndexError, ValueError) as error:
            raise shape_error(self, error) from None
        if not np.ndim(index):
            return Variables(self.declaration, int(index))
        return Variables(self.declaration, index, written.replace("{}", self._text(0), 1)[-200:], shape)

    def sum(self, axis: Axis = None, *, keepdims: bool = False, **options: object) -> Expr:
        """The sum along the axes given, or all."""
        if axis is None and not keepdims and not options and self.shape and self.places.size <= _SHORT:
            terms: list[Factors] = [
                (Variables(self.declaration, flat),) for flat in self.places.ravel().tolist()
            ]
            return Sum.of([1.0] * len(terms), terms)
        return super().sum(axis, keepdims=keepdims, **options)

    def _symbolic(self, values: list[Array]) -> Any:
        import sympy

        return np.frompyfunc(lambda flat: sympy.Symbol(self.declaration.text(flat)), 1, 1)(self.places)

    def _text(self, depth: int) -> str:
        if self._written is None:
            declared = self.declaration
            self._written = str(printable(declared.name)) if self.shape else declared.text(self.places)
        return self._written

    def _latex(self, depth: int) -> str:
        return latex.name(self._text(depth))

    def _content(self) -> tuple[Any, ...]:
        return printable(self.declaration.name), self.places


class Binary(Variables):
    """Variables that are 0 or 1. Elements are labelled ``q[0][1]``.

    ``name`` is a string or, for a scalar, any hashable. A variable is its label, so two equal declarations
    are one variable. ``index`` and ``columns``, in place of ``shape``, label the axes as in pandas: such
    variables meet a Series or DataFrame by label, and a solution gives one for them.

    >>> Binary("q", shape=(2, 3))[0, 1]
    q[0][1]
    >>> Binary("works", index=["north", "south"], columns=["day", "night"])[0, 1]
    works[north][night]
    """

    __slots__ = ()

    def __init__(
        self, name: Hashable, shape: ShapeLike = (), *, index: Labels = None, columns: Labels = None
    ) -> None:
        shape = checked_shape(name, shape, index, columns)
        super().__init__(Declaration(name, shape, "Binary", 0.0, 1.0, 1, Code.BIT))


class Spin(Variables):
    """Variables that are −1 or 1. As a bit, s = 2x − 1. ``index`` and ``columns`` are as in ``Binary``.

    >>> Spin("s").compile().to_qubo()
    ({('s', 's'): 2.0}, -1.0)
    """

    __slots__ = ()

    def __init__(
        self, name: Hashable, shape: ShapeLike = (), *, index: Labels = None, columns: Labels = None
    ) -> None:
        shape = checked_shape(name, shape, index, columns)
        super().__init__(Declaration(name, shape, "Spin", -1.0, 1.0, 1, Code.BIT))


class Integer(Variables):
    """The integers from ``lower`` to ``upper``, both included. Bounds that are arrays give the shape.

    ``encoding`` is "binary", "unary", "one_hot", "domain_wall", or "bounded" with ``max_coefficient``:
    binary, with no bit worth more than that. N steps take about log₂ N bits as "binary", N as "unary" or
    "domain_wall", and N + 1 as "one_hot". ``index`` and ``columns`` are as in ``Binary``, and bounds meet
    them.

    >>> Integer("n", 0, 5).compile().variables
    ['n.bit0', 'n.bit1', 'n.bit2']
    """

    __slots__ = ()

    def __init__(
        self,
        name: Hashable,
        lower: Data,
        upper: Data,
        shape: ShapeLike = (),
        encoding: Literal["binary", "unary", "one_hot", "domain_wall", "bounded"] | str = "binary",
        *,
        max_coefficient: int | None = None,
        index: Labels = None,
        columns: Labels = None,
    ) -> None:
        shape, least, most = _bounds(name, checked_shape(name, shape, index, columns), lower, upper)
        least, most = np.ceil(least), np.floor(most)
        if np.any(least > most):
            raise QdslError(f"no integer lies between the bounds of {_first(name, shape, least > most)!r}")
        if np.any(np.maximum(-least, most) >= 2.0**MAX_BITS):
            raise QdslError(f"the bounds of {name!r} pass 2**{MAX_BITS}, where float64 loses whole numbers")
        code, cap = _encoding(name, encoding, max_coefficient)
        steps = (most - least).astype(np.int64)
        super().__init__(Declaration(name, shape, "Integer", least, most, steps, code, cap))


class Real(Variables):
    """Equal steps from ``lower`` to ``upper``, both included: ``2**bits - 1`` of them, or ``steps``.

    The default is the most steps up to 255 that put 0 on the grid, or 255 where none does. Where no point of
    that grid meets an equality, ``compile`` takes one that can, and ``guarantee`` names it. Bounds that are
    arrays give the shape. ``encoding`` is as in ``Integer``, with ``max_coefficient`` counted in steps.
    It leaves the grid as it is, so ``bits=4`` is 15 steps in any encoding. ``index`` and ``columns`` are as
    in ``Binary``, and bounds meet them.

    >>> r = Real("r", 0, 1, steps=8)
    >>> float(((r - 0.3) ** 2).compile().solve(seed=0).best[r])
    0.25
    """

    __slots__ = ()

    def __init__(
        self,
        name: Hashable,
        lower: Data,
        upper: Data,
        shape: ShapeLike = (),
        *,
        bits: int | None = None,
        steps: int | None = None,
        encoding: Literal["binary", "unary", "one_hot", "domain_wall", "bounded"] | str = "binary",
        max_coefficient: int | None = None,
        index: Labels = None,
        columns: Labels = None,
    ) -> None:
        shape, least, most = _bounds(name, checked_shape(name, shape, index, columns), lower, upper)
        code, cap = _encoding(name, encoding, max_coefficient)
        if bits is not None and steps is not None:
            raise QdslError(f"give {name!r} bits= or steps=, not both")
        if bits is not None:
            steps = 2 ** min(positive_integer(bits, f"bits of {name!r}"), MAX_BITS + 1) - 1
        if steps is None:
            # The default follows the bounds as they are cast, since a variable's bits never change.
            counts = _steps_through_zero(*_bounds(name, shape, lower, upper, read=numbers_of)[1:])
        elif (counts := np.asarray(positive_integer(steps, f"steps of {name!r}"))) >= 2**MAX_BITS:
            raise QdslError(f"{name!r} has more than {MAX_BITS} bits, which float64 cannot tell apart")
        counts = np.where(least < most, counts, 0)[()]
        super().__init__(
            Declaration(name, shape, "Real", least, most, counts, code, cap, default_steps=steps is None)
        )


class Placeholder(Variables):
    """A number that ``Model.bind`` supplies later. Inside an atom or a condition it needs both bounds.

    ``lower`` and ``upper`` bound the values that it may be given, and None leaves a side open.
    ``index`` and ``columns`` are as in ``Binary``, and bounds and values meet them.

    >>> model = (Placeholder("p") * Binary("a")).compile()
    >>> model.bind(p=3).to_qubo()
    ({('a', 'a'): 3.0}, 0.0)
    """

    __slots__ = ()

    def __init__(
        self,
        name: Hashable,
        shape: ShapeLike = (),
        lower: Data | None = 0,
        upper: Data | None = None,
        *,
        index: Labels = None,
        columns: Labels = None,
    ) -> None:
        shape = checked_shape(name, shape, index, columns)
        shape, least, most = _bounds(name, shape, lower, upper, may_be_open=True)
        super().__init__(Declaration(name, shape, "Placeholder", least, most, 0))


def positive_integer(value: Any, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise QdslError(f"{what} must be a whole number of at least 1, not {value!r}")
    return int(value)


def slack_options(encoding: Any, bits: Any, what: str) -> tuple[Code, int]:
    """The code of the slacks of an atom or a constraint, and the cap on their bits or 0."""
    cap = 0 if bits is None else positive_integer(bits, f"bits of {what}")
    code = Code.AUTO if encoding is None else encoding_code(what, encoding, _SLACK_ENCODINGS)
    if code == Code.ONE_HOT and cap == 1:
        raise QdslError(f"bits of {what} must be at least 2, as one bit of a one-hot slack has one value")
    return code, min(cap, MAX_BITS if code in (Code.AUTO, Code.BINARY) else MAX_STEPS)


def _encoding(name: Any, encoding: Any, max_coefficient: Any) -> tuple[Code, int]:
    code = encoding_code(repr(name), encoding, _ENCODINGS)
    if (is_bounded := code == Code.BOUNDED) != (max_coefficient is not None):
        raise QdslError(f'{name!r}: encoding="bounded" and max_coefficient= go together')
    return code, positive_integer(max_coefficient, f"max_coefficient of {name!r}") if is_bounded else 0


def encoding_code(what: str, encoding: Any, codes: Collection[str]) -> Code:
    if not isinstance(encoding, str) or encoding not in codes:
        raise QdslError(f"{what} has the unknown encoding {encoding!r}: choose from {list(codes)}")
    return _ENCODINGS[encoding]


def checked_shape(name: Any, shape: Any, index: Any, columns: Any) -> Shape:
    if index is None and columns is None:
        return _checked(name, shape)
    _checked(name, 0)
    labelled = declared_shape(name, index, columns)
    if _checked(name, shape) not in ((), _checked(name, labelled)):
        raise QdslError(f"the labels of {name!r} give it the shape {labelled}, not {shape}: leave shape= out")
    return labelled


def _checked(name: Any, shape: Any) -> Shape:
    scalar = isinstance(shape, tuple) and not shape
    if isinstance(name, str) and name and scalar:
        return ()
    if isinstance(name, str) and name and type(shape) is int and 0 <= shape <= DEFAULT_MAX_TERMS:
        return (shape,)
    if isinstance(name, Expr) or not isinstance(name, Hashable if scalar else str) or name in ("", None):
        raise QdslError(f"a name is a non-empty string (for a scalar, any hashable), not {name!r}")
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    except TypeError:
        lengths = (-1,)
    if any(length < 0 for length in lengths):
        raise QdslError(f"the shape of {name!r} must be whole numbers of at least 0, not {shape!r}")
    if math.prod(lengths) > DEFAULT_MAX_TERMS:
        raise SizeError(f"{name!r} has {math.prod(lengths):,} elements; the limit is {DEFAULT_MAX_TERMS:,}")
    return lengths


def _bounds(
    name: Any,
    shape: Shape,
    lower: Any,
    upper: Any,
    may_be_open: bool = False,
    read: Callable[..., Array] = decimals_of,
) -> tuple[Shape, Any, Any]:
    """The shape, which array bounds give if it was left out, and each bound as a scalar or flat."""
    ends = []
    for end, side, open_end in ((lower, "lower", -np.inf), (upper, "upper", np.inf)):
        is_open = may_be_open and (end is None or (isinstance(end, float) and end == open_end))
        ends.append(
            np.asarray(open_end) if is_open else fitted(end, shape, f"the {side} bound of {name!r}", read)
        )
    try:
        shape = shape or _checked(name, np.broadcast_shapes(ends[0].shape, ends[1].shape))
        least, most = (np.broadcast_to(end, shape).ravel() if end.ndim else end[()] for end in ends)
    except ValueError:
        shapes = " and ".join(str(end.shape) for end in ends)
        raise QdslError(f"the bounds of {name!r} have shapes {shapes}, which do not fit {shape}") from None
    if np.any(least > most):
        raise QdslError(f"the lower bound of {_first(name, shape, least > most)!r} is above its upper bound")
    return shape, least, most


def _first(name: Any, shape: Shape, faulty: Any) -> Any:
    """The label of the first faulty element, where labels tell more than the name."""
    return (
        f"{name}{subscript(int(faulty.argmax()), shape)}" if is_declared(shape) and np.ndim(faulty) else name
    )


def _steps_through_zero(lower: Any, upper: Any) -> Array:
    inside = (lower < 0) & (upper > 0)
    position = np.where(inside, -lower, 0.0) / np.where(inside, upper - lower, 1.0)
    period = denominators(position.ravel(), _ON_GRID, DEFAULT_STEPS).reshape(position.shape)
    return np.where(period > 0, DEFAULT_STEPS - DEFAULT_STEPS % np.maximum(period, 1), DEFAULT_STEPS)
