"""LP and MPS files as expressions."""

from __future__ import annotations

import numbers
import os
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError
from qdsl.formats.atomic import PathLike
from qdsl.formats.lp_files import read_model
from qdsl.ir.arrays import Array, Sparse, first_true, min_by, sum_by
from qdsl.ir.rows import ROUNDING
from qdsl.language.coefficients import quadratic_form, vector
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr, as_expr
from qdsl.language.variables import Binary, Integer, Real

Steps: TypeAlias = int | Mapping[str, int] | None
Bounds: TypeAlias = Mapping[str, tuple[float | None, float | None]] | None


def read_lp(path: PathLike, *, steps: Steps = None, bounds: Bounds = None) -> Expr:
    """The model in an LP file, which may be gzipped, with the file's names. A maximisation is negated.

    ``steps`` is the grid of the continuous columns, as in ``Real``: one number, or one for each name.
    ``bounds`` is name → (lower, upper), for the columns that neither the file nor its rows bound.

    >>> import pathlib, tempfile
    >>> text = "Maximize\\n 5 p + 4 q\\nSubject To\\n cap: 2 p + 3 q <= 9\\nGeneral\\n p q\\nEnd\\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "plan.lp")).write_text(text)
    ...     best = read_lp(path).compile().solve("highs").best
    >>> int(best["p"]), int(best["q"]), best.objective
    (4, 0, -20.0)
    """
    return _expression(read_model(path, "lp"), os.fspath(path), steps, bounds)


def read_mps(path: PathLike, *, steps: Steps = None, bounds: Bounds = None) -> Expr:
    """The model in an MPS file, as ``read_lp`` gives it. An integer column with no bounds there is 0 or 1.

    >>> import pathlib, tempfile
    >>> text = "NAME\\nROWS\\n N cost\\nCOLUMNS\\n w cost -2\\nBOUNDS\\n UP b w 1.5\\nENDATA\\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "plan.mps")).write_text(text)
    ...     read_mps(path, steps=3).compile().variables
    ['w.bit0', 'w.bit1']
    """
    return _expression(read_model(path, "mps"), os.fspath(path), steps, bounds)


def _expression(model: Any, path: str, steps: Steps, bounds: Bounds) -> Expr:
    lp, hessian = model.lp_, model.hessian_
    matrix = _columns(lp.a_matrix_, lp.num_row_, lp.num_col_).tocsr()
    try:
        variables = _variables(lp, matrix, steps, bounds or {})
    except QdslError as error:
        raise QdslError(f"{path}: {error}") from None
    sign = -1.0 if lp.sense_.name == "kMaximize" else 1.0
    # HiGHS holds the lower triangle of Q, and means xᵀQx / 2.
    products = _columns(hessian, hessian.dim_, hessian.dim_).tocoo()
    couplings = products.row, products.col, sign * products.data / (1 + (products.row == products.col))
    total = quadratic_form(vector(variables), sign * np.asarray(lp.col_cost_), couplings, sign * lp.offset_)
    terms = [c * variables[j] for c, j in zip(matrix.data.tolist(), matrix.indices.tolist(), strict=True)]
    rows = zip(lp.row_names_, lp.row_lower_, lp.row_upper_, pairwise(matrix.indptr), strict=True)
    for name, lower, upper, (start, stop) in rows:
        left = sum(terms[start:stop], as_expr(0))
        if lower == upper:
            total += Const(left == upper, name)
            continue
        if lower > -np.inf:
            total += Const(left >= lower, name)
        if upper < np.inf:
            total += Const(left <= upper, name)
    return total


def _columns(stored: Any, height: int, width: int) -> Sparse:
    parts = (
        np.array(stored.value_, dtype=float),
        np.array(stored.index_, dtype=np.int64),
        stored.start_ or [0],
    )
    matrix = sparse.csc_array(parts, shape=(height, width))
    matrix.eliminate_zeros()
    return matrix


