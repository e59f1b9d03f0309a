"""Expressions and their arithmetic.

An expression records what was written and computes nothing. Sums and products are flat, so that a
loop of ``H += w * x[i] * x[j]`` leaves one node behind and not one per operation.
"""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
from scipy import sparse

from qdsl.errors import DEFAULT_MAX_TERMS, QdslError
from qdsl.ir.arrays import Array, Shape
from qdsl.ir.problem import Sense
from qdsl.language import dispatch, graph, latex, text
from qdsl.language.data import as_meant, refuse_masked
from qdsl.language.data import numbers_of as numbers_of

if TYPE_CHECKING:
    from qdsl.model import Model

Factors = tuple["Expr", ...]
Axis = int | tuple[int, ...] | None

_SHORT = 16  # a sum this short is copied and distributed over; a longer one is referred to
_OFFSET = 1000

_MATRICES = (np.matrix, sparse.spmatrix)  # their * is the matrix product

_blank = object.__new__  # in the three steps of `H += w * x * y`, calling __init__ is a fifth of the time


class Expr(dispatch.Methods):
    """An immutable array of polynomials in variables, placeholders and atoms. It behaves as NumPy's do.

    >>> from qdsl import Binary
    >>> x = Binary("x", shape=3)
    >>> 2 * x[0] * x[1] - x[2]
    2*x[0]*x[1] - x[2]
    >>> (x[:, None] * x).shape
    (3, 3)
    """

    __slots__ = ("__weakref__", "shape")
    __hash__ = object.__hash__
    __pandas_priority__ = 5000

    shape: Shape
    _only_consts = False
    _is_leaf: ClassVar[bool] = False

    @property
    def _is_far(self) -> bool:
        """Whether it is a variable whose range lies far from 0."""
        return False

    @property
    def _is_long(self) -> bool:
        """Whether it is a variable with very many steps."""
        return False

    def _operands(self) -> Sequence[Expr]:
        return ()

    def _compute(self, values: list[Array]) -> Any:
        """The value, from the operands' values."""
        raise NotImplementedError

    def _symbolic(self, values: list[Array]) -> Any:
        return self._compute(values)

    def _text(self, depth: int) -> str:
        raise NotImplementedError

    def _latex(self, depth: int) -> str:
        return latex.as_text(self._text(depth))

    def _content(self) -> tuple[Any, ...]:
        """What, besides its operands, tells this node from another of its class."""
        return ()

    def __repr__(self) -> str:
        return text.describe(self)

    def _repr_latex_(self) -> str:
        return latex.describe(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return graph.rebuild, (graph.records(self),)

    def __bool__(self) -> bool:
        raise QdslError(f"{self} has no truth value until the model is solved")

    def to_sympy(self) -> Any:
        """The same formula in sympy, with a symbol for each element.

        >>> from qdsl import Binary, ReLU
        >>> ReLU(2 * Binary("a") - 1).to_sympy()
        Max(0, 2*a - 1)
        """
        from qdsl.language.values import to_sympy

        return to_sympy(self)

    def compile(self, max_terms: int = DEFAULT_MAX_TERMS) -> Model:
        """The QUBO that minimises this scalar. Past ``max_terms`` couplings it raises ``SizeError``.

        >>> from qdsl import Binary
        >>> (Binary("a") * Binary("b")).compile().to_qubo()
        ({('a', 'a'): 0.0, ('b', 'b'): 0.0, ('a', 'b'): 1.0}, 0.0)
        """
        from qdsl.model import compile_expression

        return compile_expression(self, max_terms)

    # Arithmetic

    def _plus(self, other: Expr, sign: float) -> Expr:
        if self._is_leaf and other._is_leaf and self.shape == other.shape:
            return Sum([1.0, sign], [(self,), (other,)], self.shape, False)
        return Sum([], [], (), True)._extended(self, 1.0)._extended(other, sign)

    def _scaled(self, coef: float) -> Expr:
        return Product(coef, (self,), self.shape)

    def _times(self, other: Expr) -> Expr:
        if other._only_consts and not self._only_consts and not self.shape:
            return other._times(self)
        return _multiply(self, other)

    def __add__(self, other: Any) -> Expr:
        other = other if isinstance(other, Expr) else _operand(other)
        return NotImplemented if other is None else self._plus(other, 1.0)

    def __radd__(self, other: Any) -> Expr:
        return NotImplemented if (other := _operand(other)) is None else as_expr(other)._plus(self, 1.0)

    def __sub__(self, other: Any) -> Expr:
        other = other if isinstance(other, Expr) else _operand(other)
        return NotImplemented if other is None else self._plus(other, -1.0)

    def __rsub__(self, other: Any) -> Expr:
        return NotImplemented if (other := _operand(other)) is None else as_expr(other)._plus(self, -1.0)

    def __mul__(self, other: Any) -> Expr:
        if isinstance(other, Expr):
            return self._times(other)
        return self @ other if self.shape and isinstance(other, _MATRICES) else self.__rmul__(other)

    def __rmul__(self, other: Any) -> Expr:
        if type(other) is float and self._is_leaf and math.isfinite(other):
            new = _blank(Product)
            new.coef, new.factors, new.shape = other, (self,), self.shape
            return new
        if isinstance(other, (float, int)) and math.isfinite(other):
            return self._scaled(float(other))
        return self.__rmatmul__(other) if self.shape and isinstance(other, _MATRICES) else self._by(other)

    def _by(self, other: Any) -> Expr:
        """The elementwise product."""
        if (factor := _operand(other)) is None:
            return NotImplemented  # type: ignore[no-any-return]
        if type(factor) is Restated and not self._only_consts:
            return Restated(self._by(factor.shown), self._by(factor.meant))
        return factor._times(self) if (coef := number_in(factor)) is None else self._scaled(coef)

    def __neg__(self) -> Expr:
        return self._scaled(-1.0)

    def __pos__(self) -> Expr:
        return self

    def __truediv__(self, other: Any) -> Expr:
        if isinstance(other, Expr):
            return other.__rtruediv__(self)
        divisor = numbers_of(other, "a divisor")
        if not divisor.all():
            raise QdslError(f"{self} is divided by zero")
        quotient = self * (1 / divisor)
        if (read := as_meant(other, divisor)) is divisor:
            return quotient
        return self * (1 / read) if self._only_consts else Restated(quotient, self * (1 / read))

    def __rtruediv__(self, other: Any) -> Expr:
        raise QdslError(f"cannot divide by {self}: multiply through by it, or tabulate 1/m with Function")

    def __pow__(self, exponent: Any) -> Expr:
        if not isinstance(exponent, numbers.Real) or not float(exponent).is_integer() or exponent < 0:
            raise QdslError(
                f"the power {exponent!r} of {self} is not a whole number ≥ 0: use Function for it"
            )
        power = int(float(exponent))
        if power < 2:
            return self if power else self * 0 + 1
        square = self._times(self) ** (power // 2)
        return square * self if power % 2 else square

    def __rpow__(self, base: Any) -> Expr:
        raise QdslError(f"{self} cannot be an exponent: tabulate the power with Function")

    def __matmul__(self, other: Any) -> Expr:
        return self._call(np.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Expr:
        return self._call(np.matmul, other, self)

    def __abs__(self) -> Expr:
        return self._call(np.absolute, self)

    # Conditions

    def __eq__(self, other: Any) -> Condition:  # type: ignore[override]
        return _compare(self, "==", other)

    def __ne__(self, other: Any) -> Condition:  # type: ignore[override]
        condition = _compare(self, "!=", other)
        return _Incomparable(self, other) if condition is NotImplemented else condition  # type: ignore[return-value]

    def __le__(self, other: Any) -> Condition:
        return _compare(self, "<=", other)

    def __lt__(self, other: Any) -> Condition:
        return _compare(self, "<", other)

    def __ge__(self, other: Any) -> Condition:
        return _compare(self, ">=", other)

    def __gt__(self, other: Any) -> Condition:
        return _compare(self, ">", other)

    # The array interface

    @staticmethod
    def _call(function: Any, *args: Any, **options: Any) -> Expr:
        result: Expr = dispatch.call(function, *args, **options)
        return result

    def _rearranged(self, move: Callable[[Array], Any], written: str) -> Expr:
        """The elements that ``move`` picks from an array of their positions."""
        return dispatch.NUMPY[Expr._rearranged](self, move, written)  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of axes.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).ndim
        2
        """
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).size
        6
        """
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self} is a scalar, and has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Expr]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Expr:
        parts = key if isinstance(key, tuple) else (key,)
        if any(
            isinstance(part, Expr | Condition) or (type(part) is list and _leaves(part)) for part in parts
        ):
            raise QdslError(f"cannot index {self} by a variable: multiply by a one-hot array and sum")
        return self._rearranged(lambda positions: positions[key], f"{{}}[{text.key(key)}]")

    @property
    def T(self) -> Expr:
        """With the axes reversed.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).T[2, 0]
        q[0][2]
        """
        return self._rearranged(np.transpose, "{}.T")

    def transpose(self, *axes: Any) -> Expr:
        """With the axes in the order given, or reversed.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).transpose(1, 0).shape
        (3, 2)
        """
        return self._rearranged(lambda positions: positions.transpose(*axes), f"{{}}.transpose{axes}")

    def reshape(self, *shape: Any, order: str = "C") -> Expr:
        """The same elements, row by row, in another shape.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).reshape(3, -1)[1, 0]
        q[0][2]
        """
        if order != "C":
            return self._call(np.reshape, self, shape[0] if len(shape) == 1 else shape, order=order)
        written = f"{{}}.reshape({', '.join(map(str, shape))})"
        return self._rearranged(lambda positions: positions.reshape(*shape), written)

    def ravel(self, order: str = "C") -> Expr:
        """The elements along one axis; also ``flatten``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).ravel()[4]
        q[1][1]
        """
        return self._rearranged(np.ravel, "{}.ravel()") if order == "C" else self._call(np.ravel, self, order)

    flatten = ravel

    def dot(self, other: Any) -> Expr:
        """``numpy.dot``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).dot([1, 2, 3])
        q @ [1, 2, 3]
        """
        return self._call(np.dot, self, other)

    def sum(self, axis: Axis = None, *, keepdims: bool = False, **options: Any) -> Expr:
        """The sum along the axes given, or all.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).sum(axis=1)
        sum(q, axis=1)
        """
        return self._call(np.sum, self, axis, keepdims=keepdims, **options)

    def mean(self, axis: Axis = None, *, keepdims: bool = False, **options: Any) -> Expr:
        """The mean along the axes given, or all.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).mean(axis=0)
        0.5*sum(q, axis=0)
        """
        return self._call(np.mean, self, axis, keepdims=keepdims, **options)

    def prod(self, axis: Axis = None, *, keepdims: bool = False, **options: Any) -> Expr:
        """The product along the axes given, or all. Past degree two it costs auxiliary bits.

        >>> from qdsl import Binary
        >>> Binary("x", shape=3).prod()
        x[0]*x[1]*x[2]
        """
        return self._call(np.prod, self, axis, keepdims=keepdims, **options)

    def max(self, axis: Axis = None, *, keepdims: bool = False, **options: Any) -> Expr:
        """The largest element along the axes given, or all, as a tournament of ``Max``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).max(axis=1)
        max(q, axis=1)
        """
        return self._call(np.max, self, axis, keepdims=keepdims, **options)

    def min(self, axis: Axis = None, *, keepdims: bool = False, **options: Any) -> Expr:
        """The smallest element along the axes given, or all, as a tournament of ``Min``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).min()
        min(q)
        """
        return self._call(np.min, self, axis, keepdims=keepdims, **options)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return dispatch.to_array(self, dtype, sys._getframe(1))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.multiply and inputs[-1] is self and method == "__call__" and not options:
            return self.__rmul__(inputs[0]) if isinstance(inputs[0], float) else self._by(inputs[0])
        return dispatch.call_ufunc(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return dispatch.call(function, *args, **options)


class Constant(Expr):
    __slots__ = ("values",)

    def __init__(self, values: Array) -> None:
        self.values, self.shape = values, values.shape

    def _compute(self, values: list[Array]) -> Any:
        return self.values

    def _symbolic(self, values: list[Array]) -> Any:
        return text.exact(self.values)

    def _text(self, depth: int) -> str:
        return text.array(self.values)

    def _latex(self, depth: int) -> str:
        return latex.array(self.values)

    def _content(self) -> tuple[Any, ...]:
        return (self.values,)


class Product(Expr):
    """``coef`` times the factors, elementwise. With no factors it is a number."""

    __slots__ = ("coef", "factors")

    def __init__(self, coef: float, factors: Factors, shape: Shape) -> None:
        self.coef, self.factors, self.shape = coef, factors, shape

    def _scaled(self, coef: float) -> Expr:
        return Product(self.coef * coef, self.factors, self.shape)

    def __mul__(self, other: Any) -> Expr:
        if isinstance(other, Expr) and other._is_leaf and not other.shape:
            new = _blank(Product)
            new.coef, new.factors, new.shape = self.coef, self.factors + (other,), self.shape  # noqa: RUF005
            return new
        return super().__mul__(other)

    def _operands(self) -> Sequence[Expr]:
        return self.factors

    def _compute(self, values: list[Array]) -> Any:
        return math.prod(values, start=np.asarray(self.coef))

    def _symbolic(self, values: list[Array]) -> Any:
        return math.prod(values, start=text.exact(np.asarray(self.coef)))

    def _text(self, depth: int) -> str:
        return text.polynomial([self.coef], [self.factors], 1, depth)

    def _latex(self, depth: int) -> str:
        return latex.polynomial([self.coef], [self.factors], 1, depth)

    def _content(self) -> tuple[Any, ...]:
        return (self.coef,)


class Sum(Expr):
    """The first ``length`` monomials of two lists, which later sums share and only append to.

    Threads may append at once. The one whose coefficients land straight after this sum's keeps the lists,
    and the others start again on a copy. A lock would double the time of ``H += …``.
    """

    __slots__ = ("_coefs", "_only_consts", "_terms", "length")

    def __init__(self, coefs: list[float], terms: list[Factors], shape: Shape, only_consts: bool) -> None:
        self._coefs, self._terms, self.length = coefs, terms, len(coefs)
        self.shape, self._only_consts = shape, only_consts

    @property
    def coefs(self) -> list[float]:
        return self._coefs[: self.length]

    @property
    def terms(self) -> list[Factors]:
        return self._terms[: self.length]

    def __add__(self, other: Any) -> Expr:
        coefs, length = self._coefs, self.length
        if type(other) is Product and other.factors and not other.shape and len(coefs) == length:
            coefs.append(other.coef)
            length += 1
            if len(coefs) == length:
                self._terms.append(other.factors)
                new = _blank(Sum)
                new._coefs, new._terms, new.length = coefs, self._terms, length
                new.shape, new._only_consts = self.shape, False
                return new
        return self._plus(other, 1.0) if isinstance(other, Expr) else super().__add__(other)

    def _plus(self, other: Expr, sign: float) -> Expr:
        return (
            self if len(self._coefs) == self.length else Sum([], [], (), True)._extended(self, 1.0)
        )._extended(other, sign)

    def _extended(self, other: Expr, sign: float) -> Sum | Restated:
        """This sum, which was just now the last user of its lists, with more terms."""
        shape = self.shape if self.shape == other.shape else broadcast(self.shape, other.shape)
        only_consts = self._only_consts and other._only_consts
        if sign < 0 and other._only_consts:
            other._scaled(sign)  # raises, and names the constraint
        if type(other) is Product:
            if other.factors or other.coef:
                coefs, terms = [sign * other.coef], [other.factors]
            else:
                coefs, terms, only_consts = [], [], self._only_consts  # the 0 that builtin sum starts from
        elif type(other) is Restated:
            meant = Sum([1.0, sign], [(self,), (other.meant,)], shape, False)
            return Restated(self._extended(other.shown, sign), meant, other)
        elif type(other) is Sum and other.length <= _SHORT:
            coefs, terms = other.coefs if sign == 1 else [sign * coef for coef in other.coefs], other.terms
        else:
            coefs, terms = [sign], [(other,)]
        length = self.length + len(coefs)
        self._coefs += coefs
        if len(self._coefs) != length:
            return Sum(self.coefs + coefs, self.terms + terms, shape, only_consts)
        self._terms += terms
        new = _blank(Sum)
        new._coefs, new._terms, new.length = self._coefs, self._terms, length
        new.shape, new._only_consts = shape, only_consts
        return new

    def _scaled(self, coef: float) -> Expr:
        if self._only_consts:
            return self._reweighted(lambda const: const._scaled(coef))
        if self.length <= _SHORT and not self.shape:
            scaled = Sum([coef * each for each in self.coefs], self.terms, (), False)
            if abs(coef) != 1 and any(factor._is_far for factors in scaled._terms for factor in factors):
                return Restated(scaled, Product(coef, (self,), ()), cancels=True)
            return scaled
        return super()._scaled(coef)

    def _times(self, other: Expr) -> Expr:
        if self._only_consts and not other.shape and not other._only_consts:
            return self._reweighted(lambda const: const._times(other))
        return super()._times(other)

    def _reweighted(self, change: Callable[[Expr], Expr]) -> Expr:
        terms: list[Factors] = []
        pending: list[Expr] = [self]
        while pending:
            part = pending.pop()
            if isinstance(part, Sum):
                pending += [factors[0] for factors in reversed(part.terms)]
            else:
                terms.append((change(part),))
        return Sum([1.0] * len(terms), terms, self.shape, True)

    def _operands(self) -> Sequence[Expr]:
        return [factor for factors in self.terms for factor in factors]

    def _combine(self, coefs: Sequence[Any], values: list[Array], zero: Array) -> Any:
        remaining = iter(values)
        products = (
            math.prod((next(remaining) for _ in factors), start=coef)
            for coef, factors in zip(coefs, self.terms, strict=True)
        )
        return sum(products, zero)

    def _compute(self, values: list[Array]) -> Any:
        return self._combine(self.coefs, values, np.zeros(self.shape))

    def _symbolic(self, values: list[Array]) -> Any:
        return self._combine(list(text.exact(np.array(self.coefs))), values, text.exact(np.zeros(self.shape)))

    def _text(self, depth: int) -> str:
        return text.polynomial(self._coefs, self._terms, self.length, depth)

    def _latex(self, depth: int) -> str:
        return latex.polynomial(self._coefs, self._terms, self.length, depth)

    def _content(self) -> tuple[Any, ...]:
        return self.coefs, list(map(len, self.terms))


class Restated(Expr):
    """``shown`` is what the text and the default label say. ``meant`` is the same to more digits.

    Where multiplying out ``cancels`` digits, ``meant`` stays factored, and is always the one computed.
    Otherwise they differ by float32 data, read as decimals, and only conditions take ``meant``.
    """

    __slots__ = ("cancels", "meant", "shown")

    def __init__(self, shown: Expr, meant: Expr, *sources: Expr, cancels: bool = False) -> None:
        self.shown, self.meant, self.shape = _shown(shown), _meant(meant), shown.shape
        self.cancels: bool = cancels or any(
            type(each) is Restated and each.cancels for each in (shown, *sources)
        )

    def _plus(self, other: Expr, sign: float) -> Restated:
        return Restated(
            self.shown._plus(_shown(other), sign), self.meant._plus(_meant(other), sign), self, other
        )

    _extended = _plus

    def _scaled(self, coef: float) -> Expr:
        return Restated(self.shown._scaled(coef), self.meant._scaled(coef), self)

    def _operands(self) -> Sequence[Expr]:
        return (self.meant,) if self.cancels else (self.shown, self.meant)

    def _compute(self, values: list[Array]) -> Any:
        return values[0]

    def _text(self, depth: int) -> str:
        return self.shown._text(depth)

    def _latex(self, depth: int) -> str:
        return self.shown._latex(depth)


def _shown(expr: Expr) -> Expr:
    return expr.shown if type(expr) is Restated else expr


def _meant(expr: Expr) -> Expr:
    return expr.meant if type(expr) is Restated else expr


def _monomials(expr: Expr) -> list[tuple[float, Factors]]:
    if type(expr) is Product:
        return [(expr.coef, expr.factors)]
    if type(expr) is Sum and expr.length <= _SHORT and not expr.shape:
        return list(zip(expr.coefs, expr.terms, strict=True))
    return [(1.0, (expr,))]


def _multiply(left: Expr, right: Expr) -> Expr:
    if type(left) is Restated or type(right) is Restated:
        return Restated(
            _multiply(_shown(left), _shown(right)), _multiply(_meant(left), _meant(right)), left, right
        )
    if left is right and not all(factor._is_leaf for factor in getattr(left, "factors", (left,))):
        return Expr._call(np.square, left)
    shape = left.shape if left.shape == right.shape else broadcast(left.shape, right.shape)
    if left._is_leaf and right._is_leaf:
        return Product(1.0, (left, right), shape)
    mine, theirs = _monomials(left), _monomials(right)
    if len(mine) * len(theirs) > _SHORT:
        return Product(1.0, (left, right), shape)
    coefs = [a * b for a, _ in mine for b, _ in theirs]
    terms = [a + b for _, a in mine for _, b in theirs]
    if len(coefs) == 1:
        return Product(coefs[0], terms[0], shape)
    expanded = Sum(coefs, terms, shape, False)
    if _may_cancel(mine + theirs):
        return Restated(expanded, Product(1.0, (left, right), shape), cancels=True)
    return expanded


def _may_cancel(monomials: list[tuple[float, Factors]]) -> bool:
    """Whether they may be much larger than their sum. A large constant hints at it for atoms and arrays."""
    has_offset = any(abs(coef) >= _OFFSET for coef, factors in monomials if not factors)
    return any(
        (factor._is_far or factor._is_long) if factor._is_leaf else has_offset
        for _, factors in monomials
        for factor in factors
    )


class Condition:
    """An elementwise comparison of expressions. ``Const`` makes it a term of H.

    >>> from qdsl import Binary
    >>> x = Binary("x", shape=3)
    >>> x[0] + x[1] <= 1
    x[0] + x[1] <= 1
    """

    __slots__ = ("_left", "_relation", "_right", "shape")

    def __init__(self, left: Expr, relation: str, right: Expr) -> None:
        self._left, self._relation, self._right = left, relation, right
        self.shape = left.shape if not right.shape else broadcast(left.shape, right.shape)

    @property
    def _sense(self) -> Sense:
        return _SENSES[self._relation]

    def _residual(self) -> Expr:
        """The expression that ``_sense`` compares with zero."""
        sign = -1.0 if self._relation[0] == ">" else 1.0
        if sign > 0 and type(_shown(self._left)) is Sum and not self._left._only_consts:
            return self._left._plus(self._right, -1.0)
        return Sum([], [], (), False)._extended(self._left, sign)._extended(self._right, -sign)

    def __bool__(self) -> bool:
        raise QdslError(
            f"the condition {self} has no truth value: pass it to Const. Write a chain such as "
            "0 <= x <= 1 as two conditions, and Max or Min for the builtin max or min. NumPy and pandas "
            "cannot compare an array a of expressions: compare np.stack(np.ravel(a)).reshape(a.shape)"
        )

    def _refuse(self, other: Any) -> NoReturn:
        raise QdslError(f"the condition {self} is not a number: write Const({self}), and add such terms")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __and__ = __or__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        # Python would answer `c != 1` with True, which Const takes for a condition that always holds.
        if isinstance(other, numbers.Number):
            self._refuse(other)
        return NotImplemented

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return self.__array_function__(ufunc, (), inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in (np.shape, np.ndim, np.size):
            return function(np.broadcast_to(False, self.shape), *args[1:], **options)
        if function in (np.stack, np.hstack, np.append, np.atleast_1d, np.ravel):  # they only collect it
            return np.empty(0).__array_function__(function, (np.ndarray,), args, options)
        if function is np.where:
            return dispatch.call(function, *args, **options)
        raise QdslError(
            f"np.{function.__name__} cannot take the condition {self}, which is not a number: "
            f"Const({self}) asks for it in every element"
        )

    def _text(self, depth: int) -> str:
        return f"{text.part(self._left, depth)} {self._relation} {text.part(self._right, depth)}"

    def _latex(self, depth: int) -> str:
        relation = latex.RELATIONS[self._relation]
        return f"{latex.part(self._left, depth)} {relation} {latex.part(self._right, depth)}"

    def __repr__(self) -> str:
        return self._text(text.DEPTH)

    def _repr_latex_(self) -> str:
        return latex.describe(self)


class _Incomparable:
    """``e != None`` and its like: true to ``if``, as in Python, but no condition for ``Const`` to drop."""

    def __init__(self, left: Expr, right: Any) -> None:
        self._left, self._right = left, right

    def __repr__(self) -> str:
        return f"{self._left} != {self._right!r:.60}"

    def __bool__(self) -> bool:
        return not self._left == self._right  # noqa: SIM201

    def _unwrapped(self) -> NoReturn:
        raise QdslError(f"{self} is no condition: compare with numbers, as in Const(e != 0) + Const(e != 1)")


_SENSES = {
    "==": Sense.EQUAL,
    "!=": Sense.UNEQUAL,
    **dict.fromkeys(("<=", ">="), Sense.AT_MOST),
    **dict.fromkeys(("<", ">"), Sense.BELOW),
}


def _compare(left: Expr, relation: str, other: Any) -> Condition:
    right = other if isinstance(other, Expr) else _operand(other)
    return NotImplemented if right is None else Condition(left, relation, right)


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise QdslError(f"shapes {' and '.join(map(str, shapes))} do not broadcast together") from None


def misfit(expr: Expr, error: Exception) -> Exception:
    """NumPy's complaint about an index or a shape, with the expression named."""
    kind = IndexError if type(error) is IndexError else QdslError
    return kind(f"{expr} has shape {expr.shape}: {error}")


def number_in(expr: Expr) -> float | None:
    return expr.coef if type(expr) is Product and not expr.factors and not expr.shape else None


def _operand(value: Any) -> Expr | None:
    """An expression, or None for a type that arithmetic does not know."""
    if isinstance(value, (float, int)) and math.isfinite(value):
        return Product(float(value), (), ())
    if isinstance(value, Expr):
        return value
    if isinstance(value, Condition):
        raise QdslError(f"the condition {value} is not a number: write Const({value})")
    if isinstance(value, str | bytes) or not (
        isinstance(value, numbers.Number | Sequence) or hasattr(value, "shape")
    ):
        return None
    if found := _leaves(value):
        refuse_masked(value, "an array in the expression")
        stacked = Expr._call(np.stack, found[0])
        return stacked.reshape(found[1] + stacked.shape[1:])
    is_array = isinstance(value, Sequence) or np.ndim(value)
    values = numbers_of(value, "an array in the expression" if is_array else "a number in the expression")
    read = as_meant(value, values)
    return _number(values) if read is values else Restated(_number(values), _number(read))


def _number(values: Array) -> Expr:
    return Constant(values) if values.ndim else Product(float(values), (), ())


def _leaves(value: Any) -> tuple[list[Any], Shape] | None:
    """The items of a container that holds expressions, which stay whole, and the shape that they fill."""
    items: list[Any] = [value]
    shape: Shape = ()
    while True:
        kinds = set(map(type, items))
        if any(issubclass(kind, Expr | Condition) for kind in kinds):
            return items, shape
        if all(issubclass(kind, numbers.Number | str | bytes) for kind in kinds):
            return None
        if kinds <= {list, tuple} and len(set(map(len, items))) == 1:
            items, shape = list(chain.from_iterable(items)), (*shape, len(items[0]))
            continue
        try:
            array = np.asarray(value)
        except ValueError:  # ragged, which numbers_of reports
            return None
        holds_any = array.dtype == object and any(isinstance(item, Expr | Condition) for item in array.flat)
        return (list(array.flat), array.shape) if holds_any else None


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    # qdsl.compat.pyqubo wraps expressions, to give == another meaning.
    expr: Expr | None = value._unwrapped() if hasattr(type(value), "_unwrapped") else _operand(value)
    if expr is None:
        raise QdslError(f"expected an expression, a number or an array, not {value!r:.80}")
    return expr
