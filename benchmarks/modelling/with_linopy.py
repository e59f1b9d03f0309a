"""Every model in linopy. Each returns its objective and its answer.

HiGHS takes no quadratic objective over integers, so two models need SCIP (`pip install pyscipopt`).
"""

import linopy
import numpy as np
import pandas as pd
import xarray as xr

QUADRATIC = {"best_subset", "portfolio"}


def lacks(name):
    """Whether the solver that this model needs is missing."""
    return name in QUADRATIC and "scip" not in linopy.available_solvers


def roster(pay, need, available):
    m, free = linopy.Model(), available.rename_axis(columns="name")
    pay, need = pay.rename_axis(columns="shift"), need.rename_axis(columns="shift")
    x = m.add_variables(coords=[free.index, *pay.axes], binary=True)
    m.add_constraints(x.sum("name") >= need)
    m.add_constraints(x.sum("shift") <= free)
    m.add_constraints(x.sum("shift").rolling(date=4).sum() <= 3)
    m.add_constraints(x.sel(shift="night").shift(date=1) + x.sel(shift="morning") <= 1)
    m.add_objective((x * pay).sum())
    m.solve("highs")
    shifts = x.solution.idxmax("shift").where(x.solution.sum("shift") > 0.5, "off").to_pandas()
    return m.objective.value, shifts


def sudoku(given):
    m, clues = linopy.Model(), xr.DataArray(given.reshape(3, 3, 3, 3, 1) == np.arange(1, 10), dims=[*"RrCcd"])
    x = m.add_variables(clues.astype(int), 1, integer=True)
    for dims in ["d", ["R", "r"], ["C", "c"], ["r", "c"]]:
        m.add_constraints(x.sum(dims) == 1)
    m.add_objective(0 * x.sum())
    m.solve("highs")
    grid = x.solution.argmax("d").values.reshape(9, 9) + 1
    return 0, grid


def job_shop(machine, duration, horizon):
    m, (steps, others) = linopy.Model(), (pd.RangeIndex(machine.size, name=n) for n in ("step", "other"))
    start, makespan = m.add_variables(0, horizon, [steps]), m.add_variables()
    end = start + duration.ravel()
    pairs = xr.DataArray(np.triu(machine.reshape(-1, 1) == machine.ravel(), 1), [steps, others])
    first = m.add_variables(coords=pairs.coords, binary=True, mask=pairs)
    m.add_constraints(end <= start.shift(step=-1), mask=(steps + 1) % machine.shape[1] > 0)
    m.add_constraints(end <= start.rename(step="other") + horizon * (1 - first), mask=pairs)
    m.add_constraints(end.rename(step="other") <= start + horizon * first, mask=pairs)
    m.add_constraints(end <= makespan)
    m.add_objective(makespan)
    m.solve("highs")
    schedule = start.solution.values.reshape(machine.shape)
    return m.objective.value, schedule


def best_subset(X, y):
    """w is counted in tenths, to share the others' optimum. A continuous w takes as many lines."""
    m, X = linopy.Model(), pd.DataFrame(X).rename_axis(index="row", columns="feature")
    w = m.add_variables(coords=[X.columns], integer=True)
    used = m.add_variables(coords=[X.columns], binary=True)
    residual = m.add_variables(coords=[X.index])
    m.add_constraints((w * X / 10).sum("feature") - residual == y)
    m.add_constraints(w <= 30 * used)
    m.add_constraints(w >= -30 * used)
    m.add_constraints(used.sum() <= 3)
    m.add_objective((residual**2).sum())
    m.solve("scip")
    coefficients = w.solution.values / 10
    return m.objective.value, coefficients


def portfolio(assets, mean, minimum, covariance, budget, target):
    m = linopy.Model()
    units = m.add_variables(coords=[assets], integer=True)
    held = m.add_variables(coords=[assets], binary=True)
    m.add_constraints(units >= held * minimum)
    m.add_constraints(units <= held * budget)
    m.add_constraints(units.sum() == budget)
    m.add_constraints(units @ mean >= target * budget)
    m.add_objective((units * units.rename(asset="other") * covariance.rename_axis(columns="other")).sum())
    m.solve("scip")
    holdings = units.solution.to_pandas()
    return m.objective.value, holdings


def facilities(cost, demand, rent, capacity):
    m, cost = linopy.Model(), pd.DataFrame(cost).rename_axis(index="customer", columns="site")
    x = m.add_variables(coords=cost.axes, binary=True)
    used = m.add_variables(coords=[cost.columns], binary=True)
    m.add_constraints(x.sum("site") == 1)
    m.add_constraints(x @ pd.Series(demand, cost.index) <= used * capacity)
    m.add_objective((x * cost).sum() + (used * rent).sum())
    m.solve("highs")
    sites = x.solution.idxmax("site").values
    return m.objective.value, sites


def tour(distance, n):
    """Miller, Tucker and Zemlin's formulation."""
    m, i, j = linopy.Model(), pd.RangeIndex(n, name="i"), pd.RangeIndex(n, name="j")
    x, rank = m.add_variables(coords=[i, j], binary=True), m.add_variables(0, n - 1, [i])
    m.add_constraints(x.sum("i") == 1)
    m.add_constraints(x.sum("j") == 1)
    m.add_constraints((rank - rank.rename(i="j") + n * x).sel(j=j[1:]) <= n - 1)
    m.add_objective((x * distance).sum())
    m.solve("highs")
    following = x.solution.idxmax("j").values
    return m.objective.value, following


def lot_sizing(demand, capacity, setup, holding):
    m, weeks = linopy.Model(), [pd.RangeIndex(len(demand), name="week")]
    make, stock = m.add_variables(0, coords=weeks), m.add_variables(0, coords=weeks)
    on = m.add_variables(coords=weeks, binary=True)
    m.add_constraints(stock.shift(week=1) + make - stock == demand)
    m.add_constraints(make <= capacity * on)
    m.add_objective((setup * on + holding * stock).sum())
    m.solve("highs")
    plan = make.solution.values
    return m.objective.value, plan
