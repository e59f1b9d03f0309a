"""Expressions and their arithmetic.

An expression records what was written and computes nothing. Sums and products are flat, so that a
loop of ``H += w * x[i] * x[j]`` leaves one node behind and not one per operation. The nodes here are
those that the operators build, and each refers to the others.

Such a loop spends its time calling methods and making objects. So the operators take its steps first, in
place, and ``Product`` and ``Sum`` have no ``__init__``, which would be one more call for each step.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Iterable, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, SupportsFloat, TypeGuard

import numpy as np

from qdsl.errors import DEFAULT_MAX_TERMS, QdslError
from qdsl.ir.arrays import Array, Shape
from qdsl.ir.axes import is_declared, labelled, labels_in
from qdsl.ir.matrices import is_matrix
from qdsl.language import dispatch, graph, latex, monomials, text
from qdsl.language.alignment import met
from qdsl.language.array_methods import ArrayMethods
from qdsl.language.conditions import Condition, Incomparable, symbolic_items
from qdsl.language.data import INTEGERS, as_decimals, broadcast, is_plain, numbers_of, refuse_masked
from qdsl.language.frames import is_pandas, shape_of
from qdsl.language.monomials import Factors, Monomials, Rest
from qdsl.language.refusals import refuse_operand
from qdsl.typing import Data, Operand

if TYPE_CHECKING:
    from qdsl.model import Model

_SHORT = 16  # a sum this short is copied and distributed over; a longer one is referred to
_LARGE_OFFSET = 1000  # a constant this large hints that the terms beside it cancel it
_is_far = operator.attrgetter("_is_far")
_HUGE = 1e300  # the reciprocal of anything nearer 1 is finite
_NUMBERS = INTEGERS | {float, np.float64}


class Expr(ArrayMethods):
    """An immutable array of polynomials in variables, placeholders and atoms. It behaves as NumPy's do.

    ``+ - * @``, ``/`` and ``**`` to whole powers broadcast, with arrays, lists, sparse matrices
    or pandas objects on either side. A comparison gives a ``Condition``. NumPy's functions and methods give
    what they would on numbers, or a ``QdslError`` that says what to write.

    >>> from qdsl import Binary
    >>> x = Binary("x", shape=3)
    >>> 2 * x[0] * x[1] - x[2]
    2*x[0]*x[1] - x[2]
    >>> (x[:, None] * x).shape
    (3, 3)
    """

    __slots__ = ()
    __hash__ = object.__hash__
    __pandas_priority__ = 5000
    _is_copyable: ClassVar[bool] = False  # a copy of an atom would have bits of its own

    def __repr__(self) -> str:
        return text.describe(self)

    def _repr_latex_(self) -> str:
        return latex.describe(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return graph.rebuild, (graph.records(self),)

    def __bool__(self) -> bool:
        raise QdslError(f"{self} has no truth value until the model is solved")

    def to_sympy(self) -> Any:
        """The same formula in sympy, with a symbol for each element: a ``sympy.Expr``, or a ``sympy.Array``.

        >>> from qdsl import Binary, ReLU
        >>> ReLU(2 * Binary("a") - 1).to_sympy()
        Max(0, 2*a - 1)
        """
        from qdsl.language.values import to_sympy

        return to_sympy(self)

    def compile(self, max_terms: float = DEFAULT_MAX_TERMS) -> Model:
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
            shape = self.shape and broadcast(self.shape, other.shape)
            return _sum([1.0, self, None, sign, other, None], shape, False)
        return _sum([], (), True)._extended(self, 1.0)._extended(other, sign)

    def _scaled(self, coef: float) -> Expr:
        if self._choices:
            self._require_number()
        return _monomial(coef, self, None, self.shape)

    def _relabelled(self, shape: Shape) -> Expr:
        if shape is self.shape or not shape or type(shape) is type(self.shape) is tuple:
            return self
        if not self._is_copyable:
            return super()._relabelled(shape)
        copy: Expr = graph.copied(self)  # a node on top would change default labels
        copy.shape = shape
        return copy

    def _times(self, other: Expr) -> Expr:
        if other._only_consts and not self._only_consts and not self.shape:
            return other._times(self)
        return _multiply(self, other)

    def __add__(self, other: Operand) -> Expr:
        right = other if isinstance(other, Expr) else _operand(other)
        if right is None:
            return NotImplemented
        return _add(self, right, 1.0) if self.shape or right.shape else self._plus(right, 1.0)

    def __radd__(self, other: Operand) -> Expr:
        if type(other) is int and not other:  # as builtin sum starts
            return _sum([], (), True)._extended(self, 1.0)
        return NotImplemented if (left := _operand(other)) is None else _add(left, self, 1.0)

    def __sub__(self, other: Operand) -> Expr:
        right = other if isinstance(other, Expr) else _operand(other)
        if right is None:
            return NotImplemented
        return _add(self, right, -1.0) if self.shape or right.shape else self._plus(right, -1.0)

    def __rsub__(self, other: Operand) -> Expr:
        return NotImplemented if (left := _operand(other)) is None else _add(left, self, -1.0)

    def __mul__(self, other: Operand) -> Expr:
        if isinstance(other, Expr):
            return _product(self, other) if self.shape or other.shape else self._times(other)
        return self @ other if self.shape and is_matrix(other) else self.__rmul__(other)

    def __rmul__(self, other: Operand) -> Expr:
        if _is_number(other):
            return self._scaled(float(other))
        return self.__rmatmul__(other) if self.shape and is_matrix(other) else self._by(other)

    def _by(self, other: Operand) -> Expr:
        """The elementwise product."""
        if (factor := _operand(other)) is None:
            return NotImplemented  # type: ignore[no-any-return]
        if type(factor.shape) is not tuple or type(self.shape) is not tuple:
            self, factor = met(self, factor)
        if type(factor) is Restated and not self._only_consts:
            return Restated(self._by(factor.shown), self._by(factor.meant))
        return factor._times(self) if (coef := number_in(factor)) is None else self._scaled(coef)

    def __neg__(self) -> Expr:
        return self._scaled(-1.0)

    def __pos__(self) -> Expr:
        return self

    def __truediv__(self, other: Expr | Data) -> Expr:
        if isinstance(other, Expr):
            return other.__rtruediv__(self)
        if isinstance(other, (float, int)) and 1 / _HUGE < abs(other) < _HUGE:
            return self._scaled(1 / float(other))
        divisor = numbers_of(other, "a divisor")
        if not divisor.all():
            raise QdslError(f"{self} is divided by zero")

        def over(values: Array) -> Expr:
            return (
                self._by(Constant(1 / values, shape_of(other))) if is_pandas(other) else self * (1 / values)
            )

        if (read := as_decimals(other, divisor)) is divisor:
            return over(divisor)
        return over(read) if self._only_consts else Restated(over(divisor), over(read))

    def __rtruediv__(self, other: Operand) -> Expr:
        return dispatch.call(np.reciprocal, self) * as_expr(other)

    def __pow__(self, exponent: SupportsFloat) -> Expr:
        if type(exponent) is int and exponent == 2:
            return self._times(self)
        if not isinstance(exponent, numbers.Real) or not float(exponent).is_integer() or exponent < 0:
            is_whole = isinstance(exponent, numbers.Integral)
            advice = "divide by the positive power" if is_whole else "use Function for it"
            raise QdslError(f"the power {exponent!r} of {self} is not a whole number ≥ 0: {advice}")
        power = int(float(exponent))
        if power < 2:
            return self if power else self * 0 + 1
        square = self._times(self) ** (power // 2)
        return square * self if power % 2 else square

    def __rpow__(self, base: object) -> NoReturn:
        raise QdslError(f"{self} cannot be an exponent: tabulate the power with Function")

    def __matmul__(self, other: Operand) -> Expr:
        return dispatch.call(np.matmul, self, other)

    def __rmatmul__(self, other: Operand) -> Expr:
        return dispatch.call(np.matmul, other, self)

    def __abs__(self) -> Expr:
        return dispatch.call(np.absolute, self)

    # Conditions

    def __eq__(self, other: Operand) -> Condition:  # type: ignore[override]
        condition = _compare(self, "==", other)
        if condition is NotImplemented and isinstance(other, Iterable):
            return Incomparable(self, other, "==")  # type: ignore[return-value]  # logic would take False
        return condition

    def __ne__(self, other: Operand) -> Condition:  # type: ignore[override]
        condition = _compare(self, "!=", other)
        return Incomparable(self, other) if condition is NotImplemented else condition  # type: ignore[return-value]

    def __le__(self, other: Operand) -> Condition:
        return _compare(self, "<=", other)

    def __lt__(self, other: Operand) -> Condition:
        return _compare(self, "<", other)

    def __ge__(self, other: Operand) -> Condition:
        return _compare(self, ">=", other)

    def __gt__(self, other: Operand) -> Condition:
        return _compare(self, ">", other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.multiply and inputs[-1] is self and method == "__call__" and not options:
            return self.__rmul__(inputs[0]) if type(inputs[0]) in _NUMBERS else self._by(inputs[0])
        return dispatch.call_ufunc(ufunc, method, *inputs, **options)


class Leaf(Expr):
    """Variables or placeholders."""

    __slots__ = ()
    _is_leaf = True

    def __add__(self, other: Operand) -> Expr:
        if isinstance(other, Leaf) and not self.shape and not other.shape:
            return _sum([1.0, self, None, 1.0, other, None], (), False)
        return Expr.__add__(self, other)

    def __rsub__(self, other: Operand) -> Expr:
        if _is_number(other) and other:
            return _sum([float(other), None, None, -1.0, self, None], self.shape, False)
        return Expr.__rsub__(self, other)

    def __mul__(self, other: Operand) -> Expr:
        if isinstance(other, Leaf) and not self.shape and not other.shape:
            return _monomial(1.0, self, other, ())
        return self.__rmul__(other) if type(other) in _NUMBERS else Expr.__mul__(self, other)

    def __rmul__(self, other: Operand) -> Expr:
        if type(other) is not float or not isfinite(other):
            if not _is_number(other):
                return Expr.__rmul__(self, other)
            other = float(other)
        new = Product()
        new.coef = other
        new._first = self
        new._rest = None
        new.shape = self.shape
        return new


class Constant(Expr):
    __slots__ = ("numbers",)
    _is_copyable = True

    def __init__(self, numbers: Array, shape: Shape | None = None) -> None:
        self.numbers, self.shape = numbers, shape or numbers.shape

    def _fitted(self, places: Array, shape: Shape, written: str = "{}") -> Expr:
        if written != "{}" or not shape:
            return super()._fitted(places, shape, written)
        return Constant(self.numbers.flat[places], shape)

    def _compute(self, values: list[Array]) -> Any:
        return self.numbers

    def _symbolic(self, values: list[Array]) -> Any:
        return text.exact(self.numbers)

    def _text(self, depth: int) -> str:
        return text.array(self.numbers)

    def _latex(self, depth: int) -> str:
        return latex.array(self.numbers)

    def _content(self) -> tuple[Any, ...]:
        return (self.numbers,)


class Product(Expr):
    """``coef`` times the factors, elementwise. With no factors it is a number."""

    __slots__ = ("_first", "_rest", "coef")
    _is_copyable = True

    coef: float
    _first: Expr | None
    _rest: Rest

    @staticmethod
    def of(coef: float, factors: Factors, shape: Shape) -> Product:
        return _monomial(coef, *monomials.split(factors), shape)

    @property
    def factors(self) -> Factors:
        return monomials.joined(self._first, self._rest)

    @property
    def monomials(self) -> Monomials:
        return [self.coef, self._first, self._rest]

    def _scaled(self, coef: float) -> Expr:
        return _monomial(self.coef * coef, self._first, self._rest, self.shape)

    def __mul__(self, other: Operand) -> Expr:
        if isinstance(other, Leaf) and not other.shape:
            if self._rest is None and self._first is not None:
                new = Product()
                new.coef = self.coef
                new._first = self._first
                new._rest = other
                new.shape = self.shape
                return new
            if isinstance(self._rest, Expr):
                return _monomial(self.coef, self._first, (self._rest, other), self.shape)
            return Product.of(self.coef, (*self.factors, other), self.shape)
        if _is_number(other):
            return _monomial(self.coef * float(other), self._first, self._rest, self.shape)
        return Expr.__mul__(self, other)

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
    """The monomials up to ``_end`` in a list, which later sums share and only append to.

    Threads may append at once. The one whose monomials land straight after this sum's keeps the list,
    and the others start again on a copy. A lock would double the time of ``H += …``.
    """

    __slots__ = ("_end", "_only_consts", "_shared")
    _is_copyable = True

    _shared: Monomials
    _end: int

    @staticmethod
    def of(coefs: list[float], terms: list[Factors], shape: Shape = (), only_consts: bool = False) -> Sum:
        """Each factor stays a node of its own."""
        return _sum(monomials.packed(coefs, terms), shape, only_consts)

    @property
    def length(self) -> int:
        return self._end // 3

    @property
    def monomials(self) -> Monomials:
        return self._shared[: self._end]

    @property
    def coefs(self) -> list[float]:
        return self._shared[: self._end : 3]

    @property
    def terms(self) -> list[Factors]:
        return monomials.terms_of(self.monomials)

    def __add__(self, other: Operand) -> Expr:
        added: tuple[float, Expr | None, Rest]
        if type(other) is Product and other._first is not None and not other.shape:
            added, only_consts = (other.coef, other._first, other._rest), False
        elif isinstance(other, Leaf) and not other.shape:
            added, only_consts = (1.0, other, None), False
        elif isinstance(other, Expr) and other._is_const:
            added, only_consts = (1.0, other, None), self._only_consts
        elif _is_number(other) and other:
            added, only_consts = (float(other), None, None), False
        else:
            return Expr.__add__(self, other)
        shared, end = self._shared, self._end
        if len(shared) == end:
            shared += added
            end += 3
            if len(shared) == end:
                new = Sum()
                new._shared = shared
                new._end = end
                new.shape = self.shape
                new._only_consts = only_consts
                return new
        return Expr.__add__(self, other)

    __iadd__ = __add__  # which Python finds sooner

    def __sub__(self, other: Operand) -> Expr:
        if type(other) is Product and not self.shape and not other.shape and len(self._shared) == self._end:
            return self._extended(other, -1.0)
        return self + -float(other) if _is_number(other) else Expr.__sub__(self, other)

    def _plus(self, other: Expr, sign: float) -> Expr:
        return self._extended(other, sign) if len(self._shared) == self._end else super()._plus(other, sign)

    def _extended(self, other: Expr, sign: float) -> Sum | Restated:
        """This sum, which was just now the last user of its list, with more terms."""
        shape = self.shape
        if other.shape and other.shape is not shape:
            shape = broadcast(shape, other.shape)
        added: Sequence[Any]
        if type(other) is Product:
            if other._first is not None or other.coef:
                added, only_consts = (sign * other.coef, other._first, other._rest), False
            else:
                added, only_consts = (), self._only_consts
        elif type(other) is Restated:
            meant = Sum.of([1.0, sign], [(self,), (other.meant,)], shape)
            return Restated(self._extended(other.shown, sign), meant, other)
        else:
            only_consts = self._only_consts and other._only_consts
            if sign < 0 and other._only_consts:
                other._scaled(sign)  # raises, and names the constraint
            if other._choices:
                other._require_number()
            if type(other) is Sum and other._end <= 3 * _SHORT:
                added = monomials.scaled(other.monomials, sign)
            else:
                added = sign, other, None
        shared, end = self._shared, self._end + len(added)
        shared += added
        if len(shared) != end:
            shared = [*self.monomials, *added]
        new = Sum()
        new._shared, new._end = shared, end
        new.shape, new._only_consts = shape, only_consts
        return new

    def _scaled(self, coef: float) -> Expr:
        if self._only_consts:
            return self._reweighted(lambda const: const._scaled(coef))
        if self._end <= 3 * _SHORT and not self.shape:
            own = self.monomials
            scaled = _sum(monomials.scaled(own, coef), (), False)
            if abs(coef) != 1 and any(map(_is_far, monomials.factors_in(own))):
                return Restated(scaled, _monomial(coef, self, None, ()), cancels=True)
            return scaled
        return super()._scaled(coef)

    def _times(self, other: Expr) -> Expr:
        if self._only_consts and not other.shape and not other._only_consts:
            return self._reweighted(lambda const: const._times(other))
        return super()._times(other)

    def _reweighted(self, change: Callable[[Expr], Expr]) -> Expr:
        changed: Monomials = []
        pending: list[Expr] = [self]
        while pending:
            part = pending.pop()
            if isinstance(part, Sum):
                pending += reversed(part.monomials[1::3])
            else:
                changed += 1.0, change(part), None
        return _sum(changed, self.shape, True)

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

    def _start(self) -> tuple[list[float], list[Factors]]:
        """As much as is ever printed."""
        start = self._shared[: min(self._end, 3 * text.MAX_TERMS)]
        return start[::3], monomials.terms_of(start)

    def _text(self, depth: int) -> str:
        return text.polynomial(*self._start(), self.length, depth)

    def _latex(self, depth: int) -> str:
        return latex.polynomial(*self._start(), self.length, depth)

    def _content(self) -> tuple[Any, ...]:
        return self.coefs, list(map(len, self.terms))


class Restated(Expr):
    """``shown`` is what the text and the default label say. ``meant`` is the same to more digits.

    Where multiplying out ``cancels`` digits, ``meant`` stays factored, and is always the one computed.
    Otherwise they differ by float32 data, read as decimals, and only conditions take ``meant``.
    """

    __slots__ = ("cancels", "meant", "shown")

    def __init__(self, shown: Expr, meant: Expr, *sources: Expr, cancels: bool = False) -> None:
        self.shown, self.meant, self.shape = as_shown(shown), as_meant(meant), shown.shape
        self.cancels: bool = cancels or any(
            type(each) is Restated and each.cancels for each in (shown, *sources)
        )

    def _plus(self, other: Expr, sign: float) -> Restated:
        shown, meant = self.shown._plus(as_shown(other), sign), self.meant._plus(as_meant(other), sign)
        return Restated(shown, meant, self, other)

    _extended = _plus

    def _relabelled(self, shape: Shape) -> Expr:
        if shape is self.shape or not shape or type(shape) is type(self.shape) is tuple:
            return self
        return Restated(self.shown._relabelled(shape), self.meant._relabelled(shape), self)

    def _fitted(self, places: Array, shape: Shape, written: str = "{}") -> Expr:
        if type(self.shown) is not Constant:
            return super()._fitted(places, shape, written)
        return Restated(
            self.shown._fitted(places, shape, written), self.meant._fitted(places, shape, written), self
        )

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


def _monomial(coef: float, first: Expr | None, rest: Rest, shape: Shape) -> Product:
    new = Product()
    new.coef, new._first = coef, first
    new._rest, new.shape = rest, shape
    return new


def _sum(own: Monomials, shape: Shape, only_consts: bool) -> Sum:
    new = Sum()
    new._shared, new._end = own, len(own)
    new.shape, new._only_consts = shape, only_consts
    return new


def difference(left: Expr, right: Expr, sign: float) -> Expr:
    """``sign * (left - right)``, of operands that have met."""
    if sign > 0 and type(as_shown(left)) is Sum and not left._only_consts:
        return left._plus(right, -1.0)
    return _sum([], (), False)._extended(left, sign)._extended(right, -sign)


def as_shown(expr: Expr) -> Expr:
    return expr.shown if type(expr) is Restated else expr


def as_meant(expr: Expr) -> Expr:
    return expr.meant if type(expr) is Restated else expr


def _add(left: Expr, right: Expr, sign: float) -> Expr:
    if type(left.shape) is not tuple or type(right.shape) is not tuple:
        left, right = met(left, right)
    return left._plus(right, sign)


def _product(left: Expr, right: Expr) -> Expr:
    if type(left.shape) is not tuple or type(right.shape) is not tuple:
        left, right = met(left, right)
    return left._times(right)


def _monomials(expr: Expr) -> Monomials:
    if type(expr) is Product or (type(expr) is Sum and expr._end <= 3 * _SHORT and not expr.shape):
        return expr.monomials
    if expr._choices:
        expr._require_number()
    return [1.0, expr, None]


def _multiply(left: Expr, right: Expr) -> Expr:
    if type(left) is Restated or type(right) is Restated:
        shown, meant = _multiply(as_shown(left), as_shown(right)), _multiply(as_meant(left), as_meant(right))
        return Restated(shown, meant, left, right)
    if left is right and not _is_of_leaves(left):
        return dispatch.NUMPY[np.square](left)  # type: ignore[no-any-return]
    shape = left.shape if left.shape is right.shape else broadcast(left.shape, right.shape)
    if left._is_leaf and right._is_leaf:
        return _monomial(1.0, left, right, shape)
    mine, theirs = _monomials(left), _monomials(right)
    count = len(mine) * len(theirs) // 9
    if count > _SHORT:
        return _monomial(1.0, left, right, shape)
    product = monomials.multiplied(mine, theirs)
    if count == 1:
        return _monomial(product[0], product[1], product[2], shape)
    expanded = _sum(product, shape, False)
    if _may_cancel(mine + theirs) or _is_chain(left, right) or _is_chain(right, left):
        return Restated(expanded, _monomial(1.0, left, right, shape), cancels=True)
    return expanded


def _is_of_leaves(expr: Expr) -> bool:
    return all(each._is_leaf for each in expr.factors) if type(expr) is Product else expr._is_leaf


def _is_chain(product: Expr, factor: Expr) -> bool:
    """Whether they are a long product such as Π(1 − x) and its next factor, which extraction needs apart."""
    return type(product) is Product and _is_pair(factor) and any(map(_is_pair, product.factors))


def _is_pair(expr: Expr) -> bool:
    return type(expr) is Sum and expr.length == 2 and not expr.shape


def _may_cancel(terms: Monomials) -> bool:
    """Whether they may be much larger than their sum. A large constant hints at it for atoms and arrays."""
    for factor in monomials.factors_in(terms):
        if (factor._is_far or factor._is_long) if factor._is_leaf else _has_offset(terms):
            return True
    return False


def _has_offset(terms: Monomials) -> bool:
    return any(first is None and abs(coef) >= _LARGE_OFFSET for coef, first, _ in monomials.triples(terms))


def _compare(left: Expr, relation: str, other: Operand) -> Condition:
    if _is_number(other) and not left._choices:
        return Condition(left, relation, _monomial(float(other), None, None, ()))
    if isinstance(other, Condition) and relation in ("==", "!="):
        return dispatch.NUMPY[Condition.__eq__](left, relation, other)  # type: ignore[no-any-return]
    right = other if isinstance(other, Expr) else _operand(other, may_be_any=relation in ("==", "!="))
    if left._choices or (right is not None and right._choices):
        left._require_number()
        as_expr(other)._require_number()
    return NotImplemented if right is None else Condition(left, relation, right)


def _is_number(value: Any) -> TypeGuard[float]:
    """Whether it is finite, and means just what it is as a float, as a float32 may not."""
    try:
        return (type(value) in _NUMBERS or isinstance(value, (float, int))) and isfinite(value)
    except OverflowError:  # an int beyond float64, which numbers_of refuses
        return False


def number_in(expr: Expr) -> float | None:
    return expr.coef if type(expr) is Product and expr._first is None and not expr.shape else None


def _operand(value: Any, may_be_any: bool = False) -> Expr | None:
    """An expression, or None for a type that arithmetic does not know."""
    if _is_number(value):
        return _monomial(float(value), None, None, ())
    if isinstance(value, Expr):
        return value
    if is_plain(value) and value.ndim:
        return Constant(numbers_of(value, "an array in the expression"))
    if isinstance(value, Condition):
        value._refuse()
    if isinstance(value, str | bytes) or not (
        isinstance(value, numbers.Number | Sequence) or hasattr(value, "shape")
    ):
        if not may_be_any:
            refuse_operand(value)
        return None
    if found := symbolic_items(value):
        refuse_masked(value, "an array in the expression")
        if isinstance(stacked := dispatch.call(np.stack, found[0]), Condition):
            stacked._refuse()
        if type(stacked.shape) is tuple and not is_pandas(value):
            return stacked.reshape(found[1] + stacked.shape[1:])
        return _unstacked(stacked, shape_of(value) if is_pandas(value) else found[1])
    is_array = isinstance(value, Sequence) or np.ndim(value)
    values = numbers_of(value, "an array in the expression" if is_array else "a number in the expression")
    read = as_decimals(value, values)
    shape = shape_of(value) if is_pandas(value) else None
    return (
        _number(values, shape) if read is values else Restated(_number(values, shape), _number(read, shape))
    )


def _unstacked(stacked: Expr, outer: Shape) -> Expr:
    """With the first axis in the shape of the container that held the items."""
    axes = labels_in(outer) + labels_in(stacked.shape)[1:]
    shape = labelled(outer + stacked.shape[1:], axes, is_declared(stacked.shape))
    return stacked._moved(lambda at: at.reshape(shape), f"{{}}.reshape({tuple(shape)})", shape)


def _number(values: Array, shape: Shape | None) -> Expr:
    return Constant(values, shape) if values.ndim else _monomial(float(values), None, None, ())


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    # qdsl.compat.pyqubo wraps expressions, to give == another meaning.
    expr: Expr | None = value._unwrapped() if hasattr(type(value), "_unwrapped") else _operand(value)
    if expr is None:
        raise QdslError(f"expected an expression, a number or an array, not {value!r:.80}")
    return expr
