"""PyQUBO's expressions in, and models out to it."""

import itertools
import sys

import dimod
import numpy as np
import pytest

from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Huber,
    Integer,
    OneHot,
    Placeholder,
    QdslError,
    Real,
    ReLU,
    Spin,
    from_pyqubo,
)
from qdsl.compat import pyqubo as compat

pyqubo = pytest.importorskip("pyqubo")


def assert_same(first, second):
    assert set(first.variables) == set(second.variables)
    gap = first - second
    assert max(map(abs, [gap.offset, *gap.linear.values(), *gap.quadratic.values()])) < 1e-9


def least_energies(bqm, labels):
    least = {}
    samples = dimod.ExactSolver().sample(bqm)
    rows = samples.record.sample[:, [samples.variables.index(label) for label in labels]]
    for key, energy in zip(map(tuple, rows.tolist()), samples.record.energy.tolist(), strict=True):
        least[key] = min(energy, least.get(key, np.inf))
    return least


x, s, lam = Binary("x", shape=3), Spin("s", shape=4), Placeholder("lam")
n, w = Integer("n", -1, 2, encoding="one_hot"), Real("w", -1, 1, steps=4)
p = Placeholder("p", shape=2, lower=0, upper=3)
cost = x @ [3, -1, 2]


@pytest.mark.parametrize(
    "H",
    [
        cost + Const(OneHot(x), "one") + 0 * s[0] + 4,
        cost + lam * Const(x @ [2, 3, 4] <= 5, "cap") + lam * x[0] * 0,
        cost + Const(x[:2] == x[2], "tie", weight=p) + Const(x <= n, "under", weight=[50, 60, 70]),
        p[0] * ReLU(cost - 1) + lam * Abs(w) + Huber(w + x[0], 1),
        (cost - p[1]) ** 2 + Const(x.sum() <= p[0], "limit"),
        5 * x.prod() - s.prod() + s[0] * s[1] * w + Const(x[0] * x[1] + s[0] * x[2] == 1, "curved"),
        lam * Distance(np.random.default_rng(0).random((4, 2)), s),
        p[0] * Distance(np.random.default_rng(0).random((66, 2)), Spin("t", shape=66)),
    ],
    ids=range(8),
)
def test_pyqubo_gives_the_same_qubo(H):
    model = H.compile()
    exported = model.to_pyqubo()
    assert isinstance(exported, pyqubo.Model)
    names = {each.name for each in model._compiled.problem.catalog.declarations}
    # A derived weight covers a placeholder's whole range, so it is held for the comparison.
    weights = model._compiled.weights.value
    derived = {"limit": weights[1:2], "n.encoding": weights[-1:]}
    reweighted = {label: weight[0] for label, weight in derived.items() if label in model.weights}
    for factor, pair in ((2.5, [3, 1]), (7, [1, 2])):
        values = {name: value for name, value in (("lam", factor), ("p", pair)) if name in names}
        bound, feed = model.bind(**values), {"lam": factor, "p[0]": pair[0], "p[1]": pair[1]}
        assert_same(exported.to_bqm(feed_dict=feed), bound.reweight(reweighted).to_bqm())
        assert_same(bound.to_pyqubo().to_bqm(), bound.to_bqm())


def test_a_quantised_model_goes_with_its_rounded_coefficients():
    model = (x @ [0.31, 1.7, 2.2] + Const(OneHot(x), "one")).compile().quantize(4, seed=0)
    exported = model.to_pyqubo()
    assert_same(exported.to_bqm(), model.to_bqm())
    decoded = exported.decode_sample(dict.fromkeys(model.variables, 1), "BINARY")
    assert decoded.constraints() == {"one": (False, 4)}


def test_an_override_replaces_a_placeholder_weight():
    model = (cost + lam * Const(OneHot(x), "one") + p[0] * x[0]).compile().reweight({"one": 9})
    feed = {"lam": 100, "p[0]": 2}
    assert_same(model.to_pyqubo().to_bqm(feed_dict=feed), model.bind(**feed).to_bqm())


@pytest.mark.parametrize("weight", [None, lam, [0, 5]])
def test_constraints_are_judged_under_their_labels(weight):
    tie = Const(0.1 * x[:2] + 0.2 * x[2] == 0.3 * x[1], "tie", weight=weight)
    model = (cost + tie + Const(x.sum() <= 5, "loose") + Const(x[0] + x[1] <= 1, "apart") + n).compile()
    exported, bound = model.to_pyqubo(), model.bind(**({"lam": 0} if weight is lam else {}))
    samples = dimod.ExactSolver().sample(bound.to_bqm())
    for decoded in exported.decode_sampleset(samples, feed_dict={"lam": 0}):
        solution = bound.decode(decoded.sample)[0]
        assert set(decoded.constraints()) == {"tie", "loose", "apart", "n.encoding"}
        assert set(decoded.constraints(only_broken=True)) == set(solution.broken)
        assert "n.encoding" in solution.broken or decoded.subh["n"] == solution[n]


