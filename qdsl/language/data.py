"""Reading the user's numbers, from whatever holds them, and checking their shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qdsl.errors import QdslError, QdslIndexError, check_size
from qdsl.ir.arrays import Array, Shape, Sparse
from qdsl.ir.axes import LabelledShape, is_declared, key_at, quoted
from qdsl.ir.matrices import is_sparse
from qdsl.ir.reading import widened
from qdsl.language.alignment import merged
from qdsl.language.frames import is_pandas, shape_of

INTEGERS = frozenset([int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])])

_NOT_REAL = (str, bytes, np.datetime64, np.timedelta64)  # NumPy would cast them
_AS_REAL = (
    "A QUBO is real, so write the real and imaginary parts apart: |A @ x - b|**2 is "
    "((A.real @ x - b.real) ** 2 + (A.imag @ x - b.imag) ** 2).sum(), x @ Q @ x with a Hermitian Q is "
    "x @ Q.real @ x, and a complex unknown u + 1j * v is two variables. "
    "If the imaginary parts are 0, pass .real. That of a pandas table is .map(np.real)"
)


def is_plain(data: Any) -> bool:
    """Whether it is a bare array whose numbers mean just what they are as float64."""
    return type(data) is np.ndarray and (data.dtype.kind in "biu" or data.dtype.char == "d")


def numbers_of(data: Any, what: str) -> Array:
    """A private, finite, real copy of the user's numbers."""
    if is_plain(data) and (data.dtype.kind != "f" or np.count_nonzero(np.isfinite(data)) == data.size):
        return np.array(data, dtype=float)
    if is_sparse(data):
        check_size(math.prod(data.shape), f"{what}, as a dense array,")
        return np.asarray(sparse_of(data, what).toarray())
    refuse_masked(data, what)
    is_complex = False
    try:
        given = np.asarray(data)
        kinds = set(map(type, given.flat)) if given.dtype == object else {given.dtype.type}
        is_complex = any(issubclass(kind, complex | np.complexfloating) for kind in kinds)
        if (
            is_complex
            or given.dtype.kind not in "biufO"
            or any(issubclass(kind, _NOT_REAL) for kind in kinds)
        ):
            raise TypeError
        values = np.array(given, dtype=float)
    except OverflowError:
        raise QdslError(f"{what} is too large for float64, which ends at 1.8e308") from None
    except (TypeError, ValueError):
        if is_complex:
            raise complex_error(what) from None
        raise QdslError(f"{what} must be real numbers, not {data!r:.80}") from None
    if not np.isfinite(values).all():
        where = tuple(np.argwhere(~np.isfinite(values))[0].tolist())
        place = f"(shape {values.shape}) holds {values[where]} at {list(where)}" if where else f"is {values}"
        if is_pandas(data):
            flat = int(np.ravel_multi_index(where, values.shape))
            place += f", labelled {quoted(key_at(flat, shape_of(data)))}"
        raise QdslError(f"{what} {place}: NaN and infinity have no QUBO")
    return values


def complex_error(what: str) -> QdslError:
    return QdslError(f"{what} must be real numbers, not complex. {_AS_REAL}")


def decimals_of(data: Any, what: str) -> Array:
    """The same, with a float32 that is a short decimal, such as 0.1, read as that decimal."""
    return as_decimals(data, numbers_of(data, what))


def as_decimals(data: Any, values: Array) -> Array:
    """``values`` are ``data`` cast to float64, and come back as the same object if that is what they mean."""
    if is_pandas(data) and data.ndim == 2 and data.shape == values.shape and data.dtypes.nunique() > 1:
        columns = [as_decimals(column, values[:, at]) for at, (_, column) in enumerate(data.items())]
        return values if np.array_equal(read := np.stack(columns, axis=1), values) else read
    items: Any = data[:1] if isinstance(data, list | tuple) else data
    dtype = (items if is_sparse(items) else np.asarray(items)).dtype
    if dtype.kind != "f" or dtype.itemsize >= 8 or not values.size:
        return values
    narrow = values.astype(dtype)
    read = widened(narrow) if np.array_equal(narrow, values) else values
    return values if np.array_equal(read, values) else read


def sparse_of(matrix: Sparse, what: str, read: Callable[[Any, str], Array] = numbers_of) -> Sparse:
    """A copy in floats. A conversion would first add up repeated entries, in a dtype that may overflow."""
    copy = matrix.copy() if matrix.format in ("coo", "csr", "csc", "bsr") else matrix.tocsr()
    copy.data = read(copy.data, what)
    return copy


def refuse_masked(data: Any, what: str) -> None:
    parts = data if isinstance(data, list | tuple) else (data,)
    has_mask = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, parts)))
    if has_mask and any(map(np.ma.is_masked, parts)):
        raise QdslError(f"{what} has masked entries: choose their value with .filled()")


def broadcast(*shapes: Shape) -> Shape:
    """The shape of a result, from those of operands that have met."""
    if len(shapes) == 2:
        first, second = shapes
        if not first or not second or (type(second) is tuple and first == second):
            return first or second
    try:
        lengths = np.broadcast_shapes(*shapes)
    except ValueError:
        raise QdslError(f"shapes {' and '.join(map(str, shapes))} do not broadcast together") from None
    return merged(shapes, lengths) if LabelledShape in map(type, shapes) else lengths


def shape_error(expr: Any, error: Exception) -> Exception:
    """NumPy's complaint about an index or a shape, with the expression named."""
    if is_declared(expr.shape) and str(error).startswith(("only integers", "arrays used as indices")):
        return QdslIndexError(f"[...] picks from {expr} by position: to pick by label, write .loc[...]")
    kind = QdslIndexError if type(error) is IndexError else QdslError
    return kind(f"{expr} has shape {expr.shape}: {error}")
