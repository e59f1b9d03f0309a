"""Matrix and tensor products."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.axes import LOST, PLAIN, is_declared, labelled, labels_in
from qdsl.ir.matrices import is_sparse
from qdsl.language import text
from qdsl.language.alignment import met
from qdsl.language.data import decimals_of, numbers_of, sparse_of
from qdsl.language.dispatch import NUMPY, implements
from qdsl.language.expression import Expr, Restated, as_expr
from qdsl.language.operations import Einsum, SparseProduct, axes_of, contraction_error
from qdsl.typing import Operand


@implements(np.einsum)
def einsum(subscripts: str, *operands: Operand, optimize: object = None) -> Expr:
    """``numpy.einsum`` on expressions and arrays. Nothing is expanded until the QUBO is written.

    ``optimize`` is accepted, as NumPy's is, and changes nothing.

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


@implements(np.matmul)
def _matmul(left: Any, right: Any) -> Expr:
    if is_sparse(left) or is_sparse(right):
        return _sparse_matmul(left, right)
    a, b = as_expr(left), as_expr(right)
    m, n = a.ndim, b.ndim
    if not m or not n:
        raise contraction_error([a, b])
    if a is b and m == 1:
        return (a * a).sum()
    rows, columns = ["i"] * (m > 1), ["k"] * (n > 1)
    inputs = [[*range(2 - m, 0), *rows, "j"], [*range(2 - n, 0), "j", *columns]]
    a, b = met(a, b, names=inputs)
    if a.shape[-1] != b.shape[-min(2, n)]:
        raise contraction_error([a, b])
    return Einsum([a, b], inputs, [*range(2 - max(m, n), 0), *rows, *columns], "{} @ {}")


def _sparse_matmul(left: Any, right: Any) -> Expr:
    on_left = is_sparse(left)
    matrix, expr = (left, right) if on_left else (right, left)
    if matrix.ndim == 1:
        return as_expr(left) @ as_expr(right)
    if matrix.ndim != 2 or expr.ndim not in (1, 2) or left.shape[-1] != right.shape[0]:
        raise contraction_error([left, right])
    shown = f"[{matrix.shape[0]}x{matrix.shape[1]}{text.CUT}]"
    written, shape = f"{shown} @ {{}}" if on_left else f"{{}} @ {shown}", (*left.shape[:-1], *right.shape[1:])
    if type(expr.shape) is not tuple:
        other = labels_in(expr.shape)[on_left:][: expr.ndim - 1]
        shape = labelled(shape, (PLAIN, *other) if on_left else (*other, PLAIN), is_declared(expr.shape))

    def product(read: Callable[[Any, str], Array]) -> Expr:
        data = sparse_of(matrix, f"the data of the sparse matrix {shown}", read)
        data = scipy.sparse.csr_array(data if on_left else data.T)
        if expr.ndim == 2:
            identity = scipy.sparse.eye_array(expr.shape[on_left])
            data = scipy.sparse.csr_array(
                scipy.sparse.kron(*((data, identity) if on_left else (identity, data)), "csr")
            )
        return SparseProduct(data, expr, shape, written)

    cast = product(numbers_of)
    return Restated(cast, product(decimals_of)) if matrix.dtype == np.float32 else cast


@implements(np.dot)
def _dot(left: Any, right: Any) -> Expr:
    if is_sparse(left) or is_sparse(right):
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
        raise contraction_error([a, b])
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
    repeated = a._moved(lambda at: np.kron(at, np.ones(b.shape, int)), f"repeat({{}}, {b.shape})")
    tiled = b._moved(lambda at: np.kron(np.ones(a.shape, int), at), f"tile({{}}, {a.shape})")
    product = repeated * tiled
    is_labelled = is_declared(a.shape) or is_declared(b.shape)
    return (
        product._relabelled(labelled(product.shape, [LOST] * product.ndim, True)) if is_labelled else product
    )


NUMPY[np.outer] = lambda a, b: as_expr(a).ravel()[:, None] * as_expr(b).ravel()
NUMPY[np.vdot] = lambda a, b: as_expr(a).ravel() @ as_expr(b).ravel()
