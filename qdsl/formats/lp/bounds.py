"""Bounds that a file leaves out: from one row at a time, from all together, and from an incumbent."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from qdsl.formats.lp.model import LinearModel
from qdsl.ir.arrays import Array, min_by, sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import ROUNDING

_ROUNDS = 20
_TOLERANCE = 1e-6  # HiGHS's, with room to spare
_SPARE = 0.1  # of the objective's terms: a grid needs room round the optimum
_DIGITS = 4
_TANGENTS = 2.0 ** np.arange(-3, 13)


def closed(model: LinearModel) -> LinearModel:
    """With infinite bounds replaced by those that single rows imply. Finite ones stay as written."""
    while True:
        lower, upper = _implied(model, margin=0.0)
        new_lower = np.isinf(model.lower) & np.isfinite(lower)
        new_upper = np.isinf(model.upper) & np.isfinite(upper)
        if not (new_lower | new_upper).any():
            return replace(
                model, lower=_as_meant(model.lower, model.whole), upper=_as_meant(model.upper, model.whole)
            )
        model = replace(
            model,
            lower=np.where(new_lower, lower, model.lower),
            upper=np.where(new_upper, upper, model.upper),
        )


def _as_meant(bounds: Array, whole: Array) -> Array:
    """A row's bound, such as 0.3 / 0.1, may be an ulp from the number meant."""
    return np.where(whole, bounds, [float(f"{each:.15g}") for each in bounds.tolist()])


def narrowed(model: LinearModel, chosen: Array) -> LinearModel:
    """With the finite bounds of these columns moved in too."""
    for _ in range(_ROUNDS):
        lower, upper = _implied(model, margin=1.0)
        lower, upper = np.maximum(lower, model.lower), np.minimum(upper, model.upper)
        moves = chosen & (lower <= upper) & ((lower > model.lower) | (upper < model.upper))
        if not moves.any():
            break
        model = replace(
            model, lower=np.where(moves, lower, model.lower), upper=np.where(moves, upper, model.upper)
        )
    # Where only those margins are left of a range, the rows hold the column at one value.
    inner_lower, inner_upper = _implied(model, margin=-_ROUNDS)
    lower, upper = model.lower.copy(), model.upper.copy()
    is_pinned = chosen & (lower < upper) & (np.maximum(inner_lower, lower) >= np.minimum(inner_upper, upper))
    for j in np.flatnonzero(is_pinned & np.isfinite(upper - lower)).tolist():
        lower[j] = upper[j] = _simplest(lower[j], upper[j])
    return replace(model, lower=lower, upper=upper)


def _simplest(least: float, most: float) -> float:
    middle = Fraction((least + most) / 2)
    simple = (float(middle.limit_denominator(10**digits)) for digits in range(13))
    return next((each for each in simple if least <= each <= most), float(middle))


def _implied(model: LinearModel, margin: float) -> tuple[Array, Array]:
    """What each row leaves a column, given the others' bounds. ``margin`` counts the rounding in that."""
    rows = sparse.vstack([model.matrix, -model.matrix]).tocoo()
    row, column, coef, limit = rows.row, rows.col, rows.data, np.append(model.row_upper, -model.row_lower)
    least, count = coef * np.where(coef > 0, model.lower[column], model.upper[column]), len(limit)
    is_open = np.isinf(least)
    least[is_open] = 0.0
    room = (limit[row] - sum_by(row, least, count)[row] + least) / np.abs(coef)
    rounding = ROUNDING * (sum_by(row, np.abs(least), count) + np.abs(np.nan_to_num(limit, posinf=0)))[row]
    rounding /= np.abs(coef)
    room = np.where(model.whole[column], np.floor(room + rounding), room + margin * rounding)
    known = sum_by(row, is_open, count)[row] == is_open
    below, above = (
        min_by(column[used], room[used], len(model.cost)) for used in (known & (coef < 0), known & (coef > 0))
    )
    return 0.0 - below, above + 0.0


def by_relaxation(
    model: LinearModel, below: Array, above: Array, within: LinearModel | None = None
) -> LinearModel:
    """With these sides moved in as far as a linear program shows: the model's own, or the one ``within``."""
    if not (below | above).any():
        return model
    program = within or model
    width = len(program.cost)
    empty = {
        "cost": np.zeros(width),
        "hessian": sparse.csr_array((width, width)),
        "whole": np.zeros(width, bool),
    }
    highs = replace(program, columns=[], rows=[], offset=0.0, **empty).to_highs()
    highs.setOptionValue("presolve", "off")  # each starts from the one before
    ends = []
    for sign, chosen, end in ((-1.0, below, model.lower), (1.0, above, model.upper)):
        reach = np.full(len(end), np.inf)
        for column in np.flatnonzero(chosen).tolist():
            highs.changeColCost(column, -sign)
            highs.run()
            if highs.getModelStatus().name == "kOptimal":
                reach[column] = -highs.getObjectiveValue()
            highs.changeColCost(column, 0.0)
        whole = np.floor(reach + _TOLERANCE * np.maximum(np.abs(reach), 1.0))
        ends.append(sign * np.minimum(sign * end, np.where(model.whole, whole, _rounded_up(reach))) + 0.0)
    return replace(model, lower=ends[0], upper=ends[1])


def _rounded_up(values: Array) -> Array:
    size = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1.0)
    unit = 10.0 ** (np.floor(np.log10(size)) + 1 - _DIGITS)
    return np.asarray(np.ceil(values / unit - _TOLERANCE) * unit)


def no_worse_than(model: LinearModel, x: Array) -> LinearModel | None:
    """A linear program that holds every point nearly as good as ``x``, if the products allow one.

    A convex objective is above a weighted sum of squares, and each square, a new column, above its tangents.
    """
    used, width = np.flatnonzero(np.diff(model.hessian.indptr)), len(x)
    size = np.abs(model.cost) @ np.abs(x) + np.abs(x) @ (abs(model.hessian) @ np.abs(x))
    limit = model.objective(x) - model.offset + _SPARE * size
    if model.curvature < 0:
        products, box = model.hessian.tocoo(), Interval(model.lower, model.upper)
        limit -= (box[products.row] * box[products.col] * products.data).lower.sum() / 2
    if not np.isfinite(limit):
        return None
    used = used if model.curvature > 0 else used[:0]
    weight, count = model.curvature * model.hessian.diagonal()[used] / 2, len(used)
    scale = max(np.abs(x).max(), np.abs(model.cost[used] / weight).max(initial=0.0)) or 1.0
    at = np.column_stack([x[used], np.tile(scale * np.append(_TANGENTS, -_TANGENTS), (count, 1))])
    square, line = np.repeat(np.arange(count), at.shape[1]), np.arange(at.size)
    slopes = sparse.csr_array((2 * at.ravel(), (line, used[square])), shape=(at.size, width))
    squares = sparse.csr_array((-np.ones(at.size), (line, square)), shape=(at.size, count))
    cutoff = np.append(model.cost, weight)
    unit = np.abs(cutoff).max() or 1.0
    matrix = sparse.block_array([[model.matrix, None], [slopes, squares]])
    return replace(
        model,
        cost=cutoff,
        matrix=sparse.vstack([matrix, sparse.csr_array(cutoff[None] / unit)], format="csr"),
        row_lower=np.append(model.row_lower, np.full(at.size + 1, -np.inf)),
        row_upper=np.concatenate([model.row_upper, at.ravel() ** 2, [limit / unit]]),
        lower=np.append(model.lower, np.zeros(count)),
        upper=np.append(model.upper, np.full(count, np.inf)),
    )
