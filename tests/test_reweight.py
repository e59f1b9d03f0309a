"""``reweight`` by pattern and by factor."""

import numpy as np
import pytest

from qdsl import Abs, Binary, Const, Integer, OneHot, Placeholder, QdslError, ReLU, load
from qdsl.testing import check

x, n = Binary("x", shape=4), Integer("n", 0, 3, encoding="one_hot")
RULES = (
    Const(x @ [3, 5, 7, 2] <= 9, "cap")
    + Const(x[:2] + n <= 3, "cap two")
    + Const(OneHot(x[1:]), "one", weight=70)
    + Const(x[0] <= x[3], "star*")
)
H = 3 * ReLU(x @ [2, 3, 4, 5] - n - 4, method="wolfe", label="over") - x @ [9, 8, 7, 6] - 2 * n + RULES


def changed(model, before):
    return {k: v for k, v in model.weights.items() if not np.array_equal(v, before.weights[k])}


def test_patterns():
    model = H.compile()
    assert changed(model.reweight({"cap*": 0.5}), model) == {"cap": 0.5, "cap two": 0.5}
    assert changed(model.reweight({"star*": 0.5}), model) == {"star*": 0.5}
    assert model.reweight({"*": 90}).weights == dict.fromkeys(model.weights, 90)
    keys = {"cap": 1, "ca*": 2, "c*": 3}
    for order in (keys, dict(reversed(keys.items()))):
        assert changed(model.reweight(order), model) == {"cap": 1, "cap two": 2}


def test_a_label_that_ends_in_a_star_is_no_pattern():
    model = (Const(x[0] <= x[1], "a*") + Const(x[2] <= x[3], "ab") - x.sum()).compile()
    assert changed(model.reweight({"a*": 77}), model) == {"a*": 77}


@pytest.mark.parametrize("scale", [1e-7, 1, 1e7])
@pytest.mark.parametrize("factor", [0.01, 0.5, 3])
def test_a_factor_multiplies_what_was_derived(factor, scale):
    scaled = scale * H
    model = scaled.compile()
    other = model.reweight(factor=factor)
    expected = {k: v if k == "one" else factor * v for k, v in model.weights.items()}
    np.testing.assert_equal(other.weights, expected)
    assert other.to_qubo() == model.reweight(expected).to_qubo()
    assert other.guarantee.proven == (factor > 1)
    check(scaled, other)


def test_factors_compound_and_spare_named_weights():
    model = H.compile()
    twice = model.reweight({"cap": 5}, factor=0.5).reweight(factor=0.25)
    assert twice.weights["cap"] == 5 and twice.weights["star*"] == model.weights["star*"] / 8


def test_a_factor_outlasts_bind_fix_and_save(tmp_path):
    model = (RULES - Placeholder("p") * x.sum()).compile()
    model.reweight(factor=0.5).save(tmp_path / "model")
    for then in (lambda m: m.bind(p=40), lambda m: m.bind(p=3).fix({x[2]: 0})):
        assert then(load(tmp_path / "model")).weights["cap"] == then(model).weights["cap"] / 2 > 0


def test_tighten_and_quantize_derive_afresh():
    model = H.compile()
    light = model.reweight(factor=0.01)
    assert light.tighten("feasible").to_qubo() == model.tighten("feasible").to_qubo()
    assert light.quantize(12, seed=0).to_qubo() == model.quantize(12, seed=0).to_qubo()


def test_a_models_own_weights_change_nothing():
    a, b = Integer("a", 0, 9), Integer("b", 0, 9)
    atoms = (Placeholder("p", shape=2) @ Abs(a * [1, 2] - b, label="atoms") - 3) ** 2
    model = (atoms + RULES).compile().bind(p=[0, 2])
    assert model.weights["atoms"][0] == 0
    same = model.reweight(model.weights)
    assert same.to_qubo() == model.to_qubo() and same.guarantee.exact
    with pytest.raises(QdslError, match=r"atoms\[1\].* must be positive"):
        model.reweight({"atoms": 0})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a dict"),
        ({"weights": {"cop*": 1}}, "matches no label.*'cap'"),
        ({"weights": {"obj*": 1}}, "matches no label"),
        ({"weights": {"c*p": 1}}, "no part of the model"),
        ({"weights": {"cap*": [1, 2]}}, "'cap' has shape"),
        ({"weights": 0.5}, "expected a dict"),
        *(({"factor": each}, "positive number") for each in (0, -1, np.nan, np.inf, "2", [2], True)),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(QdslError, match=message):
        H.compile().reweight(**arguments)