def _variables(lp: Any, matrix: Sparse, steps: Steps, bounds: Mapping[str, Any]) -> list[Expr]:
    names: list[str] = lp.col_names_
    kinds = np.array([kind.name for kind in lp.integrality_] or ["kContinuous"] * len(names))
    whole, position = kinds == "kInteger", {name: at for at, name in enumerate(names)}
    if (at := first_true(~whole & (kinds != "kContinuous"))) is not None:
        raise QdslError(f"{names[at]!r} is semi-continuous: write it with a binary that switches it on")
    if not isinstance(bounds, Mapping):
        raise QdslError(f"bounds is a dict from names to (lower, upper), not {bounds!r:.80}")
    for name in [*bounds, *(steps if isinstance(steps, Mapping) else ())]:
        if name not in position:
            raise QdslError(f"there is no column {name!r}")
    lower, upper = np.array(lp.col_lower_), np.array(lp.col_upper_)
    for name, pair in bounds.items():
        at, (least, most) = position[name], _pair(name, pair)
        lower[at], upper[at] = max(lower[at], least), min(upper[at], most)
    sides = sparse.vstack([matrix, -matrix]).tocoo(), np.append(lp.row_upper_, np.negative(lp.row_lower_))
    _close(lower, upper, whole, *sides)

    def variable(name: str, least: float, most: float, is_whole: bool) -> Expr:
        if least > most:
            raise QdslError(f"its bounds and rows leave {name!r} no value")
        if not np.isfinite(most - least):
            raise QdslError(
                f"nothing bounds {name!r} from {'above' if most == np.inf else 'below'}, so no bits can hold "
                f"it: pass bounds={{{name!r}: (lower, upper)}}"
            )
        if is_whole:
            return Binary(name) if (least, most) == (0, 1) else Integer(name, least, most)
        count = steps.get(name) if isinstance(steps, Mapping) else steps
        if count is None and least < most:
            raise QdslError(
                f"{name!r} is continuous, from {least:g} to {most:g}, and needs a grid: pass steps=, as a "
                "number or as a dict by name"
            )
        # A row's bound, such as 0.3 / 0.1, may be an ulp from the number meant.
        return Real(name, float(f"{least:.15g}"), float(f"{most:.15g}"), steps=count)

    return list(map(variable, names, lower.tolist(), upper.tolist(), whole.tolist()))


def _pair(name: str, pair: Any) -> tuple[float, float]:
    ends = list(pair) if np.iterable(pair) else []
    if len(ends) != 2 or not all(
        end is None or (isinstance(end, numbers.Real) and end == end) for end in ends
    ):
        raise QdslError(f"the bounds of {name!r} must be (lower, upper), not {pair!r:.80}")
    return -np.inf if ends[0] is None else float(ends[0]), np.inf if ends[1] is None else float(ends[1])


def _close(lower: Array, upper: Array, whole: Array, rows: Sparse, limit: Array) -> None:
    """Replace infinite bounds by those that ``rows @ x <= limit`` implies. Finite ones stay as written."""
    row, column, coef, count = rows.row, rows.col, rows.data, len(limit)
    while True:
        least = coef * np.where(coef > 0, lower[column], upper[column])
        is_open = np.isinf(least)
        least[is_open] = 0.0
        others_closed = sum_by(row, is_open, count)[row] == is_open
        room = (limit[row] - sum_by(row, least, count)[row] + least) / np.abs(coef)
        rounding = ROUNDING * (sum_by(row, np.abs(least), count) + np.abs(limit))[row] / np.abs(coef)
        room = np.where(whole[column], np.floor(room + rounding), room)
        before = np.isinf([lower, upper]).sum()
        for bound, sign in ((upper, 1), (lower, -1)):
            used = others_closed & (sign * coef > 0)
            bound[np.isinf(bound)] = (
                sign * min_by(column[used], room[used], len(bound))[np.isinf(bound)] + 0.0
            )
        if np.isinf([lower, upper]).sum() == before:
            return
