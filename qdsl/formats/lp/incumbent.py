"""A short search by HiGHS for a good point of a file's model, and a bound on the best."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qdsl.formats.lp.model import LinearModel
from qdsl.ir.arrays import Array
from qdsl.targets.milp import Milp, Status, optimise

# The count of nodes ends most searches, so that a file gives the same bits on every machine.
_NODES, SECONDS = 500, 20.0
_WORK = 1_000_000  # nodes times coefficients


class Incumbent(NamedTuple):
    """``x`` is None if no point was found, and ``bound`` is +∞ if there is none."""

    x: Array | None
    objective: float
    bound: float


def search(model: LinearModel) -> Incumbent:
    """HiGHS takes a convex objective or whole columns, and not both. So those take turns."""
    if not model.hessian.nnz:
        x, bound = minimise(model, model.cost, mip_rel_gap=1e-6)
        bound += model.offset
    elif model.curvature >= 0 and (relaxed := _convex_minimum(model)) is not None:
        x, bound = relaxed, model.objective(relaxed)
        if model.whole.any() and (x := minimise(model, model.gradient(relaxed))[0]) is not None:
            better = _convex_minimum(holding_whole(model, x))
            x = x if better is None else better
    else:
        x, bound = minimise(model, 0 * model.cost)
        bound = bound if bound == np.inf else -np.inf
    if x is None:
        return Incumbent(None, np.inf, bound)
    x = np.where(model.whole, np.rint(x), x)
    return Incumbent(x, model.objective(x), min(bound, model.objective(x)))


def minimise(model: LinearModel, cost: Array, **options: Any) -> tuple[Array | None, float]:
    """With a linear objective in place of the model's: the best point found, and a bound."""
    none = np.zeros(0, dtype=np.int64)
    limits = model.row_lower, model.row_upper, model.lower, model.upper
    milp = Milp(cost, 0.0, model.matrix, *limits, model.whole, none, none)
    nodes = min(_NODES, 1 + _WORK // (1 + model.matrix.nnz))
    answer = optimise(milp, time_limit=SECONDS, mip_max_nodes=nodes, **options)
    if answer.status is Status.INTERRUPTED:
        raise KeyboardInterrupt
    if answer.bound == np.inf and cost.any():  # HiGHS may not have told unbounded from infeasible
        return None, np.inf if minimise(model, 0 * cost)[1] == np.inf else -np.inf
    # A linear program that stopped early leaves a point that may be infeasible.
    return answer.x if model.whole.any() or np.isfinite(answer.bound) else None, answer.bound


def holding_whole(model: LinearModel, x: Array) -> LinearModel:
    """With the whole columns at their values in ``x``."""
    lower, upper = (np.where(model.whole, np.rint(x), end) for end in (model.lower, model.upper))
    return replace(model, lower=lower, upper=upper)


def _convex_minimum(model: LinearModel) -> Array | None:
    highs = replace(model, whole=np.zeros_like(model.whole)).to_highs()
    highs.setOptionValue("time_limit", SECONDS)
    highs.run()
    return np.array(highs.getSolution().col_value) if highs.getModelStatus().name == "kOptimal" else None
