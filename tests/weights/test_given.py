"""Where every weight is given, a QUBO is written with no proof, and nothing that it says comes late."""

import itertools
import pickle
import warnings

import numpy as np
import pytest

from qdsl import Binary, Const, Integer, Placeholder, QdslError, QdslWarning, load
from qdsl.targets.qubo import compiled

SIZE, WORTH = np.array([3, 5, 7, 2, 4]), np.array([4.0, 7.5, 9.0, -1.0, 5.0])
POINTS = np.array(list(itertools.product([0, 1], repeat=5)))
x = Binary("x", shape=5)


def knapsack(worth, weight):
    return (Const(SIZE @ x == 9, "full", weight=weight) - worth @ x).compile()


def unbound():
    return knapsack(Placeholder("worth", shape=5, lower=-np.inf), Placeholder("weight", lower=-np.inf))


def test_nothing_is_proven_until_it_is_asked_for(monkeypatch):
    family, proofs, derive = unbound(), [], compiled.derive_weights
    monkeypatch.setattr(compiled, "derive_weights", lambda *args: proofs.append(1) or derive(*args))
    models = [knapsack(WORTH, 30), family.bind(worth=WORTH, weight=30)]
    models.append(models[0].reweight({"full": 0.01}))
    assert [model.to_bqm().num_variables for model in models] == [5, 5, 5] and not proofs
    assert [model.guarantee.proven for model in models] == [True, True, False] and len(proofs) == 3


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_a_bound_model_is_the_one_written_with_numbers(scale, tmp_path):
    bound = unbound().bind(worth=scale * WORTH, weight=scale * 30)
    bound.save(tmp_path / "bound.qdsl")
    expected = scale * (30 * (POINTS @ SIZE - 9) ** 2 - POINTS @ WORTH)
    for model in (bound, pickle.loads(pickle.dumps(bound)), load(tmp_path / "bound.qdsl")):
        assert model.to_bqm().energies((POINTS, model.variables)) == pytest.approx(expected, rel=1e-11, abs=0)
        assert model.solve().best.objective == pytest.approx(-12.5 * scale)
        assert model.fix({x[1]: 0}).solve().best.objective == pytest.approx(-8 * scale)


def test_a_weight_that_swamps_the_objective_warns_at_once():
    family = unbound()
    for make in (
        lambda: knapsack(WORTH, 1e16),
        lambda: knapsack(WORTH, 30).reweight({"full": 1e16}),
        lambda: family.bind(worth=WORTH, weight=1e16),
        lambda: family.bind(worth=1e-16 * WORTH, weight=30),
    ):
        with pytest.warns(QdslWarning, match="float64 cannot hold"):
            model = make()
        with warnings.catch_warnings(action="error"):
            assert not model.guarantee.exact


def test_values_that_cancel_leave_a_small_objective():
    p, q, n = Placeholder("p"), Placeholder("q"), Integer("n", 0, 7)
    family = (p * n - q * n + Const(n == 3, weight=1e9)).compile()
    family.bind(p=2, q=1)
    with pytest.warns(QdslWarning, match="float64 cannot hold"):
        family.bind(p=1 + 1e-9, q=1)


def test_a_negative_weight_is_refused_at_once():
    with pytest.raises(QdslError, match="negative weight"):
        unbound().bind(worth=WORTH, weight=-1)