def test_separate_penalties_with_one_label_share_no_bit():
    a, b, c = (pyqubo.Binary(f"x[{i}]") for i in range(3))
    first, second, third = (
        H.compile().to_pyqubo(compile=False)
        for H in (ReLU(x.sum() - 1, label="r"), ReLU(2 - x.sum(), label="r"), -ReLU(x.sum() - 1, label="r"))
    )
    for H in (a * b + first + 2 * second + third - c, first + (2 * second + third + a * b - c) * 1):
        least = least_energies(H.compile().to_bqm(), ["x[0]", "x[1]", "x[2]"])
        assert least == {bits: 2 * max(0, 2 - sum(bits)) + bits[0] * bits[1] - bits[2] for bits in least}


def test_separate_penalties_agree_on_the_bits_of_a_number():
    k = Integer("k", -2, 3)
    terms = [H.compile().to_pyqubo(compile=False) for H in (Abs(k), 10 * ReLU(k - 1), 100 * k)]
    least = least_energies(sum(terms).compile().to_bqm(), ["k.bit0", "k.bit1", "k.bit2"])
    for bits, energy in least.items():
        value = -2 + np.dot(bits, [1, 2, 2])
        assert energy == abs(value) + 10 * max(0, value - 1) + 100 * value


def test_what_pyqubo_cannot_hold_is_an_error(monkeypatch):
    with pytest.raises(QdslError, match="weight of 'one"):
        (lam * x.sum() + Const(OneHot(x), "one")).compile().to_pyqubo()
    with pytest.raises(QdslError, match="strings"):
        Binary((0, 1)).compile().to_pyqubo()
    monkeypatch.setitem(sys.modules, "pyqubo", None)
    with pytest.raises(ImportError, match="pip install pyqubo"):
        cost.compile().to_pyqubo()


def test_an_expression_keeps_its_spins_and_every_digit():
    t, u, a = pyqubo.Spin("t"), pyqubo.Spin("it's') + u"), pyqubo.Binary("a * b")
    H = from_pyqubo(t * u * (1 / 3) + 1e-9 * a + 0 * pyqubo.Binary("idle"))
    model = (H + Spin("t") + Spin("it's') + u") * 0).compile()
    assert model.to_qubo()[0]["a * b", "a * b"] == 1e-9
    assert model.to_ising()[1] == {("it's') + u", "t"): 1 / 3} and "idle" in model.variables


@pytest.mark.parametrize("seed", range(10))
def test_a_polynomial_of_high_degree_comes_in_unreduced(seed):
    rng = np.random.default_rng(seed)
    terms = [(rng.normal() * 100, rng.choice(5, rng.integers(1, 6), replace=False)) for _ in range(5)]

    def polynomial(values):
        return sum(np.prod([values[i] for i in ids]) * coef for coef, ids in terms)

    mine = [Binary("a"), Binary("b"), Binary("c"), Spin("d"), Spin("e")]
    peers = [*map(pyqubo.Binary, "abc"), *map(pyqubo.Spin, "de")]
    model = (from_pyqubo(polynomial(peers)) + 0 * sum(mine)).compile()
    assert model.guarantee.exact and not any(" * " in label for label in model.variables)
    for point in itertools.product(*[(0, 1)] * 3, *[(-1, 1)] * 2):
        solution = model.decode(model.encode(dict(zip(mine, point, strict=True))))[0]
        assert solution.energy == pytest.approx(polynomial(point))


def test_placeholders_stay_alive_unless_fed():
    a, t, m, k = pyqubo.Binary("a"), pyqubo.Spin("t"), pyqubo.Placeholder("m"), pyqubo.Placeholder("k")
    H = 0.1 * a + m * pyqubo.Constraint((a + 0.3 * t - 1) ** 2, "c") + k * a * t
    feed = {"m": 2.5, "k": 0.7}
    wanted = H.compile().to_bqm(feed_dict=feed)
    assert_same(from_pyqubo(H).compile().to_bqm(feed_dict=feed), wanted)
    assert_same(from_pyqubo(H, {"m": 2.5}).compile().bind(k=0.7).to_bqm(), wanted)
    assert_same((from_pyqubo(H.compile(), feed, spins=["t"]) + 0 * Spin("t")).compile().to_bqm(), wanted)
    for curved in (m * k * a, (a - m) ** 2):
        with pytest.raises(QdslError, match="feed_dict"):
            from_pyqubo(curved)


def test_a_compiled_model_comes_in_as_its_qubo():
    a, b, c = map(pyqubo.Binary, "abc")
    model = (a * b * c + pyqubo.OneHotEncInteger("n", (0, 2), 5)).compile(strength=7)
    assert_same(from_pyqubo(model).compile().to_bqm(), model.to_bqm())


