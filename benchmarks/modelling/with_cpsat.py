"""Every model in CP-SAT. Each returns its objective and its answer."""

import itertools

import numpy as np
import pandas as pd
from ortools.sat.python import cp_model


class Solver(cp_model.CpSolver):
    """One worker, and nothing short of a proof."""

    def solve(self, model):
        self.parameters.num_workers = 1
        self.parameters.linearization_level = 2  # a lone worker needs the full relaxation to prove a bound
        self.parameters.max_time_in_seconds = 120
        status = super().solve(model)
        if status != cp_model.OPTIMAL:
            raise RuntimeError(f"CP-SAT ended with {self.status_name(status)}")


def roster(pay, need, available):
    m, solver, days = cp_model.CpModel(), Solver(), available.index
    x = m.new_bool_var_series("x", pd.MultiIndex.from_product([days, pay.index, need.columns]))
    for d, s in itertools.product(days, need):
        m.add(x[d, :, s].sum() >= need.at[d, s])
    for (i, d), p in itertools.product(enumerate(days), pay.index):
        m.add(x[d, p].sum() <= available.at[d, p])
        m.add(x.loc[days[i : i + 4], p].sum() <= 3)
        m.add(x[d, p, "night"] + x.get((d + pd.Timedelta(days=1), p, "morning"), 0) <= 1)
    m.minimize(sum(pay.at[p, s] * x[d, p, s] for d, p, s in x.index))
    solver.solve(m)
    shifts = x.index[solver.boolean_values(x)]
    return solver.objective_value, shifts


def sudoku(given):
    m, solver = cp_model.CpModel(), Solver()
    digit = np.array([[m.new_int_var(g or 1, g or 9, "") for g in row] for row in given])
    for group in [*digit, *digit.T, *digit.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)]:
        m.add_all_different(group)
    solver.solve(m)
    grid = np.vectorize(solver.value)(digit)
    return 0, grid


def job_shop(machine, duration, horizon):
    m, solver = cp_model.CpModel(), Solver()
    start = np.array([[m.new_int_var(0, horizon, "") for _ in job] for job in machine])
    for k in np.unique(machine):
        steps = zip(start[machine == k], duration[machine == k], strict=True)
        m.add_no_overlap(m.new_fixed_size_interval_var(s, d, "") for s, d in steps)
    makespan = m.new_int_var(0, horizon, "makespan")
    for (j, i), end in np.ndenumerate(start + duration):
        m.add(end <= [*start[j], makespan][i + 1])
    m.minimize(makespan)
    solver.solve(m)
    schedule = np.vectorize(solver.value)(start)
    return solver.objective_value, schedule


def best_subset(X, y):
    """Whole numbers only, so w and y are counted in tenths."""
    m, solver = cp_model.CpModel(), Solver()
    w, used = [m.new_int_var(-30, 30, "") for _ in X.T], [m.new_bool_var("") for _ in X.T]
    for coefficient, on in zip(w, used, strict=True):
        m.add(coefficient == 0).only_enforce_if(~on)
    m.add(sum(used) <= 3)
    squares = [m.new_int_var(0, 10**6, "") for _ in y]
    for square, residual in zip(squares, X @ w - np.rint(10 * y).astype(int), strict=True):
        m.add_multiplication_equality(square, residual, residual)
    m.minimize(sum(squares))
    solver.solve(m)
    coefficients = [solver.value(each) / 10 for each in w]
    return solver.objective_value / 100, coefficients


def portfolio(mean, minimum, covariance, budget, target):
    m, solver = cp_model.CpModel(), Solver()
    domains = minimum.map(lambda least: cp_model.Domain.from_intervals([[0, 0], [least, budget]]))
    units = domains.map(lambda domain: m.new_int_var_from_domain(domain, ""))
    m.add(units.sum() == budget)
    m.add(mean @ units >= target * budget)
    products = m.new_int_var_series("products", covariance.stack().index, 0, budget**2)
    for (a, b), product in products.items():
        m.add_multiplication_equality(product, units[a], units[b])
    m.minimize(covariance.stack() @ products)
    solver.solve(m)
    holdings = solver.values(units)
    return solver.objective_value, holdings


def facilities(cost, demand, rent, capacity):
    m, solver = cp_model.CpModel(), Solver()
    x = np.array([[m.new_bool_var("") for _ in rent] for _ in demand])
    used = [m.new_bool_var("") for _ in rent]
    for row in x:
        m.add_exactly_one(row)
    for load, limit in zip(demand @ x, capacity * used, strict=True):
        m.add(load <= limit)
    m.minimize((cost * x).sum() + rent @ used)
    solver.solve(m)
    sites = np.vectorize(solver.value)(x).argmax(axis=1)
    return solver.objective_value, sites


def tour(distance, n):
    m, solver = cp_model.CpModel(), Solver()
    arcs = [(i, j, m.new_bool_var("")) for i, j in itertools.permutations(range(n), 2)]
    m.add_circuit(arcs)
    m.minimize(sum(distance[i, j] * used for i, j, used in arcs))
    solver.solve(m)
    following = {i: j for i, j, used in arcs if solver.value(used)}
    return solver.objective_value, following


def lot_sizing(demand, capacity, setup, holding):
    m, solver = cp_model.CpModel(), Solver()
    make, on = [m.new_int_var(0, capacity, "") for _ in demand], [m.new_bool_var("") for _ in demand]
    stock = [sum(make[: t + 1]) - due for t, due in enumerate(demand.cumsum())]
    for t in range(len(demand)):
        m.add(make[t] <= capacity * on[t])
        m.add(stock[t] >= 0)
    m.minimize(setup * sum(on) + holding * sum(stock))
    solver.solve(m)
    plan = [solver.value(each) for each in make]
    return solver.objective_value, plan
