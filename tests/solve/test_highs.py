"""solve("highs") against brute force, and how it ends."""

import _thread
import itertools
import random
import threading

import exact_models
import highs_oracle
import numpy as np
import pytest
import random_models

from qdsl import (
    Binary,
    Const,
    Distance,
    Function,
    InfeasibleError,
    Integer,
    OneHot,
    Placeholder,
    QdslError,
    Real,
    SizeError,
)
from qdsl.errors import silenced
from qdsl.targets import cuts
from qdsl.targets.milp import Answer, Milp, Status, optimise


def test_random_models_at_every_scale():
    outcomes = [highs_oracle.audit(exact_models.draw(seed)) for seed in [*range(22), 236]]
    assert outcomes.count("optimal") >= 20 and "unproven" not in outcomes


def test_random_nested_models():
    cases = (random_models.draw_case(random.Random(k), random_models.DATA[k % 3]) for k in range(15, 30))
    outcomes = list(map(highs_oracle.audit_nested, cases))
    assert outcomes.count("optimal") >= 10 and "unproven" not in outcomes


T = 10**12
# Given these as they stand, HiGHS returns an infeasible point, misses the optimum, or finds nothing feasible.
TOO_FINE = [
    ([-1, -2], 1, [([3000007, 3000009], "<=", 3000008)]),
    ([6, 1, -2, 8], 5, [([-20 * T, -20 * T, 5 - 20 * T, 1], "==", 16 - 180 * T)]),
    (
        [-5, 7, -9],
        5,
        [
            ([718562994829, -348786948883, -902428028645], "<=", -348786948883),
            ([4, 2 * T, T - 4], "<=", 2 * T),
        ],
    ),
    (
        [2, -10, -9, -5, -9, 7, -7, -4, -5],
        1,
        [(T * np.array([1, 2, -2, 2, 1, 1, 2, 3, 3]) + [-3, -3, 1, 5, 5, -5, -2, -2, -5], "==", 6 * T - 6)],
    ),
    ([T + 3, T + 1, T + 2, T], 1, [([1, 1, 1, 1], "==", 2)]),
]


@pytest.mark.parametrize(("cost", "top", "rows"), TOO_FINE)
def test_data_finer_than_its_tolerances(cost, top, rows):
    x, every = (
        Integer("x", 0, top, len(cost)),
        np.array([*itertools.product(range(top + 1), repeat=len(cost))]),
    )

    def conditions(x):
        return [x @ a <= b if relation == "<=" else x @ a == b for a, relation, b in rows]

    with silenced():
        result = (x @ cost + sum(map(Const, conditions(x)))).compile().solve("highs")
    optimum = (every @ cost)[np.all(conditions(every), axis=0)].min()
    assert (result.best.objective, result.bound, result.optimal) == (optimum, optimum, True)
    assert all(conditions(result.best[x]))


@pytest.mark.parametrize("seed", range(4))
def test_atoms_whose_arguments_nearly_cancel(seed):
    generator, x = np.random.default_rng(seed), Binary("x", shape=4)
    A = 10**10 * generator.integers(-2, 3, (3, 4)) + generator.integers(-5, 6, (3, 4))
    cost, b = generator.integers(-9, 10, 4), A @ [1, 0, 1, 1] + 1
    every = np.array([*itertools.product([0, 1], repeat=4)])
    misfit = np.abs(every @ A.T - b).sum(axis=1)
    with silenced():
        limited = (x @ cost + Const(abs(A @ x - b).sum() <= 6)).compile().solve("highs")
        charged = (x @ cost + abs(A @ x - b).sum()).compile().solve("highs")
    assert limited.optimal and limited.bound == (every @ cost)[misfit <= 6].min()
    assert charged.optimal and charged.bound == (every @ cost + misfit).min()


def test_excluding_a_point_keeps_every_other():
    n = Integer("n", 0, 2, shape=2)
    milp, found = Milp.of((n @ [1, 3]).compile()._compiled.centred), []
    while (answer := optimise(milp)).status is Status.OPTIMAL:
        found.append(round(answer.bound))
        milp = cuts.excluding(milp, np.arange(2), np.rint(answer.x[:2]))
    assert found == list(range(9))


def test_a_conflict_is_named():
    x = Binary("x", shape=4)
    H = Const(x[0] <= x[2], "spare") + Const(x.sum() >= 3, "three") + Const(x[::2] + x[1::2] <= 1, "pair")
    with pytest.raises(InfeasibleError, match=r": 'three', 'pair\[0\]', 'pair\[1\]' cannot all hold"):
        H.compile().solve("highs")
    odd_cycle = Const(x[:3] != np.roll(x[:3], 1), "differ") + Const(x[3] >= x[0], "spare")
    with pytest.raises(InfeasibleError, match=r": 'differ\[0\]', 'differ\[1\]', 'differ\[2\]' cannot"):
        odd_cycle.compile().solve("highs")


def test_weights_do_not_matter():
    x = Binary("x", shape=3)
    model = (x @ [-3, -5, -4] + Const(x.sum() <= 2, weight=0.1)).compile()
    for each, optimum in [(model, -9), (model.fix({x[1]: 0}), -7), (model.fix({x: [1, 0, 0]}), -3)]:
        result = each.solve("highs")
        assert (result.best.energy, result.bound, result.optimal) == (optimum, optimum, True)
    assert "proven optimal" in repr(result)


def market_split():
    A = np.random.default_rng(0).integers(100, size=(6, 50))
    x, witness = Binary("x", shape=50), np.arange(50) % 2
    return (x.sum() + Const(A @ x == A @ witness)).compile(), {x: witness}


