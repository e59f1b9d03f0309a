"""``reweight`` by pattern and by factor."""

import re
import warnings

import numpy as np
import pytest

from qdsl import (
    Abs,
    Binary,
    Const,
    Integer,
    OneHot,
    Piecewise,
    Placeholder,
    QdslError,
    QdslWarning,
    ReLU,
    load,
)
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


wall, k = Integer("wall", 0, 4, encoding="domain_wall"), Integer("k", -2, 3)
INNER = {
    "degree reduction": 5 * x.prod() + 3 * x[:3].prod() - 2 * x.sum() + Const(x[0] + x[3] >= 1, "some"),
    "f.overlap": (ReLU(k - x[0], label="f") - 2) ** 2 + k,
    "f.order": Piecewise(wall, [0, 1, 2, 3, 4], [0, 3, -2, 4, 1], label="f") + n,
}


def printed_weights(model):
    return dict(re.findall(r"^(\S.*?)  .*  (\S.* \((?:derived|given)\))$", repr(model), re.MULTILINE))


@pytest.mark.parametrize("name", INNER)
def test_every_weight_that_is_printed_can_be_set(name):
    model = INNER[name].compile()
    before = printed_weights(model)
    assert name in before
    for part in before:
        heavy = model.reweight({part: 777})
        assert printed_weights(heavy)[part] == "777 (given)" and heavy.weights[part] == 777
        assert heavy.to_qubo() != model.to_qubo() and check(INNER[name], heavy).model.guarantee.exact


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("name", INNER)
def test_a_light_inner_weight_is_owned_up_to(name, scale, tmp_path):
    H = scale * INNER[name]
    model = H.compile()
    for weight in (1e-3, 0.1, 1, 3, 8, 50):
        light = model.reweight({name: weight * scale ** (name != "f.order")})
        check(H, light)
        assert weight > 1e-3 or not light.guarantee.exact
    assert light.guarantee.exact
    light = model.reweight({name: 1e-9})
    light.save(tmp_path / "model")
    assert load(tmp_path / "model").to_qubo() == light.to_qubo()
    assert not load(tmp_path / "model").guarantee.exact
    check(H, light.tighten("feasible"))
    with warnings.catch_warnings(action="ignore"):
        check(H, light.quantize(12, seed=0))


def test_the_reasons_say_which_of_an_atoms_weights_is_light():
    reason = INNER["f.overlap"].compile().reweight({"f.overlap": 0.5}).guarantee.reasons[0]
    assert reason.startswith("'f': its .overlap weight 0.5 is not proven")


def test_a_product_that_hides_a_violation_must_not_merely_tie():
    y = Binary("y", shape=6)
    H = Const(y[:3].prod() + y[3:].prod() + y[0] * y[3] * y[4] == 1) + y.sum()
    model = H.compile()
    needed = model._compiled.weights.needed.max()
    assert not check(H, model.reweight({"degree reduction": needed})).model.guarantee.proven


def test_inner_weights_follow_the_others_unless_they_are_named():
    H = INNER["degree reduction"] + INNER["f.overlap"]
    model = H.compile()
    assert list(model.weights) == ["f", "some"] and model.reweight(model.weights).guarantee.exact
    assert printed_weights(model.reweight({"*": 90}))["degree reduction"].endswith("(derived)")
    assert model.reweight({"deg*": 90}).weights["degree reduction"] == 90


def test_weights_for_each_product_outlast_fixing():
    H = x.prod() + x[:3].prod() + x[1:].prod() - x.sum()
    model = H.compile()
    weights = 9 + np.arange(model.num_variables - 4)
    each = model.reweight({"degree reduction": weights})
    assert each.weights["degree reduction"].tolist() == weights.tolist()
    assert check(H, each.fix({x[0]: 1})).model.weights == {"degree reduction": weights.max()}


def test_a_warning_quotes_the_guarantees_tolerance():
    y, data = Binary("y", shape=30), np.random.default_rng(0).random((3, 30)) * [[1], [100], [10]]
    with pytest.warns(QdslWarning) as caught:
        model = (Const(data @ y <= data.sum(axis=1) / 2, "cap") - y.sum()).compile()
    quoted = (
        re.search(r"to within ([\d.e-]*\d)", str(each)) for each in (caught[0].message, model.guarantee)
    )
    assert len({each[1] for each in quoted}) == 1
