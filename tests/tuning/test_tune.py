"""``Model.tune``: what it gains, what it spends, and how the model that it returns behaves."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import dimod
import neal
import numpy as np
import pytest

from qdsl import Abs, Binary, Const, OneHot, Placeholder, QdslError, QdslWarning, Real, load
from qdsl.targets.qubo import coefficient_map, compiled

NEAL = neal.SimulatedAnnealingSampler()
QUICK = {"seed": 0, "num_sweeps": 300}
x = Binary("x", shape=40)
USE = np.random.default_rng(0).integers(1, 500, (2, 40))
WORTH = USE.sum(axis=0) // 2 + np.random.default_rng(1).integers(0, 250, 40)
KNAPSACK = Const(USE @ x <= 4000, "cap") - WORTH @ x


class Spy:
    """neal, which keeps what it was sent, and raises ``error`` in call number ``failing``."""

    parameters = NEAL.parameters

    def __init__(self, failing=0, error=None):
        self.sent, self.failing, self.error = [], failing, error

    def sample(self, bqm, **arguments):
        self.sent.append((bqm.copy(), arguments))
        if len(self.sent) == self.failing:
            raise self.error
        return NEAL.sample(bqm, **arguments)


@pytest.fixture(scope="module")
def tuned():
    return KNAPSACK.compile().tune(NEAL, calls=10, **QUICK)


def gap(model, sampler=NEAL):
    optimum = model.solve("highs").best.objective
    result = model.solve(sampler, num_reads=30, seed=1, **{"num_sweeps": 300} if sampler is NEAL else {})
    return min((each.objective - optimum) / abs(optimum) if each.feasible else np.inf for each in result)


def assignment():
    random, q = np.random.default_rng(0), Binary("q", shape=(4, 20))
    cost, use = random.integers(10, 50, q.shape), random.integers(5, 26, q.shape)
    return (cost * q).sum() + Const(OneHot(q, axis=0)) + Const((use * q).sum(1) <= use.sum(1) // 5)


def deviations():
    random, w = np.random.default_rng(0), Real("w", -4, 4, steps=32, shape=3)
    X = random.normal(size=(15, 3)).round(1)
    return Abs(X @ w - (X @ [1, -2, 0.5] + random.laplace(size=15)).round(1)).sum()


GAINS = {
    "knapsack": lambda: KNAPSACK,
    "off the grid": lambda: Const(np.sqrt(USE) @ x <= 200) - np.sqrt(WORTH) @ x,
    "between limits": lambda: KNAPSACK + Const(USE @ x >= 2500),
    "assignment": assignment,
    "deviations": deviations,
}


@pytest.mark.filterwarnings("ignore:.*has no grid")
@pytest.mark.parametrize("name", GAINS)
def test_fresh_reads_come_near_the_optimum_that_highs_proves(name):
    model = GAINS[name]().compile()
    assert gap(model.tune(NEAL, calls=15, **QUICK)) < 0.05 < gap(model)


def test_the_sampler_earns_it():
    assert gap(KNAPSACK.compile().tune(dimod.RandomSampler(), seed=0), dimod.RandomSampler()) > 0.08


@pytest.mark.filterwarnings("ignore:float64 cannot hold")
@pytest.mark.parametrize(("objective", "row"), [(1e-9, 1), (1e9, 1), (1, 1e-6), (1, 1e6)])
def test_the_scale_of_the_data_changes_nothing(tuned, objective, row):
    H = Const(row * USE @ x <= row * 4000) - objective * WORTH @ x
    other = H.compile().tune(NEAL, calls=10, **QUICK)
    assert other.to_arrays()[0] / objective == pytest.approx(tuned.to_arrays()[0], rel=1e-6)


@pytest.mark.parametrize("calls", [1, 2, 7, 12])
def test_it_returns_a_qubo_that_it_sent_and_the_first_is_the_models_own(calls):
    model, spy = KNAPSACK.compile().reweight(factor=2), Spy()
    found = model.tune(spy, calls=calls, num_reads=4, **QUICK)
    sent = [bqm for bqm, _ in spy.sent]
    assert len(sent) == calls and [each.call for each in found.tuning] == list(range(1, calls + 1))
    assert sent[0] == model.to_bqm() and found.to_bqm() == sent[found._compiled.tuning.chosen - 1]
    assert all(each["num_reads"] == 4 and each["num_sweeps"] == 300 for _, each in spy.sent)
    assert len({each["seed"] for _, each in spy.sent}) == calls


def test_the_models_own_qubo_wins_a_tie():
    model = (Const(x[:9] @ np.arange(3, 12) <= 12) - x[:9].sum()).compile()
    found = model.tune(dimod.ExactSolver(), calls=5)
    assert found.to_qubo() == model.to_qubo() and found.guarantee.exact and "model's own" in repr(found)


def test_no_call_is_spent_where_nothing_can_change():
    given = Const(USE @ x <= 4000, weight=1) - WORTH @ x
    assert [len(H.compile().tune(NEAL, **QUICK).tuning) for H in (x @ WORTH, given)] == [1, 1]
    assert len(x[0].compile().fix({x[0]: 1}).tune(Spy(1, ValueError)).tuning) == 0


def test_given_weights_stay():
    H = KNAPSACK + Const(x[:5].sum() == 2, "given", weight=777) + Const(x[5:].sum() <= 20, "set")
    model = H.compile().reweight({"set": 555})
    weights = model.tune(NEAL, calls=6, **QUICK).weights
    assert (weights["given"], weights["set"]) == (777, 555) and np.all(weights["cap"] < model.weights["cap"])


def test_it_lowers_once(monkeypatch):
    model, made, lower, build = KNAPSACK.compile(), [], compiled.lower, coefficient_map._built
    monkeypatch.setattr(compiled, "lower", lambda *args: made.append("lower") or lower(*args))
    monkeypatch.setattr(coefficient_map, "_built", lambda *args: made.append("map") or build(*args))
    model.tune(NEAL, calls=8, **QUICK)
    assert made == ["map", "lower", "map"]


def test_a_seed_repeats_it_with_or_without_an_executor(tuned):
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *arguments):
            self.submitted += 1
            return super().submit(*arguments)

    with Counting(2) as executor:
        again = KNAPSACK.compile().tune(NEAL, calls=10, executor=executor, **QUICK)
    assert again.to_qubo() == tuned.to_qubo() and executor.submitted == 10
    assert [each.qubo[:7] for each in again.tuning] == ["own", *["fitted"] * 7, "as call", "as call"]
    assert KNAPSACK.compile().tune(NEAL, calls=10, seed=1).to_qubo() != tuned.to_qubo()


@pytest.mark.parametrize("failing", [2, 6, 10])
@pytest.mark.parametrize("error", [ConnectionError("down"), KeyboardInterrupt()])
def test_a_failure_leaves_the_best_so_far(failing, error):
    spy = Spy(failing, error)
    with pytest.warns(QdslWarning, match=f"{failing - 1} of 10 calls were answered"):
        found = KNAPSACK.compile().tune(spy, calls=10, **QUICK)
    assert len(spy.sent) == failing == len(found.tuning) + 1
    assert (gap(found) < 0.05) == (failing > 2)


def test_a_first_call_that_fails_is_an_error():
    with pytest.raises(ConnectionError):
        KNAPSACK.compile().tune(Spy(1, ConnectionError()))


def test_a_time_limit_covers_every_call():
    assert len(KNAPSACK.compile().tune(NEAL, time_limit=1e-5, seed=0).tuning) == 1


@pytest.mark.parametrize("sampler", [NEAL, dimod.NullSampler()])
def test_nothing_feasible_is_a_warning(sampler):
    model = (Const(x.sum() == 3) + Const(x[:20].sum() == 2) + Const(x[20:].sum() == 2)).compile()
    with pytest.warns(QdslWarning, match="no sample was feasible"):
        assert not model.tune(sampler, calls=5).guarantee.error


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.tune(None), "instance of a dimod sampler"),
        (lambda model: model.tune("highs"), "instance of a dimod sampler"),
        (lambda model: model.tune(NEAL, calls=0), "calls"),
        (lambda model: model.tune(NEAL, calls=2.5), "calls"),
        (lambda model: model.tune(NEAL, seed=-1), "seed"),
        (lambda model: model.tune(NEAL, num_reads=0), "num_reads"),
        (lambda model: model.tune(NEAL, num_sweep=5), "is it 'num_sweeps'"),
        (lambda model: model.quantize(30).tune(NEAL), "tune before quantize"),
        (lambda model: (Placeholder("p") * x[0]).compile().tune(NEAL), "no value"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(QdslError, match=message):
        call(KNAPSACK.compile())


def test_it_owns_up(tuned):
    assert not tuned.guarantee.proven and "tuned: with true slacks" in tuned.guarantee.reasons[-1]
    text = repr(tuned)
    assert "Tuned in 10 calls" in text and "(tuned)" in text and "ighten" not in text


def test_what_would_change_h_is_an_error(tuned):
    with pytest.raises(QdslError, match="fix or bind before tune"):
        tuned.fix({x[0]: 1})
    with pytest.raises(QdslError, match="before tune"):
        tuned.to_pyqubo(compile=False)


def test_feasible_energies_are_objectives_and_the_problem_is_as_written(tuned):
    model = KNAPSACK.compile()
    best = model.solve("highs").best
    assert tuned.to_bqm().energy(tuned.encode({x: best[x]})) == pytest.approx(best.objective)
    assert tuned.to_cqm().is_equal(model.to_cqm()) and tuned.solve("highs").best.objective == best.objective
    assert tuned.tighten("feasible").to_qubo() == model.tighten("feasible").to_qubo()


def test_reweight_keeps_the_multipliers(tuned):
    def energies(model):
        return model.to_bqm(index_label=True).energies((bits, range(bits.shape[1])))

    bits = np.random.default_rng(0).integers(0, 2, (5, tuned.num_variables))
    without = energies(tuned.reweight({"cap": 0}))
    assert not np.allclose(without, -bits[:, :40] @ WORTH)
    assert energies(tuned.reweight(factor=3)) - without == pytest.approx(3 * (energies(tuned) - without))
    assert tuned.reweight(tuned.weights).to_qubo() == tuned.to_qubo()
    assert tuned.reweight({"cap": 1e3}).guarantee.exact


def test_quantize_keeps_the_gain(tuned):
    small = tuned.quantize(20, seed=0)
    assert gap(small) < 0.03 and small.tuning and not small.guarantee.proven
    assert small.weights["cap"] == pytest.approx(tuned.weights["cap"])


def test_copies_are_the_same_model(tuned, tmp_path):
    tuned.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(tuned))):
        assert copy.to_qubo() == tuned.to_qubo() and repr(copy) == repr(tuned)
        assert repr(copy.tuning) == repr(tuned.tuning)
        assert copy.reweight(factor=2).to_qubo() == tuned.reweight(factor=2).to_qubo()


def test_after_tighten_and_after_itself(tuned):
    tight = KNAPSACK.compile().tighten()
    found = tight.tune(NEAL, calls=8, **QUICK)
    assert found.num_variables == tight.num_variables < tuned.num_variables and gap(found) < 0.02
    assert "Tightened from" in repr(found) and "Tuned in" in repr(found)
    spy = Spy()
    assert gap(tuned.tune(spy, calls=5, **QUICK)) < 0.03 and spy.sent[0][0] == tuned.to_bqm()


def test_the_reports_take_it(tuned):
    linear = dict.fromkeys(tuned.variables, 0.0)
    for term in tuned.terms():
        if term.v is None or term.u == term.v:
            linear[term.u] += term.coefficient
    assert linear == pytest.approx(dict(tuned.to_bqm().linear))
    assert "cap" in repr(tuned.derivation()) and not tuned.precision(bits=4).ok
