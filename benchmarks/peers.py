"""The tools that a user would try in place of a QUBO. Each peer returns the objective that it reached."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from dwave.samplers import TabuSampler
from scipy.optimize import Bounds, LinearConstraint, milp, quadratic_assignment
from scipy.sparse.csgraph import connected_components


class Peer(NamedTuple):
    name: str
    solve: Callable[[float], float]  # from the seconds allowed


def highs(cost, **problem):
    """It stops at a proof, or at the limit."""

    def solve(seconds):
        found = milp(cost, **problem, options={"time_limit": seconds, "mip_rel_gap": 0}).fun
        return np.inf if found is None else found

    return Peer("HiGHS", solve)


def tabu(H):
    bqm = H.compile().to_bqm()
    return Peer(
        "dwave-samplers' tabu",
        lambda seconds: TabuSampler().sample(bqm, timeout=int(1000 * seconds), seed=0).first.energy,
    )


def shortest_tour(distances):
    """Two edges at each city, and a cut for each subtour that turns up. It runs until it has a proof."""
    size = len(distances)
    ends = np.array(np.triu_indices(size, 1))

    def solve(seconds):
        constraints = [LinearConstraint(np.eye(size)[ends].sum(axis=0).T, 2, 2)]
        while True:
            found = milp(distances[*ends], constraints=constraints, integrality=1, bounds=(0, 1))
            edges = np.zeros((size, size))
            edges[*ends] = found.x.round()
            count, loop = connected_components(edges, directed=False)
            if count == 1:
                return found.fun
            inside = loop[ends] == np.arange(count)[:, None, None]
            constraints.append(LinearConstraint(inside[:, 0] != inside[:, 1], lb=2))

    return Peer("HiGHS, with subtour cuts", solve)


def restarted_assignment(flows, distances):
    def solve(seconds):
        best, end = np.inf, time.perf_counter() + seconds
        options = {"P0": "randomized", "rng": np.random.default_rng(0)}
        while time.perf_counter() < end:
            best = min(best, quadratic_assignment(flows, distances, options=options).fun)
        return best

    return Peer("SciPy's `quadratic_assignment`, restarted", solve)


def least_kinked(A, b, slopes, bound):
    """The least sum of max(slope · (A w − b)) over the slopes, for w within ±bound."""
    rows, columns = A.shape
    limits = np.vstack([np.hstack([slope * A, -np.eye(rows)]) for slope in slopes])
    reach = np.r_[np.full(columns, bound), np.full(rows, np.inf)]
    return highs(
        np.r_[np.zeros(columns), np.ones(rows)],
        constraints=LinearConstraint(limits, ub=np.concatenate([slope * b for slope in slopes])),
        bounds=Bounds(-reach, reach),
    )
