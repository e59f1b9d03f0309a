"""Mixed-integer models in PuLP, with data of ``digits`` decimals, and HiGHS's word on a file."""

import highspy
import numpy as np
import pulp
from pulp import lpDot, lpSum


def by_highs(path):
    """The solved ``Highs``."""
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.setOptionValue("mip_rel_gap", 0)
    highs.run()
    return highs


def data(random, digits, low, high, *shape):
    return np.round(random.uniform(low, high, shape), digits).tolist()


def columns(problem, name, count, upper=None, kind="Continuous"):
    return [problem.add_variable(f"{name}{i}", 0, upper, kind) for i in range(count)]


def fixed_charge_flow(random, digits, nodes=6):
    problem = pulp.LpProblem("flow")
    arcs = [
        (u, v)
        for u in range(nodes)
        for v in range(1, nodes)
        if u != v and (v == u + 1 or random.random() < 0.5)
    ]
    flow, used = columns(problem, "flow", len(arcs)), columns(problem, "used", len(arcs), 1, "Integer")
    demand = data(random, digits, 1, 9, nodes)
    problem += lpDot(data(random, 2, 1, 4, len(arcs)), flow) + lpDot(data(random, 0, 10, 40, len(arcs)), used)
    for node in range(1, nodes):
        problem += lpDot([(v == node) - (u == node) for u, v in arcs], flow) == demand[node]
    for (u, v), each, switch in zip(arcs, flow, used, strict=True):
        problem += each <= (9 * nodes if v == u + 1 else data(random, digits, 4, 15)) * switch
    return problem


def lot_sizing(random, digits, periods=5, kept=1.0):
    """Two items share a machine. Only the objective bounds what is bought in."""
    problem, costs, load = pulp.LpProblem("lots"), [], [0] * periods
    for item, hours in (("a", 1), ("b", data(random, 1, 1, 2))):
        made, stock, bought = (
            columns(problem, f"{name}_{item}", periods) for name in ("made", "stock", "bought")
        )
        setup = columns(problem, f"setup_{item}", periods, 1, "Integer")
        costs += [
            60 * lpSum(setup),
            1.5 * lpSum(stock),
            20 * lpSum(bought),
            lpDot(data(random, 1, 2, 4, periods), made),
        ]
        for t, demand in enumerate(data(random, digits, 5, 30, periods)):
            problem += (kept * stock[t - 1] if t else 0) + made[t] + bought[t] - stock[t] == demand
            problem += made[t] <= 1000 * setup[t]
            load[t] += hours * made[t]
    for each in load:
        problem += each <= 70
    problem += lpSum(costs)
    return problem


def perishable_lots(random, digits):
    return lot_sizing(random, digits, kept=0.93)


def blending(random, digits, ores=7):
    """At most four ores, with one grade met exactly and another within limits."""
    problem = pulp.LpProblem("blend", pulp.LpMaximize)
    tons, used = columns(problem, "tons", ores), columns(problem, "used", ores, 1, "Integer")
    iron, sulphur = np.array(data(random, digits + 1, 0.2, 0.9, 2, ores))
    total = data(random, digits, 50, 90)
    problem += lpDot(data(random, 2, 5, 20, ores), tons) - 15 * lpSum(used)
    problem += lpSum(tons) == total
    problem += lpDot(iron.tolist(), tons) == round(iron[:4].mean() * total, digits + 2)
    problem += lpDot(sulphur.tolist(), tons) <= round((sulphur[:4].mean() + 0.03) * total, 1)
    problem += lpSum(used) <= 4
    for each, switch in zip(tons, used, strict=True):
        problem += each <= data(random, digits, 30, 45) * switch
    return problem


def facility_location(random, digits, sites=3, customers=6):
    """A customer's demand may be split among the open sites."""
    problem, demand = pulp.LpProblem("sites"), data(random, digits, 3, 20, customers)
    opened = columns(problem, "open", sites, 1, "Integer")
    share = [columns(problem, f"share{site}_", customers, 1) for site in range(sites)]
    serving = (lpDot(data(random, 1, 5, 60, customers), each) for each in share)
    problem += lpDot(data(random, 0, 50, 90, sites), opened) + lpSum(serving)
    for each in zip(*share, strict=True):
        problem += lpSum(each) == 1
    for each, switch in zip(share, opened, strict=True):
        problem += lpDot(demand, each) <= round(sum(demand) * 1.7 / sites, digits) * switch
    return problem


FAMILIES = [fixed_charge_flow, lot_sizing, perishable_lots, blending, facility_location]
