"""What a sampler in the loop finds, against enumeration, HiGHS, SciPy and scikit-learn."""

import itertools
import pickle

import dimod
import numpy as np
import pytest
from loop_samplers import QUICK, Idle, Spy, blobs, knapsacks
from scipy.optimize import linear_sum_assignment, linprog
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso
from test_annealer import check_random_models, enumerated, models

from qdsl import Abs, Binary, Const, Function, Integer, OneHot, QdslWarning, Real, Spin
from qdsl.cluster import QuboClustering

LIMITS = [{}, {"max_bits": 3}, {"precision": 4}]


@pytest.mark.parametrize("kind", range(11))
def test_it_finds_the_optimum_and_gives_it_in_the_models_own_bits(kind):
    model = models(0)[kind].compile()
    result = model.solve(Spy(), calls=40, **QUICK)
    assert result.best.objective == pytest.approx(enumerated(model).objective)
    assert result.history[-1].best == pytest.approx(result.best.objective)
    samples = result.sampleset
    assert model.to_bqm().energies(samples) == pytest.approx(samples.record.energy, abs=1e-6)


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
def test_it_finds_the_optimum_of_random_models(seeds=range(45)):
    check_random_models(
        seeds, lambda model, seed: model.solve(Spy(), calls=25, **QUICK, **LIMITS[seed // 3 % 3])
    )


@pytest.mark.parametrize("scale", [1e-7, 1.0, 1e9])
def test_knapsacks_need_no_slack_bits_and_the_sampler_earns_the_result(scale):
    (_, model), spy = knapsacks(scale, items=60), Spy()
    best = knapsacks(items=60)[1].solve("highs").best.objective * scale
    found = model.solve(spy, calls=40, **QUICK).best.objective
    assert found == pytest.approx(best, rel=0.01)
    assert max(map(len, spy.sent)) <= 60 < model.num_variables
    assert found < model.solve(dimod.RandomSampler(), calls=40, num_reads=5, seed=0).best.objective


def test_a_sampler_that_makes_no_move_gets_nothing_better_than_the_start():
    x, model = knapsacks()
    assert not model.solve(Idle(), calls=1, max_bits=10).best[x].any()


def test_a_quadratic_assignment_is_feasible_in_every_sample():
    flow, distance = np.random.default_rng(0).integers(0, 9, (2, 7, 7))
    p = Binary("p", shape=(7, 7))
    H = (flow * (p @ distance @ p.T)).sum() + Const(OneHot(p), "rows") + Const(OneHot(p, axis=0), "columns")
    result = H.compile().solve(Spy(), calls=30, **QUICK)
    orders = itertools.permutations(range(7))
    assert result.best.objective == min((flow * distance[np.ix_(each, each)]).sum() for each in orders)
    assert result.violations == {"rows": 0.0, "columns": 0.0}


@pytest.mark.parametrize("scale", [1, 1e-5 * np.pi])
@pytest.mark.parametrize("fairest", [lambda loads: loads.max(), lambda loads: -loads.min()])
def test_the_extremum_of_many_loads_is_priced_load_by_load(fairest, scale):
    times, x = np.random.default_rng(0).integers(5, 60, (20, 5)), Binary("x", shape=(20, 5))
    best = (fairest((times * x).sum(axis=0)) + Const(OneHot(x))).compile().solve("highs").best.objective
    model = (scale * fairest((times * x).sum(axis=0)) + Const(OneHot(x))).compile()
    assert model.solve(Spy(), calls=50, **QUICK).best.objective == pytest.approx(scale * best, rel=0.03)


@pytest.mark.parametrize("seed", [0, 3, 6])
def test_equations_in_whole_numbers_are_met(seed):
    random, n = np.random.default_rng(seed), Integer("n", 0, 8, shape=6)
    A = random.integers(1, 6, (3, 6))
    H = random.normal(size=6) @ n + Const(A @ n == A @ random.integers(0, 9, 6))
    assert H.compile().solve(Spy(), calls=60, num_reads=20, num_sweeps=100, seed=0).best.feasible


def test_a_linear_assignment_is_solved():
    cost, p = np.random.default_rng(0).integers(1, 100, (12, 12)), Binary("p", shape=(12, 12))
    model = ((cost * p).sum() + Const(OneHot(p)) + Const(OneHot(p, axis=0))).compile()
    assert model.solve(Spy(), calls=40, **QUICK).best.objective == cost[linear_sum_assignment(cost)].sum()


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_a_qubo_of_moves_has_the_energy_of_the_change_that_they_make(vartype):
    data, x = np.random.default_rng(0).normal(size=(6, 6)), (Binary if vartype == "BINARY" else Spin)("x", 6)
    model, spy = (1e6 * (x @ data @ x + data[0] @ x)).compile(), Spy(dimod.ExactSolver())
    model.solve(spy, calls=2)
    spectrum = np.sort(dimod.ExactSolver().sample(model.to_bqm()).record.energy)
    for answer in spy.answers:
        energies = np.sort(answer.record.energy)
        assert energies - energies[0] == pytest.approx(spectrum - spectrum[0], abs=1e-6)


def test_many_points_are_clustered_on_a_small_coarse_machine():
    model, planted = blobs(300, 4)
    result = model.solve(Spy(), calls=40, max_bits=64, precision=4, **QUICK)
    assert result.best.objective == pytest.approx(planted)


@pytest.mark.parametrize("method", ["one_hot", "binary"])
def test_the_estimator_runs_on_a_small_machine(method):
    random, spy = np.random.default_rng(0), Spy()
    labels = np.arange(45) % 3
    X = 10 * np.eye(3)[labels] + random.normal(size=(45, 3))
    arguments = {"calls": 8, "max_bits": 16, "polish": False, "num_reads": 3, "num_sweeps": 30}
    clustering = QuboClustering(3, method, sampler=spy, solve_args=arguments, random_state=0).fit(X)
    assert clustering.labels_.tolist() == labels.tolist()
    assert max(map(len, spy.sent)) == 16


def test_a_failed_call_ends_a_fit():
    spy, X = Spy(fails_at=2, error=ConnectionError("quota")), np.arange(20.0)[:, None]
    with pytest.warns(QdslWarning, match="quota"), pytest.raises(ConnectionError):
        QuboClustering(3, sampler=spy, solve_args={"calls": 5}).fit(X)
    assert len(spy.sent) == 2


def test_it_starts_from_initial_and_never_returns_worse():
    x, model = knapsacks()
    best = model.solve("highs").best
    result = model.solve(dimod.RandomSampler(), calls=3, initial=best, seed=0)
    assert result.best[x].tolist() == best[x].tolist()


def test_a_tightened_model_gives_the_variables_as_written():
    x, model = knapsacks(items=14)
    best = model.solve("highs").best
    found = model.tighten(incumbent=best).solve(Spy(), calls=20, **QUICK).best
    assert found[x].tolist() == best[x].tolist()


def test_without_an_objective_it_stops_at_the_first_solution():
    q, spy = Binary("q", shape=(5, 3)), Spy()
    model = (Const(OneHot(q)) + Const(q + np.roll(q, 1, axis=0) <= 1)).compile()
    assert model.solve(spy, calls=50, **QUICK).best.feasible
    assert len(spy.sent) < 5


def test_an_infeasible_model_says_what_breaks():
    x = Binary("x", shape=3)
    model = (x.sum() + Const(x + np.roll(x, 1) == 1, "odd cycle") + Const(x.sum() <= 3, "easy")).compile()
    result = model.solve(Spy(), calls=30, **QUICK)
    with pytest.warns(QdslWarning, match="odd cycle.*More calls"):
        assert not result.best.feasible
    assert result.violations == {"odd cycle": 1.0, "easy": 0.0}


def test_polish_improves_what_was_kept_and_keeps_the_samplers_own_record():
    _, model = knapsacks()
    result = model.solve(dimod.RandomSampler(), calls=2, seed=0, polish=True)
    assert result.best.objective < result.raw[0].objective
    assert len(result.history) == 2
    assert result.violations == result.raw.violations


# Refinement


def test_a_lasso_has_the_weights_and_the_zeros_of_scikit_learn():
    A, b = load_diabetes(return_X_y=True)
    A, b, w = A / A.std(axis=0), (b - b.mean()) / b.std(), Real("w", -1, 1, shape=10, steps=8)
    exact = Lasso(alpha=10 / (2 * len(b)), fit_intercept=False, tol=1e-14, max_iter=10**6).fit(A, b).coef_
    model = (((A @ w - b) ** 2).sum() + 10 * Abs(w).sum()).compile()
    found = model.solve(Spy(), calls=80, refine=True, max_bits=64, **QUICK).best[w]
    assert found == pytest.approx(exact, abs=1e-5)
    assert (found == 0).tolist() == (exact == 0).tolist()


def test_least_absolute_deviations_come_near_the_linear_program():
    random, w = np.random.default_rng(1), Real("w", -2, 2, shape=3, steps=16)
    A, b, one = random.normal(size=(20, 3)), random.normal(size=20), np.eye(20)
    bounds = [(-2, 2)] * 3 + [(0, None)] * 40
    best = linprog(np.r_[0, 0, 0, np.ones(40)], A_eq=np.hstack([A, one, -one]), b_eq=b, bounds=bounds).fun
    found = Abs(A @ w - b).sum().compile().solve(Spy(), calls=80, refine=True, **QUICK).best
    assert found.objective == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("shift", [0.0, 1e6])
def test_a_refined_solution_is_judged_off_the_grid_and_sampled_on_it(shift):
    r, n = Real("r", shift, shift + 1, steps=4), Integer("n", 0, 5)
    model = ((r - shift - 0.9) ** 2 + (n - 2.3) ** 2 + Const(r <= shift + 0.7, "cap")).compile()
    result = model.solve(Spy(), calls=40, refine=True, **QUICK)
    best = result.best
    assert (best[r] - shift, best[n]) == (pytest.approx(0.7, abs=1e-6), 2)
    assert best.feasible and best[r <= shift + 0.7] and not best[r == shift + 0.75]
    assert best.objective == pytest.approx(0.04 + 0.09, abs=1e-6)
    assert model.decode(best.sample)[0][r] == shift + 0.75
    assert best.energy == pytest.approx(model.to_bqm().energy(best.sample))
    assert model.solve(Idle(), max_bits=1, initial=best)[0][r] == shift + 0.75
    assert (result.bound, pickle.loads(pickle.dumps(result)).best[r]) == (-np.inf, best[r])


def test_refining_keeps_an_equation_that_the_grid_meets():
    r, y = Real("r", 0, 2, steps=4), Real("y", 0, 2, steps=4)
    best = (r + 1.3 * y + Const(r * y == 1)).compile().solve(Spy(), calls=30, refine=True, **QUICK).best
    assert 2 * 1.3**0.5 <= best.objective <= 2.3


def test_refining_keeps_the_bounds_and_ignores_what_tighten_removed():
    r = Real("r", 0, 1, shape=2, steps=4)
    model = ((r - [0.3, 7]) ** 2).sum().compile().tighten()
    for polish in (False, True):
        found = model.solve(Spy(), calls=40, refine=True, polish=polish, **QUICK).best[r]
        assert found.tolist() == [pytest.approx(0.3, abs=1e-6), 1.0]


def test_a_real_stays_on_a_grid_that_compiling_relied_on():
    r, two, cut, b = (
        Real("r", 0, 3, steps=6),
        Real("two", 0, 1, steps=1),
        Real("cut", 0, 1, steps=4),
        Binary("b"),
    )
    H = (
        Function(r, np.cos, 1e-9)
        + (two - 0.4) ** 2
        + (cut - 0.1) ** 2
        + 5 * b
        + Const(0.3 * b + 0.1 <= 1e15 * cut)
    )
    result = H.compile().solve(Spy(), calls=20, refine=True, **QUICK)
    assert [result.best[each] for each in (r, two, cut)] == [3.0, 0.0, 0.25]
    assert all(f"'{name}' stays" in result.info["unmet"]["refine"] for name in ("r", "two", "cut"))