def test_the_stand_in_comes_in_with_its_penalties():
    H = [2 * P.OneHotEncInteger("n", (0, 2), 5) for P in (compat, pyqubo)]
    assert_same(*(from_pyqubo(each).compile().to_bqm() for each in H))


def test_bad_sources_are_errors():
    a, b, c = map(pyqubo.Binary, "abc")
    for source, options, message in (
        ({("a", "a"): 1}, {}, "not dict"),
        (a.compile(), {"spins": ["z"]}, "'z'"),
        (a * b * c + 1.0 * (pyqubo.Binary("a * b") + pyqubo.Binary("b * a")), {}, "two meanings"),
    ):
        with pytest.raises(QdslError, match=message):
            from_pyqubo(source, **options)


@pytest.mark.parametrize("scale", [1, 1e-4, 1e6])
def test_constraints_come_in_under_their_labels(scale):
    v, t, m = pyqubo.Array.create("v", 3, "BINARY"), pyqubo.Spin("t"), pyqubo.Placeholder("m")
    cost = (v.dot([1 / 3, -0.7, 2]) + v[0] * t) * scale
    n = pyqubo.OneHotEncInteger("n", (0, 1), 4 * scale)
    rows = pyqubo.Constraint((sum(v) - 1) ** 2, "one") + 0.5 * pyqubo.Constraint(v[0] * v[1] * v[2], "it's")
    H = cost + 2 * m * rows + pyqubo.Constraint(1 - t, "up") * (3 * scale) + (0 * n) * n
    feed, theirs = {"m": 5 * scale}, H.compile(strength=0)
    for model in (from_pyqubo(H).compile().bind(**feed), from_pyqubo(H, feed).compile()):
        weights = {"one": 10, "it's": 5, "up": 3, "n_const": 8}
        assert {label: model.weights[label] / scale for label in weights} == pytest.approx(weights)
        for point in itertools.product((0, 1), repeat=6):
            sample = dict(zip(["v[0]", "v[1]", "v[2]", "t", "n[0]", "n[1]"], point, strict=True))
            solution, decoded = (
                model.decode(sample, "BINARY")[0],
                theirs.decode_sample(sample, "BINARY", feed),
            )
            assert set(solution.broken) == set(decoded.constraints(only_broken=True))
            paid = sum(weights[label] * scale * value for label, (_, value) in decoded.constraints().items())
            alone = cost.compile().energy({k: sample[k] for k in list(sample)[:4]}, "BINARY")
            assert solution.objective == pytest.approx(alone, abs=1e-12 * scale)
            assert solution.energy == pytest.approx(alone + paid, abs=1e-12 * scale)


def test_what_no_const_states_stays_a_plain_term():
    a, b, c, C = pyqubo.Binary("a"), pyqubo.Binary("b"), pyqubo.Binary("c"), pyqubo.Constraint
    for odd in (
        C((a / 3 + 2 * b / 3 - 1) ** 2, "digits"),
        C(a + b, "own condition", lambda value: value <= 1),
        C(a + b + 1, "never"),
        C(a + b - 1, "negative"),
        -2 * C(a * b, "reward"),
        c * C(a + 0, "factor"),
        C(a * b, "twice") + C(b * c, "twice"),
        C(a * b, "cut') short"),
        C(pyqubo.Placeholder("p") * a, "open"),
    ):
        H = 1.0 * odd + 2 * C(a * c, "kept")
        model = from_pyqubo(H).compile()
        assert set(model.weights) == (set() if "cut" in repr(odd) else {"kept"})
        feed = {"p": 2} if "open" in repr(odd) else {}
        assert_same(model.to_bqm(feed_dict=feed), H.compile().to_bqm(feed_dict=feed))


@pytest.mark.parametrize(
    ("use", "on_numbers", "is_kept"),
    [
        (lambda H, y: 2 * H + y, lambda H, y: 2 * H + y, True),
        (lambda H, y: -H + y, lambda H, y: -H + y, False),
        (lambda H, y: y - 3 * (H + y), lambda H, y: y - 3 * (H + y), False),
        (lambda H, y: H * y, lambda H, y: H * y, False),
        (lambda H, y: H**2 + y, lambda H, y: H**2 + y, False),
        (lambda H, y: ReLU(H - 2) + y, lambda H, y: max(H - 2, 0) + y, False),
    ],
)
def test_an_imported_hamiltonian_is_still_a_number(use, on_numbers, is_kept):
    a, b = pyqubo.Binary("a"), pyqubo.Binary("b")
    H = from_pyqubo(a + 3 * pyqubo.Constraint((a + b - 1) ** 2, "one"))
    model = use(H, Binary("y")).compile()
    assert ("one" in model.weights) == is_kept
    for i, j, y in itertools.product([0, 1], repeat=3):
        energy = model.to_bqm().energy(model.encode({"a": i, "b": j, "y": y}))
        assert energy == on_numbers(i + 3 * (i + j - 1) ** 2, y)
