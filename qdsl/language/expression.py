"""Expressions and their arithmetic.

An expression records what was written and computes nothing. Sums and products are flat, so that a
loop of ``H += w * x[i] * x[j]`` leaves one node behind and not one per operation. The nodes here are
those that the operators build, and each refers to the others.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, SupportsFloat

import numpy as np

from qdsl.errors import DEFAULT_MAX_TERMS, QdslError
from qdsl.ir.arrays import Array, Shape
from qdsl.ir.axes import is_declared, labelled, labels_in
from qdsl.ir.matrices import is_matrix
from qdsl.language import dispatch, graph, latex, text
from qdsl.language.alignment import met
from qdsl.language.array_methods import ArrayMethods
from qdsl.language.conditions import Condition, Incomparable, symbolic_items
from qdsl.language.data import as_decimals, broadcast, numbers_of, refuse_masked
from qdsl.language.frames import is_pandas, shape_of
from qdsl.language.refusals import refuse_operand
from qdsl.typing import Data, Operand

if TYPE_CHECKING:
    from qdsl.model import Model

Factors = tuple["Expr", ...]

_SHORT = 16  # a sum this short is copied and distributed over; a longer one is referred to
_LARGE_OFFSET = 1000  # a constant this large hints that the terms beside it cancel it

_blank = object.__new__  # in the three steps of `H += w * x * y`, calling __init__ is a fifth of the time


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
            return Sum(
                [1.0, sign], [(self,), (other,)], self.shape and broadcast(self.shape, other.shape), False
            )
        return Sum([], [], (), True)._extended(self, 1.0)._extended(other, sign)

    def _scaled(self, coef: float) -> Expr:
        if self._choices:
            self._require_number()
        return Product(coef, (self,), self.shape)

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
        if type(other) is float and self._is_leaf and math.isfinite(other):
            new = _blank(Product)
            new.coef, new.factors, new.shape = other, (self,), self.shape
            return new
        if isinstance(other, (float, int)) and math.isfinite(other):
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
        return _compare(self, "==", other)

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
            return self.__rmul__(inputs[0]) if isinstance(inputs[0], float) else self._by(inputs[0])
        return dispatch.call_ufunc(ufunc, method, *inputs, **options)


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

    __slots__ = ("coef", "factors")
    _is_copyable = True

    def __init__(self, coef: float, factors: Factors, shape: Shape) -> None:
        self.coef, self.factors, self.shape = coef, factors, shape

    def _scaled(self, coef: float) -> Expr:
        return Product(self.coef * coef, self.factors, self.shape)

    def __mul__(self, other: Operand) -> Expr:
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
    _is_copyable = True

    def __init__(self, coefs: list[float], terms: list[Factors], shape: Shape, only_consts: bool) -> None:
        self._coefs, self._terms, self.length = coefs, terms, len(coefs)
        self.shape, self._only_consts = shape, only_consts

    @staticmethod
    def of(coefs: list[float], terms: list[Factors]) -> Sum:
        """A scalar in which each factor stays a node of its own."""
        return Sum(coefs, terms, (), False)

    @property
    def coefs(self) -> list[float]:
        return self._coefs[: self.length]

    @property
    def terms(self) -> list[Factors]:
        return self._terms[: self.length]

    def __add__(self, other: Operand) -> Expr:
        if type(other) is Product:
            if other.shape or not other.factors:
                return super().__add__(other)
            coef, factors, only_consts = other.coef, other.factors, False
        elif isinstance(other, Expr) and not other.shape and (other._is_leaf or other._is_const):
            coef, factors, only_consts = 1.0, (other,), self._only_consts and other._is_const
        else:
            return super().__add__(other)
        coefs, length = self._coefs, self.length
        if len(coefs) == length:
            coefs.append(coef)
            if len(coefs) == length + 1:
                new = _blank(Sum)
                new._coefs = coefs
                new._terms = terms = self._terms
                terms.append(factors)
                new.length = length + 1
                new.shape = self.shape
                new._only_consts = only_consts
                return new
        return super().__add__(other)

    def _plus(self, other: Expr, sign: float) -> Expr:
        own = self if len(self._coefs) == self.length else Sum([], [], (), True)._extended(self, 1.0)
        return own._extended(other, sign)

    def _extended(self, other: Expr, sign: float) -> Sum | Restated:
        """This sum, which was just now the last user of its lists, with more terms."""
        shape = self.shape if self.shape is other.shape else broadcast(self.shape, other.shape)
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
            if other._choices:
                other._require_number()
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


def _monomials(expr: Expr) -> list[tuple[float, Factors]]:
    if type(expr) is Product:
        return [(expr.coef, expr.factors)]
    if type(expr) is Sum and expr.length <= _SHORT and not expr.shape:
        return list(zip(expr.coefs, expr.terms, strict=True))
    if expr._choices:
        expr._require_number()
    return [(1.0, (expr,))]


def _multiply(left: Expr, right: Expr) -> Expr:
    if type(left) is Restated or type(right) is Restated:
        shown, meant = _multiply(as_shown(left), as_shown(right)), _multiply(as_meant(left), as_meant(right))
        return Restated(shown, meant, left, right)
    if left is right and not all(factor._is_leaf for factor in getattr(left, "factors", (left,))):
        return dispatch.call(np.square, left)
    shape = left.shape if left.shape is right.shape else broadcast(left.shape, right.shape)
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
    if _may_cancel(mine + theirs) or _is_chain(left, right) or _is_chain(right, left):
        return Restated(expanded, Product(1.0, (left, right), shape), cancels=True)
    return expanded


def _is_chain(product: Expr, factor: Expr) -> bool:
    """Whether they are a long product such as Π(1 − x) and its next factor, which extraction needs apart."""
    return type(product) is Product and _is_pair(factor) and any(map(_is_pair, product.factors))


def _is_pair(expr: Expr) -> bool:
    return type(expr) is Sum and expr.length == 2 and not expr.shape


def _may_cancel(monomials: list[tuple[float, Factors]]) -> bool:
    """Whether they may be much larger than their sum. A large constant hints at it for atoms and arrays."""
    has_offset = any(abs(coef) >= _LARGE_OFFSET for coef, factors in monomials if not factors)
    return any(
        (factor._is_far or factor._is_long) if factor._is_leaf else has_offset
        for _, factors in monomials
        for factor in factors
    )


def _compare(left: Expr, relation: str, other: Operand) -> Condition:
    if isinstance(other, Condition) and relation in ("==", "!="):
        return dispatch.NUMPY[Condition.__eq__](left, relation, other)  # type: ignore[no-any-return]
    right = other if isinstance(other, Expr) else _operand(other, may_be_any=relation in ("==", "!="))
    if left._choices or (right is not None and right._choices):
        left._require_number()
        as_expr(other)._require_number()
    return NotImplemented if right is None else Condition(left, relation, right)


def number_in(expr: Expr) -> float | None:
    return expr.coef if type(expr) is Product and not expr.factors and not expr.shape else None


def _operand(value: Any, may_be_any: bool = False) -> Expr | None:
    """An expression, or None for a type that arithmetic does not know."""
    if isinstance(value, (float, int)) and math.isfinite(value):
        return Product(float(value), (), ())
    if isinstance(value, Expr):
        return value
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
    return Constant(values, shape) if values.ndim else Product(float(values), (), ())


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    # qdsl.compat.pyqubo wraps expressions, to give == another meaning.
    expr: Expr | None = value._unwrapped() if hasattr(type(value), "_unwrapped") else _operand(value)
    if expr is None:
        raise QdslError(f"expected an expression, a number or an array, not {value!r:.80}")
    return expr
