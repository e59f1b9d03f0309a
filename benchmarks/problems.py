"""Problems with known answers: public instances, and generated ones solved by scikit-learn or HiGHS."""

from typing import Any, NamedTuple

import numpy as np
from peers import Peer, highs, least_kinked, restarted_assignment, shortest_tour, tabu
from scipy.optimize import Bounds, LinearConstraint
from sklearn.datasets import load_diabetes, load_iris, make_blobs
from sklearn.linear_model import Lasso

from qdsl import Abs, Binary, Const, Distance, OneHot, Real, ReLU, Spin

BQP50 = [2098, 3702, 4626, 3544, 4012, 3693, 4520, 4216, 3780, 3507]


class Problem(NamedTuple):
    name: str
    H: Any
    peer: Peer
    optimum: float
    target: float = 0.0  # the gap that counts as solved
    share: float = 1.0  # of the time allowed


def solved(name, H, peer, target):
    """A problem whose optimum is what its peer finds, given all the time that it needs."""
    return Problem(name, H, peer, peer.solve(np.inf), target)


def numbers(path):
    return np.array(path.read_text().split(), dtype=float)


def bqp(data):
    values, at = numbers(data / "bqp50.txt").astype(int), 1
    for number, best in enumerate(BQP50, 1):
        size, entries = values[at : at + 2]
        i, j, q = values[at + 2 : at + 2 + 3 * entries].reshape(-1, 3).T
        x, at = Binary("x", shape=size), at + 2 + 3 * entries
        H = -(q * (1 + (i != j)) * x[i - 1] * x[j - 1]).sum()
        yield Problem(f"bqp50 no. {number}", H, tabu(H), -best, share=1 / 30)


def max_cut(data):
    values = numbers(data / "G1.txt").astype(int)
    i, j, w = values[2:].reshape(-1, 3).T
    s = Spin("s", shape=values[0])
    H = ((w * s[i - 1] * s[j - 1]).sum() - w.sum()) / 2
    return Problem("G1", H, tabu(H), -11624)


def permutation(size):
    x = Binary("x", shape=(size, size))
    return x, Const(OneHot(x), "rows") + Const(OneHot(x, axis=0), "columns")


def tour(data):
    text = (data / "burma14.tsp").read_text().split("NODE_COORD_SECTION")[1].replace("EOF", "")
    degrees = np.array(text.split(), dtype=float).reshape(-1, 3)[:, 1:]
    latitude, longitude = (3.141592 * (np.trunc(degrees) + 5 * (degrees - np.trunc(degrees)) / 3) / 180).T
    across, apart = (np.cos(each[:, None] - each) for each in (longitude, latitude))
    cosine = ((1 + across) * apart - (1 - across) * np.cos(latitude[:, None] + latitude)) / 2
    distances = np.trunc(6378.388 * np.arccos(np.clip(cosine, -1, 1)) + 1) * (1 - np.eye(len(degrees)))
    x, valid = permutation(len(degrees))
    H = (x * (distances @ np.roll(x, -1, axis=1))).sum() + valid
    return Problem("burma14", H, shortest_tour(distances), 3323)


def assignment(data):
    values = numbers(data / "nug12.dat")
    flows, distances = values[1:].reshape(2, int(values[0]), -1)
    x, valid = permutation(len(flows))
    H = np.einsum("ij,kl,ik,jl->", flows, distances, x, x) + valid
    return Problem("nug12", H, restarted_assignment(flows, distances), 578)


def knapsack(data):
    values = numbers(data / "knapPI_1_100_1000_1.txt")
    size, capacity = int(values[0]), values[1]
    worth, weight = values[2 : 2 + 2 * size].reshape(-1, 2).T
    x = Binary("x", shape=size)
    peer = highs(-worth, constraints=LinearConstraint(weight, ub=capacity), integrality=1, bounds=(0, 1))
    yield Problem("knapsack, inequality", -worth @ x + Const(weight @ x <= capacity, "capacity"), peer, -9147)
    yield Problem("knapsack, ReLU", -worth @ x + worth.max() * ReLU(weight @ x - capacity), peer, -9147)


def lasso():
    A, b = load_diabetes(return_X_y=True)
    A, b, strength = A / A.std(axis=0), (b - b.mean()) / b.std(), 10.0
    estimator = Lasso(alpha=strength / (2 * len(b)), fit_intercept=False, tol=1e-12, max_iter=10**6)

    def objective(w):
        return ((A @ w - b) ** 2).sum() + strength * abs(w).sum()

    peer = Peer("scikit-learn's `Lasso`", lambda seconds: objective(estimator.fit(A, b).coef_))
    return solved("lasso, diabetes", objective(Real("w", -1, 1, shape=10, steps=200)), peer, 0.0005)