def test_out_of_time_it_keeps_the_start_and_claims_no_optimum():
    model, start = market_split()
    result = model.solve("highs", time_limit=0.2, initial=start)
    assert result.best.objective == 25 > result.bound and not result.optimal
    assert result.bound == np.floor(result.bound)
    with pytest.raises(QdslError, match="no samples; HiGHS had no proof within time_limit"):
        _ = (result := model.solve("highs", time_limit=0.05)).best
    with pytest.raises(IndexError, match="no samples; HiGHS had no proof within time_limit"):
        result[0]


def test_a_start_refutes_a_false_claim(monkeypatch):
    model, start = market_split()
    infeasible = Answer(Status.INFEASIBLE, None, None, np.inf)
    monkeypatch.setattr("qdsl.solve.proof.optimise", lambda *args, **options: infeasible)
    result = model.solve("highs", initial=start)
    assert result.best.objective == 25 > result.bound and "refutes" in result.info["unmet"]["optimal"]


def test_a_small_gap_is_no_proof_if_the_search_was_cut_short(monkeypatch):
    stopped = Answer(Status.STOPPED, None, None, 0.0)
    monkeypatch.setattr("qdsl.solve.proof.optimise", lambda *args, **options: stopped)
    assert not ((Integer("n", 0, 9) - 6.6) ** 2).compile().solve("highs", initial={"n": 6}).optimal


def test_ctrl_c_returns_the_best_so_far(monkeypatch, keyboard):
    import highspy

    def run(highs, run=highspy.Highs.run):
        threading.Timer(0.05, _thread.interrupt_main).start()
        return run(highs)

    model, start = market_split()
    monkeypatch.setattr(highspy.Highs, "run", run)
    result = model.solve("highs", time_limit=60, initial=start)
    monkeypatch.undo()  # the bound calls HiGHS again
    assert result.info["interrupted"] and result.best.objective == 25 and not result.optimal


def test_it_does_not_wait_for_a_step_that_ignores_the_clock(monkeypatch):
    import highspy

    def late(step):
        def stalled(*args):
            found = step(*args)
            assert released.wait(30)
            return found

        return stalled

    x, released = Binary("x", shape=30), threading.Event()
    worth, size = np.random.default_rng(0).integers(1, 1000, (2, 30))
    model = (Const(size @ x <= 5000) - worth @ x).compile()
    optimum = model.solve("highs").best.objective
    monkeypatch.setattr(highspy.Highs, "run", late(highspy.Highs.run))
    solving = model.solve("highs", time_limit=1)
    monkeypatch.setattr(Milp, "of", late(Milp.of))
    building = model.solve("highs", time_limit=0.01, initial={x: 0})
    released.set()
    assert solving.best.objective == optimum and "time_limit" in solving.info["unmet"]["optimal"]
    assert building.best.objective == 0 and "being written" in building.info["unmet"]["optimal"]


def test_what_it_cannot_take_is_named():
    a, q = Binary("a"), Binary("q", shape=(1100, 2))
    with pytest.raises(SizeError, match="'spread' has 1,208,900 products"):
        (Distance(np.arange(1100.0)[:, None], q, label="spread") + Const(OneHot(q))).compile().solve("highs")
    with pytest.raises(QdslError, match="placeholders"):
        (Placeholder("p") * a).compile().solve("highs")
    with pytest.raises(QdslError, match="not 'gurobi'"):
        a.compile().solve("gurobi")
    with pytest.raises(QdslError, match="no argument 'sweeps'"):
        a.compile().solve("highs", sweeps=3)
    assert a.compile().solve("highs", num_reads=3).info["unmet"] == {"num_reads": "HiGHS takes no num_reads"}


def test_a_conflict_of_reals_blames_their_grid():
    r, s = Real("r", 0, 0.3, steps=4), Real("s", 0, 0.3, steps=4)
    H = Const(r + s == 0.3, "sum") + Const(r >= 0.18, "low") + Const(r - s <= 0.12, "high")
    with pytest.raises(InfeasibleError, match="on the grid of 'r', 's'"):
        H.compile().solve("highs")


def test_a_loose_function_is_named_as_the_reason_for_no_proof(monkeypatch):
    monkeypatch.setattr("qdsl.solve.proof._MAX_ROUNDS", 3)
    result = Function(Integer("k", 0, 1000) / 100, np.cos, 0.1).compile().solve("highs")
    assert result.bound <= np.cos(3.14) and "tolerance" in result.info["unmet"]["optimal"]


def test_a_part_that_is_too_large_is_shown_by_its_title(monkeypatch):
    monkeypatch.setattr("qdsl.solve.proof._MAX_PRODUCTS", 3)
    x = Binary("x", shape=9)
    model = Const(x @ np.arange(9) * x[0] <= 20).compile()
    ((title, label),) = [each for each in model.labels.items() if "#" in each[1]]
    with pytest.raises(SizeError) as caught:
        model.solve("highs")
    assert repr(title) in str(caught.value) and label not in str(caught.value)


@pytest.mark.parametrize(("cap", "on", "objective"), [(0.501, 1, -0.5006), (0.5009, 0, -0.5)])
def test_a_long_grid_is_not_judged_by_its_relaxation(cap, on, objective):
    """Off the grid, the switch would pay in both cases."""
    w, switch = Real("w", 0, 1, steps=1000), Binary("switch")
    H = 0.0004 * switch - w + Const(w <= cap * switch + 0.5 * (1 - switch))
    result = H.compile().solve("highs")
    assert result.optimal and (result.best[switch], result.best.objective) == (on, pytest.approx(objective))
