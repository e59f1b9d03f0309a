"""Small models are solved by trying every assignment."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_models import feasible, points, small_models

from qdsl import Binary, Const, Distance, Integer, OneHot, QdslError, QdslWarning


def test_random_models():
    for model, every in small_models():
        result, truth = model.solve(), feasible(every)
        assert result.info["enumerated"] and len(set(points(result))) == len(result) > 0
        assert feasible(result) == pytest.approx(truth[:8], abs=1e-9)
        assert result.optimal == bool(truth)
        assert result.bound == pytest.approx(min(truth, default=np.inf), abs=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_groups_and_permutations_count_by_their_members(unit):
    generator = np.random.default_rng(0)
    flow, length = generator.random((2, 6, 6))
    x = Binary("x", shape=(6, 6))
    H = unit * ((x.T @ flow @ x) * length).sum() + Const(OneHot(x)) + Const(OneHot(x.T))
    costs = [(flow * length[np.ix_(order, order)]).sum() for order in itertools.permutations(range(6))]
    result = H.compile().solve()
    assert result.optimal and np.divide(feasible(result), unit) == pytest.approx(sorted(costs)[:8])

    at, q = unit * generator.random((9, 1)), Binary("q", shape=(9, 3))
    labels = np.array([*itertools.product(range(3), repeat=9)])
    least = ((labels[:, None] == labels[..., None]) * np.abs(at - at.T)).sum(axis=(1, 2)).min() / 2
    result = (Distance(at, q) + Const(OneHot(q))).compile().solve()
    assert result.info["enumerated"] and result.best.objective / least == pytest.approx(1)


def test_independent_parts_are_tried_apart():
    worth, size = np.random.default_rng(0).integers(1, 1000, (2, 200, 6))
    x, every = Binary("x", shape=(200, 6)), np.array([*itertools.product([0, 1], repeat=6)])
    result = (Const((size * x).sum(axis=1) <= 1500) - (worth * x).sum()).compile().solve(distinct=30)
    totals = np.zeros(1)
    for costs in np.where(size @ every.T <= 1500, -worth @ every.T, np.inf):
        totals = np.sort(np.add.outer(totals, costs), axis=None)[:30]
    assert result.optimal and feasible(result) == totals.tolist() and len(set(points(result))) == 30


def test_asking_for_reads_or_having_no_time_anneals():
    x = Binary("x", shape=16)
    model = ((x @ np.arange(16) - 40) ** 2).compile()
    assert model.solve(time_limit=5).info["enumerated"]
    for asked in ({"num_reads": 2}, {"sweeps": 5}, {"initial": {x: 0}}, {"time_limit": 0.005}):
        assert "enumerated" not in model.solve(**asked).info
    with ThreadPoolExecutor(1) as pool:
        assert model.solve(executor=pool).optimal
    with pytest.raises(QdslError, match="executor must be"):
        model.solve(executor=4)


def test_an_infeasible_model_warns_and_points_to_its_conflict():
    n = Integer("n", 0, 9)
    result = (n + Const(n >= 5, "high") + Const(n <= 3, "low") + Const(n <= 2, "lower")).compile().solve()
    with pytest.warns(QdslWarning, match=r"No assignment is feasible. model.conflict\(\)"):
        assert list(result.best.broken) == ["high"]
    assert (result.bound, result.optimal) == (np.inf, False)


def test_a_first_solve_needs_no_kernel():
    code = """
import sys
from qdsl import Binary, Const, ReLU
x = Binary("x", shape=12)
result = (3 * ReLU(x.sum() - 4) - x @ range(12) + Const(x[11] + x[10] <= 1)).compile().solve(seed=0)
print(result.best.objective, result.optimal, "numba" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["-41.0", "True", "False"], done.stderr
