"""Placeholders as an atom's weight, as the parameters of curves, and as divisors."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Function,
    Huber,
    Indicator,
    Integer,
    Lookup,
    Max,
    OneHot,
    Placeholder,
    QdslError,
    QLoss,
    ReLU,
    Spin,
    load,
)
from qdsl.testing import check

n, x, far = Integer("n", -3, 4), Binary("x", shape=2), Integer("far", 10**9, 10**9 + 3)
m = n + 2 * x[0]
small = Integer("small", -1, 2)
p, boxed = Placeholder("p"), Placeholder("p", lower=0.25, upper=8)

# Each is a function of a placeholder or of a number, with the placeholder and the values to try.
KEEP_BITS = {
    "weight": (lambda p: ReLU(m, weight=p) - n / 2, p, [0.1, 3]),
    "wolfe": (lambda p: Abs(m, weight=2 * p**2, method="wolfe") + Const(m >= 1), p, [0.3, 2]),
    "inner weight": (lambda p: n + Const(Max(m, x[1], weight=1 / p) >= 2), p, [0.01, 5]),
    "divisor": (lambda p: (m - 1) ** 2 / (2 * (p + 1) ** 2) + Const(OneHot(x)), p, [0, 0.3, 1e6]),
    "either sign": (lambda p: m * x[1] / p, Placeholder("p", lower=None), [-3, 1e-7]),
    "divided atoms": (lambda p: (ReLU(m) + Huber(m, 1)) / p - n, p, [0.3, 7]),
    "divided constraint": (lambda p: Const(OneHot(x), "one") / p - x.sum(), p, [0.5, 2]),
    "inside a square": (lambda p: (n / p - x[0]) ** 2, p, [3, 0.7]),
}
MODELS = KEEP_BITS | {
    "huber": (lambda p: Huber(m, p) - n, p, [1, 0.5, 100]),
    "huber of tiny data": (lambda p: 1e12 * Huber(1e-6 * m, p) - n, p, [2e-6]),
    "huber far from 0": (lambda p: Huber(far - 10**9 - n, p) + n, p, [2]),
    "huber subtracted": (lambda p: n - Huber(n, p), p, [1, 2.5, 9]),
    "huber in a condition": (lambda p: Const(Huber(small, p) <= 1.5) - small, p, [1, 6]),
    "qloss": (lambda p: QLoss(m, p) + n / 4, Placeholder("p", lower=None, upper=0), [0, -1.5, -50]),
    "qloss in logic": (lambda p: Const((QLoss(small, -p) > 0.4) | (x[0] == 1)) + x[0] - small, p, [0, 2]),
    "qloss subtracted": (lambda p: -QLoss(n, -p) - n, p, [0, 2]),
    "divided in an atom": (lambda p: ReLU(n / p - 1) - n / 3, boxed, [0.5, 1, 2]),
    "divided in a condition": (lambda p: Const(m / p <= 1) - m, boxed, [0.25, 1, 3]),
    "far and divided": (lambda p: ((far - 10**9) / p - n) ** 2, p, [3]),
    "quotient": (lambda p: (m // p - 1) ** 2, p, [1, 2, 3, 50]),
    "remainder": (lambda p: Const(m % p == 1) + n, boxed, [2, 5]),
    "remainder of a natural": (lambda p: Const(2 * x[0] + (n + 3) % p == 3) + n, p, [2, 4]),
    "remainder in logic": (lambda p: Const((n % p == 0) | (x[0] == 1)) + 3 * x[0] - n, boxed, [1, 3]),
    "remainder as an index": (lambda p: Lookup([5, 1, 4, 0, 3, 3, 9, 2], n % p), boxed, [3, 4]),
    "quotient in others": (
        lambda p: Indicator(n // p > 0) + Function(n // p, np.cos, tolerance=1e-3),
        p,
        [2],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_bound_model_is_the_one_with_the_number(name):
    make, placeholder, values = MODELS[name]
    unbound = make(placeholder).compile()
    assert "unbound" in repr(unbound) and unbound.num_interactions >= 0
    for value in values:
        bound = unbound.bind(p=value)
        found, plain = check(make(placeholder), bound), check(make(value))
        assert found.optimum == pytest.approx(plain.optimum) and found.ground_states == plain.ground_states
        assert bound.guarantee.proven == plain.model.guarantee.proven
        assert bound.guarantee.error == pytest.approx(plain.model.guarantee.error)
        assert bound.solve(seed=0).best.objective == pytest.approx(plain.optimum)
        if name in KEEP_BITS:
            assert bound.variables == unbound.variables
        elif placeholder is not boxed:
            assert bound.num_variables == plain.model.num_variables


@pytest.mark.parametrize(
    "name", ["wolfe", "inner weight", "divisor", "huber subtracted", "qloss", "remainder"]
)
def test_unbound_models_are_kept_whole(name, tmp_path):
    make, placeholder, values = MODELS[name]
    H = make(placeholder)
    model, feed = H.compile(), {"p": values[-1]}
    model.save(tmp_path / "model")
    copies = load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    for each in (*copies, pickle.loads(pickle.dumps(H)).compile()):
        assert each.to_qubo(feed_dict=feed) == model.to_qubo(feed_dict=feed)
        assert repr(each) == repr(model)
    model.bind(**feed).save(tmp_path / "bound")
    assert load(tmp_path / "bound").to_qubo() == model.to_qubo(feed_dict=feed)


@pytest.mark.parametrize("name", ["wolfe", "divided atoms", "huber", "remainder"])
def test_a_bound_model_takes_every_later_step(name):
    make, placeholder, values = MODELS[name]
    H, feed = make(placeholder), {"p": values[-1]}
    model = H.compile().fix({x[0]: 1}).bind(**feed)
    optimum = check(H, model).optimum
    assert check(H, H.compile().bind(**feed).fix({x[0]: 1})).optimum == optimum
    assert check(H, model.tighten()).optimum == pytest.approx(optimum)
    assert model.solve("highs").best.objective == pytest.approx(optimum)
    assert model.solve(num_reads=4, seed=0).best.objective == pytest.approx(optimum)
    check(H, model.quantize(16, seed=0))


def test_arrays_are_bound_by_label_and_in_parts():
    names = pd.Index(["a", "b"])
    v, delta = Integer("v", -3, 3, index=names), Placeholder("delta", index=names[::-1])
    H = (Huber(v, delta) - v / (delta + p)).sum()
    model = H.compile().bind(**{"delta[a]": 1}).bind(p=1).bind(**{"delta[b]": 2})
    best = model.decode(model.encode({v: [3, -3]}))[0]
    assert best.objective == best.energy == 2.5 - 3 / 2 + 4 + 3 / 3
    assert best[Huber(v, delta)].tolist() == [2.5, 4] and best[v // delta == -2].tolist() == [False, True]


def test_a_dense_form_stays_dense_under_a_divisor():
    s = Spin("s", shape=70)
    divided = (Distance(np.arange(70), s) / p).compile()
    assert divided._compiled.problem.pairwise
    expected = Distance(np.arange(70), s).compile().to_arrays()[1] / 4
    assert abs(divided.bind(p=4).to_arrays()[1] - expected).max() == 0


def test_a_placeholder_with_one_value_needs_no_binding():
    two = Placeholder("two", lower=2, upper=2)
    assert check(Huber(m, two) + n // two + ReLU(m, weight=two) / two).model.guarantee.exact


def test_an_unbound_guarantee_claims_nothing_that_a_value_could_break():
    weighted = ReLU(m, weight=boxed).compile()
    assert weighted.guarantee.error >= weighted.bind(p=0.25).guarantee.error > 0
    assert "waits for a placeholder" in weighted.guarantee.reasons[0]
    assert not Huber(m, p).compile().guarantee.exact


def test_pyqubo_takes_a_weight_and_says_why_not_the_others():
    pytest.importorskip("pyqubo")
    model = ReLU(m, weight=2 * p + 1).compile()
    assert model.to_pyqubo().to_bqm(feed_dict={"p": 3}).is_almost_equal(model.to_bqm(feed_dict={"p": 3}))
    divided = (m / p).compile()
    assert divided.bind(p=4).to_pyqubo().to_bqm().is_almost_equal(divided.to_bqm(feed_dict={"p": 4}))
    with pytest.raises(QdslError, match="PyQUBO cannot divide by p"):
        divided.to_pyqubo()
    with pytest.raises(QdslError, match="bits depend on its placeholders"):
        Huber(m, p).compile().to_pyqubo()


@pytest.mark.parametrize(
    ("H", "value", "message"),
    [
        (ReLU(m, weight=p), 0, "the weight of ReLU, p, must be positive, not 0"),
        (ReLU(m, weight=p - 2), 1, "must be positive, not -1"),
        (Huber(m, p), 0, "the delta of Huber, p, must be positive"),
        (-Huber(m, 1 - p), 3, "the delta of Huber"),
        (QLoss(m, p - 1), 2, "the q of QLoss, p - 1, must be at most 0, not 1"),
        (m / (p - 2), 2, "the divisor, p - 2, must be other than 0"),
        (m / p, 1e-320, "must be other than 0"),
        (m // p, 0, "a whole number above 0, not 0"),
        (m // p, 1.5, "a whole number above 0, not 1.5"),
    ],
)
def test_bad_values(H, value, message):
    model = H.compile()
    with pytest.raises(QdslError, match=message):
        model.bind(p=value)
    with pytest.raises(QdslError, match=r"placeholders \['p'\] have no value"):
        model.to_qubo()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Huber(m, n + p), "arithmetic on placeholders"),
        (lambda: ReLU(m, weight=Abs(p)), "arithmetic on placeholders"),
        (lambda: ReLU(m, weight=Placeholder("w", shape=2)), "one positive number"),
        (lambda: QLoss(m, p), "must be at most 0, and runs from 0 to inf"),
        (lambda: Const(m / p <= 1), "the divisor p .* keep it from 0"),
        (lambda: m % p, "grows with its divisor"),
        (lambda: m / (x[1] + boxed), "beside a variable"),
        (lambda: (n / 2) // p, "may be a fraction"),
        (lambda: Huber(m * p, p), "'p' is inside an atom .* needs both bounds"),
    ],
)
def test_bad_uses(make, message):
    with pytest.raises(QdslError, match=message):
        make().compile()