def deviations(seed=0):
    random = np.random.default_rng(seed)
    A = random.normal(size=(40, 3))
    b = A @ random.uniform(-1.5, 1.5, 3) + random.laplace(scale=0.5, size=40)
    w = Real("w", -2, 2, shape=3, steps=400)
    return solved("least absolute deviations", Abs(A @ w - b).sum(), least_kinked(A, b, (-1, 1), 2), 0.003)


def hinge():
    X, labels = load_iris(return_X_y=True)
    X, sign = X[labels > 0], 2 * labels[labels > 0] - 3
    A = -sign[:, None] * np.hstack([(X - X.mean(axis=0)) / X.std(axis=0), np.ones((len(X), 1))])
    w = Real("w", -4, 4, shape=5, steps=800)
    return solved(
        "hinge loss, iris", ReLU(A @ w + 1).sum(), least_kinked(A, -np.ones(len(A)), (0, 1), 4), 0.01
    )


def roster(seed=0, staff=12, days=14):
    """Each person takes one of three shifts, or a day off. Hours beyond a contract cost extra."""
    random = np.random.default_rng(seed)
    dislike, hours = random.integers(1, 10, (staff, days, 4)), np.array([8, 8, 10, 0])
    demand, contract = random.integers(2, 4, (days, 3)), random.integers(60, 80, staff)
    x = Binary("x", shape=dislike.shape)
    H = (dislike * x).sum() + 3 * ReLU((x @ hours).sum(axis=1) - contract).sum()
    H += Const(OneHot(x), "one shift") + Const(x[:, :, :3].sum(axis=0) == demand, "coverage")

    cells = np.eye(dislike.size + staff)[: dislike.size].reshape(*dislike.shape, -1)
    overtime = np.einsum("pdsv,s->pv", cells, hours) - np.eye(dislike.size + staff)[dislike.size :]
    constraints = [
        LinearConstraint(cells.sum(axis=2).reshape(staff * days, -1), 1, 1),
        LinearConstraint(
            cells[:, :, :3].sum(axis=0).reshape(demand.size, -1), demand.ravel(), demand.ravel()
        ),
        LinearConstraint(overtime, -np.inf, contract),
    ]
    cost, whole = np.r_[dislike.ravel(), np.full(staff, 3)], np.r_[np.ones(dislike.size), np.zeros(staff)]
    return solved("roster", H, highs(cost, constraints=constraints, integrality=whole), 0.005)


def portfolio(seed=0, assets=40, scenarios=30):
    """Expected return, less the mean shortfall over some scenarios and the cost of trading."""
    random = np.random.default_rng(seed)
    returns = np.round(random.normal(0.08, 0.04, assets) + random.normal(0, 0.15, (scenarios, assets)), 2)
    held, fee = (
        random.multinomial(200, np.full(assets, 1 / assets)) / 200,
        random.uniform(0.005, 0.03, assets),
    )
    w = Real("w", 0, 0.2, shape=assets, steps=40)
    H = (
        -returns.mean(axis=0) @ w
        + 2 * ReLU(-returns @ w).mean()
        + fee @ Abs(w - held)
        + Const(w.sum() == 1, "budget")
    )

    one, none = np.eye(assets), np.zeros((assets, scenarios))
    step = 0.005  # the reference keeps to the same grid
    limits = np.block(
        [[step * one, -one, none], [-step * one, -one, none], [-step * returns, none.T, -np.eye(scenarios)]]
    )
    budget = np.r_[np.ones(assets), np.zeros(assets + scenarios)]
    constraints = [
        LinearConstraint(limits, -np.inf, np.r_[held, -held, np.zeros(scenarios)]),
        LinearConstraint(budget, 200, 200),
    ]
    cost = np.r_[-step * returns.mean(axis=0), fee, np.full(scenarios, 2 / scenarios)]
    peer = highs(
        cost, constraints=constraints, integrality=budget, bounds=Bounds(0, np.where(budget, 40, np.inf))
    )
    return solved("portfolio", H, peer, 0.005)


def clustering(points, clusters):
    q = Binary("q", shape=(points, clusters))
    return Distance(make_blobs(points, centers=clusters, random_state=0)[0], q) + Const(OneHot(q))


def suite(data):
    public = [*bqp(data), max_cut(data), tour(data), assignment(data), *knapsack(data)]
    return [*public, lasso(), deviations(), hinge(), roster(), portfolio()]
