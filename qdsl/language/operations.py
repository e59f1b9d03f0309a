"""The array operations. All of them reduce to four nodes: take, join, einsum and a sparse product."""

from __future__ import annotations

import math
import operator
import string
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import sparse

from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array, Shape, Sparse
from qdsl.language import latex, text
from qdsl.language.data import meant, numbers_of, refuse_masked, sparse_of
from qdsl.language.dispatch import NUMPY
from qdsl.language.expression import Axis, Condition, Expr, Restated, as_expr, broadcast, misfit


class Operation(Expr):
    """``written`` has ``{}`` where each operand goes."""

    __slots__ = ("operands", "written")

    operands: tuple[Expr, ...]
    written: str

    def _operands(self) -> Sequence[Expr]:
        return self.operands

    def _text(self, depth: int) -> str:
        pieces = self.written.split("{}")
        written = pieces[0]
        for operand, piece in zip(self.operands, pieces[1:], strict=False):
            enclosed = written[-1:] in ("(", "[") or written.endswith(", ")
            written += (text.part if enclosed else text.tight)(operand, depth) + piece
        return written

    def _latex(self, depth: int) -> str:
        return latex.operation(self.written, self.operands, depth)


class Take(Operation):
    __slots__ = ("index",)

    def __init__(self, operand: Expr, index: Array, written: str) -> None:
        self.operands, self.index, self.written, self.shape = (operand,), index, written, index.shape

    def _compute(self, values: list[Array]) -> Any:
        return np.broadcast_to(values[0], self.operands[0].shape).ravel()[self.index]

    def _content(self) -> tuple[Any, ...]:
        return "take", self.index


class Join(Operation):
    """The operands flattened, one after another."""

    __slots__ = ()

    def __init__(self, operands: Sequence[Expr]) -> None:
        self.operands, self.shape = tuple(operands), (sum(operand.size for operand in operands),)
        shown = ["{}"] * len(operands) if len(operands) <= 4 else ["{}", "{}", text.CUT]
        self.written = f"[{', '.join(shown)}]"

    def _compute(self, values: list[Array]) -> Any:
        return np.concatenate([value.ravel() for value in values])

    def _content(self) -> tuple[Any, ...]:
        return ("join",)


class Einsum(Operation):
    """Axis names are numbers. The last ``ndim`` of the ``space`` are kept, and the others summed."""

    __slots__ = ("inputs", "space")

    def __init__(
        self, operands: Sequence[Expr], inputs: Sequence[Sequence[Any]], output: Sequence[Any], written: str
    ) -> None:
        lengths: dict[Any, int] = {}
        for operand, names in zip(operands, inputs, strict=True):
            for name, length in zip(names, operand.shape, strict=True):
                if lengths.setdefault(name, length) == 1:
                    lengths[name] = length
                elif length not in (1, lengths[name]):
                    raise _mismatch(operands)
        order = [name for name in lengths if name not in output] + list(output)
        self.operands, self.written = tuple(operands), written
        self.inputs = tuple(tuple(order.index(name) for name in names) for names in inputs)
        self.space = tuple(lengths[name] for name in order)
        self.shape = tuple(lengths[name] for name in output)

    def _contract(self, values: list[Array], optimize: bool) -> Any:
        interleaved = [item for pair in zip(values, map(list, self.inputs), strict=True) for item in pair]
        kept = list(range(len(self.space) - self.ndim, len(self.space)))
        return np.einsum(*interleaved, kept, optimize=optimize)

    def _compute(self, values: list[Array]) -> Any:
        return self._contract(values, len(values) > 1)

    def _symbolic(self, values: list[Array]) -> Any:
        check_size(100 * math.prod(self.space), "to_sympy")
        return self._contract(values, False)

    def _content(self) -> tuple[Any, ...]:
        return self.inputs, self.space


