"""Every result has a bound, which is never above the optimum."""

import pickle

import dimod
import neal
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from small_models import feasible, small_models

from qdsl import Binary, Const, Function, Integer, OneHot, Real
from qdsl.errors import silenced
from qdsl.results.result import Result


def test_random_models():
    proven = 0
    for model, every in small_models():
        if not (truth := feasible(every)):
            assert not every.optimal
            continue
        worst = Result(every._compiled, every._decoded.bits[every._decoded.order[len(truth) - 1]][None])
        assert -np.inf < worst.bound <= truth[0] + 1e-12 or "Function" in repr(model.labels)
        assert not worst.optimal or truth[-1] == pytest.approx(truth[0], abs=1e-12)
        proven += every.optimal
    assert proven >= 12


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1, 1e9), (1e12, 0)])
def test_the_relaxation_proves_an_assignment_at_any_scale(unit, offset):
    cost, x = unit * np.random.default_rng(0).random((12, 12)), Binary("x", shape=(12, 12))
    model = ((cost * x).sum() + offset + Const(OneHot(x)) + Const(OneHot(x.T))).compile()
    best = np.eye(12)[linear_sum_assignment(cost)[1]]
    found, worse = model.decode({x: best}), model.decode({x: best[[1, 0, *range(2, 12)]]})
    assert not worse.optimal and worse.bound <= found.best.objective
    assert worse.bound == pytest.approx(found.best.objective, rel=1e-9, abs=0)
    assert found.optimal or offset


@pytest.mark.parametrize("unit", [1, 0.1, 3e-7, 1e11])
def test_it_is_rounded_up_to_the_objectives_grid(unit):
    x = Binary("x", shape=5)
    model = (unit * x.sum() + Const(x + np.roll(x, 1) >= 1)).compile()  # the relaxation gives 2.5
    assert model.decode({x: [1, 0, 1, 0, 1]}).optimal
    assert model.decode({x: 1}).bound / unit == pytest.approx(3) and not model.decode({x: 1}).optimal


def test_a_near_tie_is_no_proof():
    n, x = Integer("n", 0, 9), Binary("x", shape=2)
    assert not ((n - 6.5001) ** 2).compile().decode({n: 6}).optimal
    with silenced():
        model = (x @ [10**15, 10**15 + 1] + Const(x.sum() >= 1)).compile()
    assert not model.decode({x: [0, 1]}).optimal


def test_every_kind_of_result_has_one():
    x, sampler = Binary("x", shape=6), neal.SimulatedAnnealingSampler()
    model = (x @ [4, 1, 6, 2, 9, 3] + Const(x.sum() >= 3)).compile()
    results = [
        model.solve(num_reads=2, seed=0),
        model.solve(sampler, polish=True, seed=0),
        model.solve(sampler, calls=3, max_bits=4, seed=0),
        model.tighten().solve(dimod.ExactSolver()),
        model.tune(sampler, calls=3, seed=0).solve(sampler, seed=0),
        model.quantize(8, seed=0).solve(sampler, seed=0),
    ]
    for result in results:
        assert pickle.loads(pickle.dumps(result)).bound == result.raw.bound == 6
        assert result.optimal == (feasible(result)[:1] == [6])


def test_none_is_claimed_off_the_grid_or_between_a_functions_samples():
    r = Real("r", 0, 1, steps=4)
    refined = ((r - 0.3) ** 2).compile().solve(dimod.ExactSolver(), calls=4, max_bits=4, refine=True)
    with silenced():
        guessed = Function(Integer("k", 0, 10**8) / 10**7, np.cos, 0.1).compile().decode({"k": 0})
    assert refined.bound == guessed.bound == -np.inf


def test_solving_and_printing_solve_no_relaxation(monkeypatch):
    monkeypatch.setattr("qdsl.results.result.lower_bound", None)
    result = Binary("x", shape=3).sum().compile().solve(dimod.ExactSolver())
    assert "8 feasible" in repr(result) and result.best.objective == 0
