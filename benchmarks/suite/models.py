"""Each family as a user would write it: arrays, hard constraints and no weights. A maximum is negated.

Beside each model is a judge in plain NumPy. It gives an assignment's objective, or None if it is infeasible.
"""

from collections.abc import Callable
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from qdsl import Abs, Binary, Const, Expr, Integer, OneHot, read_lp, read_mps


class Formulation(NamedTuple):
    H: Expr
    shapes: dict[str, tuple[int, ...]]  # of the variables, in the order that the judge takes them
    judge: Callable[..., float | None]
    without_atoms: Expr | None = None  # as a user of the peers would have to write it

    @property
    def labels(self):
        places = ((name, at) for name, shape in self.shapes.items() for at in np.ndindex(shape))
        return [name + "".join(f"[{i}]" for i in at) for name, at in places]

    def objective(self, values):
        """From a value for each of the labels."""
        shapes = self.shapes.values()
        parts = np.split(np.asarray(values, dtype=float), np.cumsum([np.prod(s, dtype=int) for s in shapes]))
        return self.judge(*map(np.reshape, parts, shapes))


def provided(objective, *conditions):
    return float(objective) if all(map(np.all, conditions)) else None


def max_cut(size, u, v, weight):
    x = Binary("x", shape=size)
    H = -(weight * (x[u] + x[v] - 2 * x[u] * x[v])).sum()
    return Formulation(H, {"x": x.shape}, lambda x: provided(-weight[x[u] != x[v]].sum()))


def over_permutations(size, objective, cost_of_order):
    x = Binary("x", shape=(size, size))
    H = objective(x) + Const(OneHot(x), "rows") + Const(OneHot(x, axis=0), "columns")
    return Formulation(
        H, {"x": x.shape}, lambda x: provided(cost_of_order(x.argmax(1)), x.sum(0) == 1, x.sum(1) == 1)
    )


def assignment(cost):
    return over_permutations(len(cost), lambda x: (cost * x).sum(), lambda p: cost[:, p].trace())


def quadratic_assignment(A, B):
    return over_permutations(len(A), lambda x: (A * (x @ B @ x.T)).sum(), lambda p: (A * B[p][:, p]).sum())


def tour(distance):
    return over_permutations(
        len(distance),
        lambda x: ((x @ distance) * np.roll(x, -1, axis=0)).sum(),
        lambda p: distance[p, np.roll(p, -1)].sum(),
    )


def knapsack(profit, use, capacity):
    x = Binary("x", shape=len(profit))
    H = -profit @ x + Const(use @ x <= capacity, "capacity")
    return Formulation(H, {"x": x.shape}, lambda x: provided(-profit @ x, use @ x <= capacity))


def set_cover(cost, covers):
    x = Binary("x", shape=len(cost))
    H = cost @ x + Const(covers @ x >= 1, "cover")
    return Formulation(H, {"x": x.shape}, lambda x: provided(cost @ x, covers @ x >= 1))


def generalised_assignment(profit, use, capacity):
    x = Binary("x", shape=profit.shape)
    H = -(profit * x).sum() + Const(OneHot(x, axis=0), "job") + Const((use * x).sum(1) <= capacity, "load")
    return Formulation(
        H,
        {"x": x.shape},
        lambda x: provided(-(profit * x).sum(), x.sum(0) == 1, (use * x).sum(1) <= capacity),
    )


def facility_location(fixed, cost):
    x, y = Binary("x", shape=cost.shape), Binary("y", shape=len(fixed))
    H = fixed @ y + (cost * x).sum() + Const(OneHot(x), "served") + Const(x <= y, "open")
    return Formulation(
        H,
        {"x": x.shape, "y": y.shape},
        lambda x, y: provided(fixed @ y + (cost * x).sum(), x.sum(1) == 1, x <= y),
    )


def bin_packing(size, capacity):
    """With as many bins on offer as first fit decreasing needs."""
    loads = np.zeros(len(size))
    for item in np.sort(size)[::-1]:
        loads[np.argmax(loads + item <= capacity)] += item
    bins = np.count_nonzero(loads)
    x, y = Binary("x", shape=(len(size), bins)), Binary("y", shape=bins)
    H = y.sum() + Const(OneHot(x), "packed") + Const(size @ x <= capacity * y, "capacity")
    return Formulation(
        H,
        {"x": x.shape, "y": y.shape},
        lambda x, y: provided(y.sum(), x.sum(1) == 1, size @ x <= capacity * y),
    )


def colouring(adjacent):
    """With as many colours on offer as the greedy method needs, from the highest degree down."""
    greedy = np.full(len(adjacent), -1)
    for node in np.argsort(-adjacent.sum(1), kind="stable"):
        greedy[node] = np.setdiff1d(np.arange(len(adjacent)), greedy[adjacent[node]])[0]
    u, v = np.nonzero(np.triu(adjacent))
    x, y = Binary("x", shape=(len(adjacent), greedy.max() + 1)), Binary("y", shape=greedy.max() + 1)
    H = y.sum() + Const(OneHot(x), "coloured") + Const(x[u] + x[v] <= 1, "edge") + Const(x <= y, "used")
    return Formulation(
        H,
        {"x": x.shape, "y": y.shape},
        lambda x, y: provided(y.sum(), x.sum(1) == 1, x[u] * x[v] == 0, x <= y),
    )


def clique(adjacent):
    x, (u, v) = Binary("x", shape=len(adjacent)), np.nonzero(np.triu(~adjacent, 1))
    H = -x.sum() + Const(x[u] + x[v] <= 1, "apart")
    return Formulation(H, {"x": x.shape}, lambda x: provided(-x.sum(), x[u] * x[v] == 0))