class SparseProduct(Operation):
    """A sparse matrix times the flattened operand."""

    __slots__ = ("matrix",)

    def __init__(self, matrix: Sparse, operand: Expr, shape: Shape, written: str) -> None:
        self.matrix, self.operands, self.shape, self.written = matrix, (operand,), shape, written

    def _compute(self, values: list[Array]) -> Any:
        return (self.matrix @ values[0].ravel()).reshape(self.shape)

    def _symbolic(self, values: list[Array]) -> Any:
        check_size(100 * math.prod(self.matrix.shape), "to_sympy")
        return (text.exact(self.matrix.toarray()) @ values[0].ravel()).reshape(self.shape)

    def _content(self) -> tuple[Any, ...]:
        return self.matrix.data, self.matrix.indices, self.matrix.indptr


def _mismatch(operands: Sequence[Any]) -> QdslError:
    shapes = " and ".join(str(operand.shape) for operand in operands)
    return QdslError(f"shapes {shapes} do not agree along the axis that is summed")


def implements(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(implementation: Callable[..., Any]) -> Callable[..., Any]:
        NUMPY.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


_positions = np.arange(0)


def positions(shape: Shape) -> Array:
    """Each element's flat position. Small ones share a buffer, so a loop of ``y[i]`` is linear in time."""
    global _positions
    size = math.prod(shape)
    check_size(size, "indexing an expression")
    if size > 1 << 22:
        return np.arange(size).reshape(shape)
    buffer = _positions  # another thread may replace it
    if size > len(buffer):
        buffer = _positions = np.arange(size)
    return buffer[:size].reshape(shape)


@implements(Expr._rearranged)
def _take(operand: Expr, move: Callable[[Array], Any], written: str) -> Expr:
    everywhere = positions(operand.shape)
    try:
        return Take(operand, np.asarray(move(everywhere)), written)
    except (IndexError, ValueError) as error:
        raise misfit(operand, error) from None


def shown_as(expr: Expr, written: str) -> Expr:
    """The same values under another text, for an operation that is built from many nodes."""
    return Take(expr, positions(expr.shape), written.replace("{}", "{ }"))


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Expr:
    """``numpy.einsum`` on expressions and arrays. Nothing is expanded until the QUBO is written.

    >>> from qdsl import Binary
    >>> q = Binary("q", shape=(4, 2))
    >>> einsum("ij,ia,ja->", np.ones((4, 4)), q, q).compile().num_interactions
    12
    """
    if not isinstance(subscripts, str):
        raise QdslError('einsum takes its subscripts first, as text such as "ij,j->i"')
    exprs = [as_expr(operand) for operand in operands]
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    if given.count(",") + 1 != len(exprs):
        raise QdslError(f"einsum {subscripts!r} does not name its {len(exprs)} operands")
    inputs = [
        _axis_names(each, expr.ndim, subscripts) for each, expr in zip(given.split(","), exprs, strict=True)
    ]
    counts = Counter(name for names in inputs for name in names)
    dots = sorted(name for name in counts if isinstance(name, int))
    if arrow:
        output = _axis_names(result, len(result.replace("...", "")) + len(dots), subscripts)
    else:
        output = [*dots, *sorted(name for name in counts if isinstance(name, str) and counts[name] == 1)]
    if len(set(output)) < len(output) or not set(output) <= set(counts):
        raise QdslError(f"the result of einsum {subscripts!r} must name distinct axes of its operands")
    return Einsum(exprs, inputs, output, f"einsum({subscripts!r}{', {}' * len(exprs)})")


def _axis_names(letters: str, ndim: int, subscripts: str) -> list[Any]:
    before, dots, after = letters.partition("...")
    unnamed = ndim - len(before + after)
    if unnamed < 0 or (unnamed and not dots) or not set(before + after) <= set(string.ascii_letters):
        raise QdslError(f"in einsum {subscripts!r}, {letters!r} does not name {ndim} axes")
    return [*before, *range(-unnamed, 0), *after]


NUMPY[np.einsum] = einsum


def axes_of(expr: Expr, axis: Axis) -> tuple[int, ...]:
    try:
        return tuple(range(expr.ndim)) if axis is None else normalize_axis_tuple(axis, expr.ndim)
    except (ValueError, TypeError):
        raise QdslError(f"{expr} has shape {expr.shape}, and no axis {axis}") from None


def _kept(expr: Expr, result: Expr, axes: tuple[int, ...], keepdims: bool) -> Expr:
    return (
        result.reshape(tuple(1 if a in axes else n for a, n in enumerate(expr.shape))) if keepdims else result
    )


@implements(np.sum)
def _sum(expr: Expr, axis: Axis = None, *, keepdims: bool = False) -> Expr:
    axes = axes_of(expr, axis)
    kept = [each for each in range(expr.ndim) if each not in axes]
    written = "sum({})" if axis is None else f"sum({{}}, axis={axis})"
    return _kept(expr, Einsum([expr], [range(expr.ndim)], kept, written), axes, keepdims) if axes else expr


@implements(np.mean)
def _mean(expr: Expr, axis: Axis = None, *, keepdims: bool = False) -> Expr:
    count = math.prod(expr.shape[each] for each in axes_of(expr, axis))
    if not count:
        raise QdslError(f"{expr} has shape {expr.shape}, so there is nothing to average")
    return expr.sum(axis, keepdims=keepdims) / count


@implements(np.average)
def _average(values: Any, axis: Axis = None, weights: Any = None) -> Expr:
    expr = as_expr(values)
    if weights is None:
        return expr.mean(axis)
    weights = numbers_of(weights, "the weights of np.average")
    if weights.shape == expr.shape:
        return as_expr((expr * weights).sum(axis) / weights.sum(axis))
    if not isinstance(axis, int):
        raise QdslError(f"weights of shape {weights.shape} need an axis of {expr}, of shape {expr.shape}")
    return as_expr(_tensordot(expr, weights, (axis, 0)) / weights.sum())


def reduction(
    name: str, combine: Callable[[Expr, str], Expr], empty: float | None = None
) -> Callable[..., Expr]:
    """A NumPy-style reduction, from a function of all the slices along an axis and of the call's text."""

    def reduced(expr: Expr, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        axes = axes_of(expr, axis)
        length = math.prod(expr.shape[each] for each in axes)
        rest = tuple(n for a, n in enumerate(expr.shape) if a not in axes)
        if not length:
            if empty is None:
                raise QdslError(f"{expr} has shape {expr.shape}, so there is nothing to reduce")
            return _kept(expr, as_expr(np.full(rest, empty)), axes, keepdims)
        slices = expr._rearranged(
            lambda p: np.moveaxis(p, axes, range(len(axes))).reshape(length, *rest), "{}"
        )
        written = f"{name}({expr}{'' if axis is None else f', axis={axis}'})"
        return _kept(expr, combine(slices, written), axes, keepdims)

    return reduced


NUMPY[np.prod] = reduction("prod", lambda slices, _: reduce(operator.mul, slices), empty=1.0)


@implements(np.matmul)
def _matmul(left: Any, right: Any) -> Expr:
    if sparse.issparse(left) or sparse.issparse(right):
        return _sparse_matmul(left, right)
    a, b = as_expr(left), as_expr(right)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise _mismatch([a, b])
    if a is b and a.ndim == 1:
        return (a * a).sum()
    rows, columns = ["i"] * (a.ndim > 1), ["k"] * (b.ndim > 1)
    inputs = [[*range(2 - a.ndim, 0), *rows, "j"], [*range(2 - b.ndim, 0), "j", *columns]]
    return Einsum([a, b], inputs, [*range(2 - max(a.ndim, b.ndim), 0), *rows, *columns], "{} @ {}")


def _sparse_matmul(left: Any, right: Any) -> Expr:
    on_left = sparse.issparse(left)
    matrix, expr = (left, right) if on_left else (right, left)
    if matrix.ndim == 1:
        return as_expr(left) @ as_expr(right)
    if matrix.ndim != 2 or expr.ndim not in (1, 2) or left.shape[-1] != right.shape[0]:
        raise _mismatch([left, right])
    shown = f"[{matrix.shape[0]}x{matrix.shape[1]}{text.CUT}]"
    written, shape = f"{shown} @ {{}}" if on_left else f"{{}} @ {shown}", (*left.shape[:-1], *right.shape[1:])

    def product(read: Callable[[Any, str], Array]) -> Expr:
        data = sparse_of(matrix, f"the data of the sparse matrix {shown}", read)
        data = sparse.csr_array(data if on_left else data.T)
        if expr.ndim == 2:
            identity = sparse.eye_array(expr.shape[on_left])
            data = sparse.csr_array(sparse.kron(*((data, identity) if on_left else (identity, data)), "csr"))
        return SparseProduct(data, expr, shape, written)

    cast = product(numbers_of)
    return Restated(cast, product(meant)) if matrix.dtype == np.float32 else cast


@implements(np.dot)
def _dot(left: Any, right: Any) -> Expr:
    if sparse.issparse(left) or sparse.issparse(right):
        return _sparse_matmul(left, right)
    a, b = as_expr(left), as_expr(right)
    if not a.ndim or not b.ndim:
        return a * b
    if b.ndim <= 2 or a.shape[-1] != b.shape[-2]:
        return a @ b
    first, second = list(range(a.ndim - 1)), list(range(a.ndim, a.ndim + b.ndim - 1))
    return Einsum([a, b], [[*first, "j"], [*second[:-1], "j", second[-1]]], first + second, "dot({}, {})")


@implements(np.tensordot)
def _tensordot(left: Any, right: Any, axes: Any = 2) -> Expr:
    a, b = as_expr(left), as_expr(right)
    given: Any = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    mine, theirs = axes_of(a, given[0]), axes_of(b, given[1])
    if [a.shape[each] for each in mine] != [b.shape[each] for each in theirs]:
        raise _mismatch([a, b])
    second = [mine[theirs.index(each)] if each in theirs else a.ndim + each for each in range(b.ndim)]
    output = [name for name in (*range(a.ndim), *second) if name not in mine]
    return Einsum([a, b], [range(a.ndim), second], output, f"tensordot({{}}, {{}}, {axes})")


@implements(np.inner)
def _inner(left: Any, right: Any) -> Expr:
    a, b = as_expr(left), as_expr(right)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@implements(np.kron)
def _kron(left: Any, right: Any) -> Expr:
    a, b = as_expr(left), as_expr(right)
    first = a._rearranged(
        lambda index: np.kron(index, np.ones(b.shape, dtype=int)), f"repeat({{}}, {b.shape})"
    )
    return first * b._rearranged(
        lambda index: np.kron(np.ones(a.shape, dtype=int), index), f"tile({{}}, {a.shape})"
    )


def joined(items: Sequence[Any], arrange: Callable[[list[Array]], Any], name: str) -> Expr:
    """The items in one array, laid out as ``arrange`` lays out arrays of their shapes."""
    exprs = [as_expr(item) for item in items]
    starts = np.cumsum([0] + [expr.size for expr in exprs]).tolist()
    blocks = [positions(expr.shape) + start for expr, start in zip(exprs, starts, strict=False)]
    try:
        return Take(Join(exprs), np.asarray(arrange(blocks)), f"{name}({{}})")
    except ValueError as error:
        shapes = list(dict.fromkeys(expr.shape for expr in exprs))[:6]
        raise QdslError(f"cannot {name} shapes {shapes}: {error}") from None


def _joining(function: Callable[..., Any]) -> Callable[..., Expr]:
    def join(items: Any, *args: Any, **options: Any) -> Expr:
        return joined(
            list(items), lambda blocks: function(blocks, *args, **options), _called(function, args, options)
        )

    return join


def _moving(function: Callable[..., Any]) -> Callable[..., Expr]:
    def move(expr: Expr, *args: Any, **options: Any) -> Expr:
        given = [*args, *options.values()]
        if not isinstance(expr, Expr) or any(isinstance(each, Expr) for each in given):
            raise QdslError(
                f"np.{function.__name__} needs known positions: to pick by a variable, multiply by a "
                "one-hot array and sum"
            )
        if any(isinstance(each, str) and each.upper() in ("A", "K") for each in given):
            raise QdslError('an expression has no layout in memory: the order is "C" or "F"')
        shown = [*map(text.key, args), *(f"{name}={text.key(value)}" for name, value in options.items())]
        written = f"{function.__name__}({', '.join(['{}', *shown])})"
        return expr._rearranged(lambda index: function(index, *args, **options), written)

    return move


def _padding(function: Callable[..., Any]) -> Callable[..., Expr]:
    """For a function that fills with zeros: position 0 of the joined array is a zero."""

    def pad(expr: Expr, k: int = 0) -> Expr:
        return joined([0, expr], lambda blocks: function(blocks[1], k), _called(function, [k] * bool(k), {}))

    return pad


def _called(function: Callable[..., Any], args: Any, options: Any) -> str:
    return function.__name__ + text.CUT * bool(args or options)


@implements(np.where)
def _where(mask: Any, if_true: Any, if_false: Any) -> Expr:
    if isinstance(mask, Expr | Condition):
        raise QdslError(f"np.where needs a known mask, not {mask}: for a binary b, write b*x + (1 - b)*y")
    refuse_masked(mask, "the mask of np.where")
    broadcast(np.shape(mask), as_expr(if_true).shape, as_expr(if_false).shape)
    return joined([if_true, if_false], lambda blocks: np.where(mask, *blocks), f"where{text.CUT}")


@implements(np.diff)
def _diff(expr: Expr, n: int = 1, axis: int = -1) -> Expr:
    if n < 0:
        raise QdslError(f"the order of np.diff must be at least 0, not {n}")
    before = (slice(None),) * axes_of(expr, axis)[0]
    for _ in range(n):
        expr = expr[(*before, slice(1, None))] - expr[(*before, slice(None, -1))]
    return expr


@implements(np.cumsum)
def _cumsum(expr: Expr, axis: int | None = None) -> Expr:
    expr, (along,) = (expr.ravel(), (0,)) if axis is None else (expr, axes_of(expr, axis))
    check_size(expr.shape[along] ** 2, "cumsum")
    output = ["k" if each == along else each for each in range(expr.ndim)]
    earlier = as_expr(np.tri(expr.shape[along]))
    return Einsum([expr, earlier], [range(expr.ndim), ["k", along]], output, f"cumsum({{}}, axis={along})")


def _operator(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: function(as_expr(left), right)


NUMPY.update(
    {
        each: _joining(each)
        for each in (np.stack, np.concatenate, np.hstack, np.vstack, np.dstack, np.column_stack)
    }
)
_MOVES = (np.roll, np.transpose, np.reshape, np.ravel, np.flip, np.swapaxes, np.moveaxis, np.squeeze)
_PICKS = (np.expand_dims, np.broadcast_to, np.diagonal, np.take, np.repeat, np.tile, np.delete)
_TURNS = (np.fliplr, np.flipud, np.rot90, np.rollaxis, np.matrix_transpose, np.take_along_axis)
NUMPY.update({each: _padding(each) for each in (np.triu, np.tril, np.diag, np.diagflat)})
NUMPY.update({each: _moving(each) for each in _MOVES + _PICKS + _TURNS})
NUMPY.update(
    {
        np.add: _operator(operator.add),
        np.subtract: _operator(operator.sub),
        np.multiply: lambda a, b: as_expr(a) * b if isinstance(b, Expr) else as_expr(a)._by(b),
        np.divide: _operator(operator.truediv),
        np.power: _operator(operator.pow),
        np.equal: _operator(operator.eq),
        np.not_equal: _operator(operator.ne),
        np.less: _operator(operator.lt),
        np.less_equal: _operator(operator.le),
        np.greater: _operator(operator.gt),
        np.greater_equal: _operator(operator.ge),
        np.negative: operator.neg,
        np.positive: operator.pos,
        np.shape: lambda expr: expr.shape,
        np.ndim: lambda expr: expr.ndim,
        np.size: lambda expr, axis=None: math.prod(expr.shape[each] for each in axes_of(expr, axis)),
        np.iscomplexobj: lambda expr: False,
        np.outer: lambda a, b: as_expr(a).ravel()[:, None] * as_expr(b).ravel(),
        np.vdot: lambda a, b: as_expr(a).ravel() @ as_expr(b).ravel(),
        np.append: lambda a, b, axis=None: NUMPY[np.concatenate]([a, b], axis=axis),
        np.trace: lambda expr, *args, **options: np.diagonal(expr, *args, **options).sum(axis=-1),
    }
)
