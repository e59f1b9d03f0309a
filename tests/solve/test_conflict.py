"""model.conflict(), against every assignment."""

import numpy as np
import pandas as pd
import pytest
from small_models import everything, feasible, small_models

from qdsl import AllDifferent, Binary, Const, InfeasibleError, Integer, OneHot, QdslError
from qdsl.solve import conflict


@pytest.fixture(params=["enumerated", "by HiGHS"])
def either_way(request):
    if request.param == "by HiGHS":
        request.getfixturevalue("no_enumeration")


def check(model, every):
    def pairs(found):
        return {(label, element) for label, elements in found.items() for element in elements}

    if (found := model.conflict()) is None:
        assert feasible(every)
        return 0
    broken = [pairs(each.broken) & pairs(found) for each in every]
    assert all(broken), "they can hold together"
    assert all({each} in broken for each in pairs(found)), "one is spare"
    return 1


def test_random_models(either_way):
    assert sum(check(*each) for each in small_models()) >= 1


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_random_rows_and_logic(unit, either_way):
    generator, n, found = np.random.default_rng(0), Integer("n", 0, 2, shape=4), 0
    for _ in range(4):
        A, B = generator.integers(-3, 4, (2, 4, 4))
        H = Const(unit * A @ n <= unit * (A.sum(axis=1) - 1), "rows")
        H += Const(((B @ n >= B.sum(axis=1)) | (n == 1)) & (n != np.roll(n, 1)), "logic")
        found += check(model := H.compile(), everything(model))
    assert found >= 2


def test_elements_are_named_by_label():
    need = pd.Series({"day": 1, "night": 2, "dawn": 0})
    works = Binary("works", index=["ann", "bob"], columns=need.index)
    H = Const(works.sum(axis=0) >= need, "cover") + Const(works.sum(axis=1) <= 1, "once")
    expected = {"cover": ["day", "night"], "once": ["ann", "bob"]}
    assert H.compile().conflict() == expected
    assert (H - Binary("z")).compile().fix({"z": 1}).conflict() == expected


def count_calls(monkeypatch):
    calls, witness = [], conflict._Conflict.witness
    monkeypatch.setattr(conflict._Conflict, "witness", lambda *args: calls.append(1) or witness(*args))
    return calls


def test_a_long_conflict_among_thousands_takes_few_calls(monkeypatch):
    calls, t, u = count_calls(monkeypatch), Integer("t", 0, 899, shape=301), Integer("u", 0, 7, shape=3000)
    H = Const(u[1:] + u[:-1] >= 3, "spare") + Const(t[1:] >= t[:-1] + 3, "after")
    assert H.compile().conflict() == {"after": list(range(300))} and len(calls) < 20


def test_one_that_the_relaxation_misses(monkeypatch):
    calls, q = count_calls(monkeypatch), Binary("q", shape=(1000, 2))
    H = Const(OneHot(q), "one") + Const(q[1:] + q[:-1] <= 1, "next") + Const(q[500] + q[502] <= 1, "skip")
    found = H.compile().conflict()
    assert found["one"] == [500, 501, 502] and len(found["next"]) == 4 and len(calls) < 100


def test_it_says_when_it_cannot_tell(monkeypatch):
    A, x = np.random.default_rng(0).integers(100, size=(6, 50)), Binary("x", shape=50)
    with pytest.raises(QdslError, match=r"cannot tell whether any assignment is feasible.*time_limit"):
        Const(A @ x == A.sum(axis=1) // 2).compile().conflict(time_limit=0.05)
    with pytest.raises(QdslError, match="positive number of seconds"):
        x.sum().compile().conflict(time_limit=0)
    monkeypatch.setattr("qdsl.solve.highs._CONFLICT_SECONDS", -1)
    with pytest.raises(InfeasibleError, match=r"Some may be spare: model.conflict\(\)"):
        Const(AllDifferent(Integer("n", 0, 2, shape=4))).compile().solve("highs")