def job_shop(machine, duration):
    """Start times, and a bit for the order of each pair on a machine."""
    horizon, length = int(duration.sum()), duration.ravel()
    a, b = np.nonzero(np.triu(machine.reshape(-1, 1) == machine.ravel(), 1))
    start, end = Integer("start", 0, horizon, shape=machine.shape), Integer("end", 0, horizon)
    first, s, finish = Binary("first", shape=len(a)), start.ravel(), start + duration
    H = end + Const(finish[:, :-1] <= start[:, 1:], "order") + Const(finish[:, -1] <= end, "end")
    H += Const(s[a] + length[a] <= s[b] + horizon * (1 - first), "before")
    H += Const(s[b] + length[b] <= s[a] + horizon * first, "after")

    def judge(start, end, first):
        s, finish = start.ravel(), start + duration
        before, after = s[a] + length[a] <= s[b], s[b] + length[b] <= s[a]
        in_order = finish[:, :-1] <= start[:, 1:]
        return provided(end, in_order, finish <= end, np.where(first, before, after))

    return Formulation(H, {"start": start.shape, "end": (), "first": first.shape}, judge)


def vehicle_routing(distance, demand, capacity, trucks):
    """A bit for each arc, and loads that grow along a route, as Miller, Tucker and Zemlin have it."""
    u, v = np.nonzero(~np.eye(len(demand), dtype=bool))
    leaves, enters = (np.eye(len(demand))[:, end] for end in (u, v))
    visits, inner = np.r_[trucks, np.ones(len(demand) - 1)], np.flatnonzero((u > 0) & (v > 0))
    i, j = u[inner] - 1, v[inner] - 1
    x, spare = Binary("x", shape=len(u)), Integer("spare", 0, capacity - demand[1:])
    H = distance[u, v] @ x + Const(leaves @ x == visits, "leave") + Const(enters @ x == visits, "enter")
    H += Const(spare[j] + demand[j + 1] <= spare[i] + capacity * (1 - x[inner]), "load")

    def judge(x, spare):
        fits = (x[inner] == 0) | (spare[j] + demand[j + 1] <= spare[i])
        return provided(distance[u, v] @ x, leaves @ x == visits, enters @ x == visits, fits)

    return Formulation(H, {"x": x.shape, "spare": spare.shape}, judge)


def roster(dislike, cover, most):
    x = Binary("x", shape=dislike.shape)
    H = (dislike * x).sum() + Const(x.sum(0) >= cover, "cover") + Const(x.sum(1) <= most, "limit")
    return Formulation(
        H, {"x": x.shape}, lambda x: provided((dislike * x).sum(), x.sum(0) >= cover, x.sum(1) <= most)
    )


def total_variation(image, steps, strength):
    """The image lies in 0…1, and the answer counts steps of that range."""
    cells = np.arange(image.size).reshape(image.shape)
    a, b = np.r_[cells[1:].ravel(), cells[:, 1:].ravel()], np.r_[cells[:-1].ravel(), cells[:, :-1].ravel()]
    u, t = Integer("u", 0, steps, image.shape, "domain_wall"), Integer("t", 0, steps, shape=len(a))
    misfit, jump = ((u / steps - image) ** 2).sum(), u.ravel()[a] - u.ravel()[b]

    def judge(u):
        jumps = np.abs(np.diff(u, axis=0)).sum() + np.abs(np.diff(u, axis=1)).sum()
        return provided(((u / steps - image) ** 2).sum() + strength / steps * jumps)

    plain = misfit + strength / steps * t.sum() + Const(jump <= t, "up") + Const(-jump <= t, "down")
    return Formulation(misfit + strength / steps * Abs(jump).sum(), {"u": u.shape}, judge, plain)


def sudoku(givens):
    """``givens`` has digits from 1, and 0 for a blank."""
    x, (r, c) = Binary("x", shape=(9, 9, 9)), np.nonzero(givens)
    H = sum(Const(OneHot(x, axis), label) for axis, label in enumerate(["column", "row", "cell"]))
    H += Const(x.reshape(3, 3, 3, 3, 9).sum((1, 3)) == 1, "box")
    H += Const(x[r, c, givens[r, c] - 1] == 1, "given")

    def judge(x):
        grid = x.argmax(2) + 1
        groups = np.vstack([grid, grid.T, grid.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)])
        return provided(0, x.sum(2) == 1, np.sort(groups) == np.arange(1, 10), grid[r, c] == givens[r, c])

    return Formulation(H, {"x": x.shape}, judge)


def linear_program(path):
    """The reader chooses the grids of continuous columns. The judge has the file's own rows and bounds."""
    H, highs = (read_lp if path.suffix == ".lp" else read_mps)(path), highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    lp = highs.getLp()
    stored, sign = lp.a_matrix_, -1 if lp.sense_ == highspy.ObjSense.kMaximize else 1
    matrix = sparse.csc_array((stored.value_, stored.index_, stored.start_), (lp.num_row_, lp.num_col_))

    def judge(*values):
        x = np.array(values)
        rows = matrix @ x + 1e-9 >= lp.row_lower_, matrix @ x - 1e-9 <= lp.row_upper_
        bounds = x + 1e-9 >= lp.col_lower_, x - 1e-9 <= lp.col_upper_
        return provided(sign * (x @ lp.col_cost_ + lp.offset_), *rows, *bounds)

    return Formulation(H, dict.fromkeys(lp.col_names_, ()), judge)
