"""Every reader shares one analysis, which costs the model nothing once it is gone."""

import gc
import pickle
import weakref
from collections import Counter

import numpy as np
import pytest

from qdsl import Binary, Const, Distance, Integer, OneHot, Placeholder, Spin
from qdsl.analysis import facts
from qdsl.analysis.facts import Analysis
from qdsl.analysis.groups import Groups
from qdsl.analysis.incidence import Components
from qdsl.analysis.limits import Limits
from qdsl.analysis.slopes import Gradient
from qdsl.hardware import penalties
from qdsl.hardware.penalties import Penalties


def mixed():
    """Groups, a permutation, a knapsack, and two conditions that only a reset mends."""
    rng = np.random.default_rng(0)
    q, p, x = Binary("q", shape=(4, 3)), Binary("p", shape=(3, 3)), Binary("x", shape=8)
    H = Distance(rng.normal(size=(4, 2)), q) + (p * rng.normal(size=(3, 3))).sum() + x @ rng.normal(size=8)
    H += Const(OneHot(q), "groups") + Const(OneHot(p), "rows") + Const(OneHot(p, axis=0), "columns")
    return H + Const(x[:4] @ [2, 1, 2, 1] <= 3) + Const(x[4] + x[5] == x[6] + x[7]) + Const(x[4] != x[6])


def test_each_structure_is_found_once(monkeypatch):
    calls = []

    def count(owner, name):
        find = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: calls.append((find, args[0])) or find(*args))
        return find

    structures = [count(each, "find") for each in (Groups, Limits, Components)]
    structures.append(count(Groups, "permutations"))
    bounds, conditioning = count(Gradient, "bounds"), count(facts, "is_ill_conditioned")
    from_terms = count(penalties, "has_one_hot_terms")

    model = mixed().compile()
    assert all(word in str(model.guarantee) for word in ("one-hot", "permutation", "dropping", "resetting"))
    assert "mending it under the rounded objective" in str(model.quantize(8, seed=0).guarantee)
    assert model.precision(bits=5).advice
    assert model.reweight({"rows": 50}).guarantee.proven and model.derivation().steps
    assert model.solve(seed=0, num_reads=1, sweeps=5).best.feasible

    assert [sum(find is each for find, _ in calls) for each in structures] == [
        1,
        1,
        1,
        2,
    ]  # the annealer's too
    assert sum(find is bounds and each.box is model._compiled.problem.ranges for find, each in calls) == 1
    assert set(Counter(problem for find, problem in calls if find is conditioning).values()) == {1}

    calls.clear()
    q = Binary("q", shape=(6, 3))
    (Distance(np.arange(6.0)[:, None], q) + Const(OneHot(q))).compile().quantize(6, seed=0)
    assert not any(find is from_terms for find, _ in calls)


def test_facts_are_neither_pickled_nor_kept_past_their_problem():
    problem = mixed().compile()._compiled.problem
    assert b"qdsl.analysis" not in pickle.dumps(problem)
    analysis, live = Analysis(problem), np.ones(len(problem.conditions), dtype=bool)
    found = [analysis.groups, analysis.permutations[0], analysis.slopes.lower]
    found += [analysis.limits, analysis.sides, analysis.components(live).of_variable]
    gradient, watched = weakref.ref(analysis.gradient), list(map(weakref.ref, [problem, *found]))
    del analysis, found
    gc.collect()
    assert gradient() is None and all(each() is not None for each in watched)
    del problem
    gc.collect()
    assert all(each() is None for each in watched)


def test_another_objective_shares_the_groups_and_not_the_slopes():
    x = Binary("x", shape=3)
    first = Analysis((x @ [1, 2, 3] + Const(OneHot(x))).compile()._compiled.problem)
    second = Analysis(first.with_objective(-first.problem.objective))
    assert second.groups is first.groups
    assert first.slopes.lower[1:4].tolist() == (-second.slopes.lower[1:4]).tolist() == [1, 2, 3]


x, s, p = Binary("x", shape=4), Spin("s", shape=3), Placeholder("p", lower=0, upper=1)


@pytest.mark.parametrize(
    ("H", "sizes"),
    [
        (Const(2 * x.sum() == 2), [4]),
        (Const(1 - x[0] - x[1] + 2 * x[0] * x[1]), [2]),
        (Const(s.sum() == -1), [3]),
        (Integer("n", 0, 4, encoding="one_hot"), [5]),
        (Const(x.sum() == 2), []),
        (Const(x[0] + 2 * x[1] + x[2] == 1), []),
    ],
)
def test_the_quantiser_knows_a_group_in_any_spelling(H, sizes):
    found = Penalties((H + x[0]).compile()._compiled)
    assert found.isolated(found.live).sizes.tolist() == sizes


def test_a_bit_that_binding_took_out_of_a_group_stays_out():
    model = (Const(x[0] + x[1] + p * x[2] == 1) - x @ [1, 2, 3, 4]).compile().bind(p=0)
    found = Penalties(model._compiled)
    assert set(found.isolated(found.live).ids) <= {0, 1}
    small = model.quantize(6, seed=0)
    best = small.decode(np.array(list(np.ndindex(2, 2, 2, 2))))
    assert min(best, key=lambda each: each.energy)[x].tolist() == [0, 1, 1, 1]
