"""The cheap forms of conditions: what they cost in bits, and what every violation must still pay."""

import itertools
import math
import random

import numpy as np
import pytest
from brute import energies, ground_states, patterns

import qdsl
from qdsl import Abs, Binary, Const, Integer, Max, Min, OneHot, ReLU, Spin
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.lowerings.conditions.signs import never_negative
from qdsl.testing import check

a, b, c, d = map(Binary, "abcd")
x, s, n = Binary("x", shape=10), Spin("s", shape=3), Integer("n", 0, 7)
p, q = (Integer(name, 0, 4, encoding="one_hot") for name in "pq")
u, v = (Integer(name, 1, 5, encoding="domain_wall") for name in "uv")
six = x[:6]


def extra_bits(model):
    layout = model._compiled.layout
    return model.num_variables - layout.widths[layout.variables].sum()


def paid(model, *expressions):
    """The least energy of each valid pattern of the user's bits, and the expressions' values there."""
    extra = extra_bits(model)
    samples = patterns(model.num_variables)
    least = energies(model, samples).reshape(-1, 2**extra).min(axis=1)
    assert least.min() >= -1e-9 * least.max()
    own = samples[:: 2**extra].astype(np.int8)
    valid = model._compiled.layout.decode(own)[1].all(axis=0)
    solutions = [model.decode([row])[0] for row in own[valid]] if expressions else []
    return least[valid], *(np.array([each[e] for each in solutions], dtype=float) for e in expressions)


FORMS = {
    "and": (a * b - c, "==", 0),
    "or": (a + b - a * b - c, "==", 0),
    "or by Max": (Max(a, b) - c, "==", 0),
    "or by complements": (1 - (1 - a) * (1 - b) - c, "==", 0),
    "and by Min": (Min(a, b) - c, "==", 0),
    "and by ReLU": (ReLU(a + b - 1) - c, "==", 0),
    "or of spins": (Max(s[0], s[1]) - s[2], "==", 0),
    "majority": (a * b + b * c + a * c - 2 * a * b * c - d, "==", 0),
    "xor": (Abs(a - b) - c, "==", 1),
    "or of three": (Max(a, Max(b, c)) - d, "==", 1),
    "not one of four values": (2 * a + b - 1, "!=", 0),
    "clause": (1 - a - b - c, "<=", 1),
    "even slack": (six.sum() - 4, "<=", 2),
    "odd slack": (six.sum() - 5, "<=", 2),
    "jump": (n - 3, "!=", 2),
    "independent set": ((six[1:] * six[:-1]).sum(), "==", 0),
    "vertex cover": (((1 - six[1:]) * (1 - six[:-1])).sum(), "==", 0),
    "all alike": (-((six[1:] - six[:-1]) ** 2).sum(), "==", 0),
    "all set": (six.sum() - 6, "==", 0),
    "switch": (n + 2 * a - 1000 * b, "<=", 0),
    "decimals": (3.113 * a + 3.207 * b + 2.931 * c + 3.301 * d - 7, "<=", 1),
    "no grid": (math.pi * a - math.e * b + 2**0.5 * c - 1, "<=", 1),
    "parity": (Spin("t", shape=6).prod() + 1, "==", 2),
    "one-hot, unequal": (p - q, "!=", 0),
    "one-hot, ordered": (2 * p - q - 1, "<=", 0),
    "one-hot, equal": (p - 3, "==", 0),
    "one-hot, apart": (2 - Abs(p - q), "<=", 0),
    "walls, unequal": (u - v, "!=", 0),
    "walls, ordered": (u - v + 1, "<=", 0),
    "walls, added": (u + v - 4, "<=", 0),
    "walls, equal": (u - v - 1, "==", 0),
    "wall and one-hot": (u - p, "!=", 0),
}


@pytest.mark.parametrize("scale", [1, 3e-5])
@pytest.mark.parametrize(("left", "relation", "bits"), FORMS.values(), ids=FORMS)
def test_a_form_is_small_and_a_weight_still_buys_the_square(left, relation, bits, scale):
    left = scale * left
    model = Const({"==": left == 0, "<=": left <= 0, "!=": left != 0}[relation], "it").compile()
    assert extra_bits(model) <= bits and model.guarantee.exact
    least, value = paid(model.reweight({"it": 3}), left)
    miss = {"==": np.abs(value), "<=": value.clip(0), "!=": scale * (np.abs(value) < scale / 2)}[relation]
    holds = miss < 1e-9 * scale
    assert np.abs(least[holds]).max() < 1e-6 * scale**2
    promised = np.maximum(miss[~holds] ** 2, model._compiled.program.enforcement.least[0])
    assert (least[~holds] >= 3 * promised * (1 - 1e-9)).all()


def test_the_and_gate_is_the_usual_one():
    expected = (a * b - 2 * (a + b) * c + 3 * c).compile().to_qubo()
    assert Const(a * b == c, weight=1).compile().to_qubo() == expected


def test_an_atom_in_a_gate_keeps_its_label_and_any_form_that_it_asks_for():
    model = check(a + b - 3 * c + Const(c == Max(a, b, label="or"), "gate")).model
    assert model.weights.keys() == {"or", "gate"} and not len(model.terms(origin="or"))
    assert model.reweight({"or": 2}).to_qubo() == model.to_qubo()
    assert extra_bits(check(Const(c == Max(a, b, bits=1))).model) > 0
    shared = Max(a, b + c)
    assert check(Const(d == shared) - 2 * shared * a + b).model.guarantee.exact


@pytest.mark.parametrize(("low", "high"), [(3, 3), (3, 4), (2, 4), (1, 4), (1, 5), (1, 7)])
def test_two_limits_share_a_slack_and_each_keeps_its_weight(low, high):
    total = n + six[:2].sum()
    H = Const(total >= low, "low") + Const(-2 * total >= -2 * high, "high", weight=0.25)
    model = H.compile().reweight({"low": 5})
    assert extra_bits(model) == max(0, (high - low).bit_length() - 1)
    assert model.weights == {"low": 5, "high": 0.25}
    assert len(model.terms(origin="low")) and len(model.terms(origin="high"))
    for weights in ({}, {"low": 0}, {"high": 0}):
        reweighted = model.reweight(weights)
        least, value = paid(reweighted, total)
        below, above = (low - value).clip(0), 2 * (value - high).clip(0)
        assert (least >= reweighted.weights["low"] * below**2 + reweighted.weights["high"] * above**2).all()
        assert not least[below + above == 0].any()
    assert list(model.decode([[0] * model.num_variables])[0].broken) == ["low"]
    assert check(Const(total >= low) + Const(total <= high) + (n - 4) * (x[0] - 0.5)).model.guarantee.exact


def test_limits_that_contradict_each_other_still_compile():
    assert check(Const(six.sum() >= 4) + Const(six.sum() <= 2)).optimum is None


def test_ranges_are_paired_element_by_element():
    y = Binary("y", shape=(3, 4))
    H = Const(y.sum(axis=1) >= [1, 2, 2]) + Const(y[::-1].sum(axis=1) <= [3, 3, 2]) + Const(y[0].sum() <= 3)
    model, totals = H.compile(), patterns(12).reshape(-1, 3, 4).sum(axis=2)
    holds = ((totals >= [1, 2, 2]) & (totals <= [2, 3, 3])).all(axis=1)
    assert extra_bits(model) == 1 and np.array_equal(paid(model)[0] == 0, holds)


@pytest.mark.parametrize("seed", range(6))
def test_a_slack_knows_the_one_hot_groups(seed):
    draw, y = np.random.default_rng(seed), Binary("y", shape=(2, 5))
    sizes = draw.integers(20, 25, size=y.shape) * [[1], [(-1) ** seed]]
    row = Const((sizes * y).sum() <= sizes.min(axis=1).sum() + 3, "row")
    H = (draw.integers(-9, 9, size=y.shape) * y).sum() + row + Const(OneHot(y))
    model, points = H.compile(), patterns(10).reshape(-1, 2, 5)
    assert extra_bits(model) <= 1 < extra_bits(row.compile()) and model.guarantee.exact
    assert all(each.feasible for each in ground_states(model))
    excess = ((points * sizes).sum(axis=(1, 2)) - sizes.min(axis=1).sum() - 3).clip(0)
    (least,) = paid((row + Const(OneHot(y), weight=0)).compile().reweight({"row": 1}))
    assert (least >= excess**2).all() and not least[
        (excess == 0) & (points.sum(axis=2) == 1).all(axis=1)
    ].any()


@pytest.mark.parametrize("seed", range(12))
def test_every_step_towards_an_equivalent_row_gains(seed):
    draw, y = np.random.default_rng(seed), x[: 3 + seed % 4]
    sizes = draw.uniform(1, 9, len(y)).round(2 + 5 * (seed % 2)) * draw.choice([-1, 1], len(y))
    limit = np.quantile(patterns(len(y)) @ sizes, 0.4) + 0.003
    model = Const(y @ sizes <= limit).compile()
    assert model.guarantee.exact and extra_bits(model) <= 4
    (least,), excess = paid(model), (patterns(len(y)) @ sizes - limit).clip(0)
    assert np.array_equal(least > 0, excess > 0)
    for at, bit in itertools.product(range(len(least)), range(len(y))):
        if excess[at] > excess[at ^ 1 << bit]:
            assert least[at] >= least[at ^ 1 << bit] + model._compiled.program.enforcement.least[0]


@pytest.mark.parametrize("condition", [u <= v, u + v >= 8, u == v, u != v, u != 3, u * v <= 6], ids=str)
def test_a_broken_wall_pays_no_less_than_the_mended_one(condition):
    model = (Const(condition, "it", weight=1) + u + v).compile().reweight({"u.encoding": 0, "v.encoding": 0})
    samples = patterns(8)
    mended = -np.sort(-samples.reshape(-1, 2, 4), axis=2).reshape(-1, 8)
    assert (energies(model, samples) >= energies(model, mended)).all()


def test_a_sum_is_never_called_positive_if_it_is_not():
    draw, points = random.Random(0), np.vstack([np.ones(32), patterns(5).T])
    symbols = Symbols.joined([Symbols.new(1, Role.ONE, 1, 1), Symbols.new(5, Role.VARIABLE, 0, 1, 1)])

    def literal():
        bit = Rows.of(np.array([draw.randint(1, 5)]))
        return bit if draw.random() < 0.5 else -bit + 1.0

    sums = [Rows.total([literal() * literal() * draw.randint(1, 3) for _ in range(5)], 1) for _ in range(150)]
    rows = symbols.simplify(Rows.stack(sums))
    assert never_negative(rows, symbols).all()
    lowered = (rows - (rows.evaluate(points).min(axis=1) + 1)).merged()
    assert not never_negative(lowered, symbols).any()


@pytest.mark.parametrize(
    ("encoding", "bits"), [("binary", 3), ("unary", 4), ("domain_wall", 4), ("one_hot", 5)]
)
def test_a_slack_takes_the_encoding_that_is_asked_for(encoding, bits):
    model = check(Const(six.sum() <= 4, encoding=encoding) - six @ np.arange(6)).model
    assert model.guarantee.exact and extra_bits(model) == bits
    assert check(Const(n != 4, encoding=encoding) + (n - 4) ** 2).model.guarantee.exact


@pytest.mark.parametrize("encoding", [None, "unary"])
def test_a_cap_on_a_slack_states_its_loss(encoding):
    total = Integer("m", 0, 40)
    for condition in (total <= 23, total != 17):
        model = check(Const(condition, "it", bits=2, encoding=encoding) - total).model
        assert extra_bits(model) <= 3 and model.guarantee.error > 0 and not model.guarantee.proven
        assert "'it': its slack has too few bits" in model.guarantee.reasons[0]
    assert Const(total <= 23, bits=4).compile().guarantee.exact


def test_the_derivation_says_what_was_done():
    H = Const(six.sum() >= 1, "low") + Const(six.sum() <= 5, "high") + Const(c == Abs(a - b), "xor")
    model = H.compile()
    shown = str(model.derivation())
    assert shown.count("shared with the opposite limit") == 2 and "the extra bit that makes the" in shown
    assert "the room that is left in the constraint" in shown
    assert "makes the penalty of xor quadratic" in " ".join(str(model.explain("xor.gate.bit0")).split())


def test_the_forms_survive_a_file(tmp_path):
    H = Const(six.sum() >= 1) + Const(six.sum() <= 5) + Const(c == Abs(a - b)) + Const(p != u) - six.sum()
    model = H.compile()
    model.save(tmp_path / "model.qdsl")
    loaded = qdsl.load(tmp_path / "model.qdsl")
    assert loaded.to_qubo() == model.to_qubo() and str(loaded.derivation()) == str(model.derivation())


def test_a_product_of_complements_is_one_kink():
    y, points = x[:8], patterns(8)
    mixed = math.prod(1 - y[i] if i != 2 else y[i] for i in range(8))
    for product, at in (((1 - y).prod(), 0), (math.prod(1 - y[i] for i in range(8)), 0), (mixed, 32)):
        model = (5 * product).compile()
        assert extra_bits(model) == 4 and np.array_equal(
            paid(model)[0], 5 * (points == points[at]).all(axis=1)
        )
    assert check((1 - six).prod() * (a - 0.5) + six.sum() / 8).model.guarantee.exact


def test_products_of_complements_along_an_axis():
    rows = np.stack([x[:6], x[1:7]])
    assert extra_bits(check((1 - rows).prod(axis=1) @ [3, -2] + six.sum() / 4).model) == 5
    model, points = ((2 - six).prod() - (1 - 2 * six).prod()).compile(), patterns(6)
    found = model.decode([model.encode({six: each}) for each in points])
    assert sorted(each.energy for each in found) == sorted((2 - points).prod(1) - (1 - 2 * points).prod(1))


def test_case_50_parity():
    model = Const(Spin("s", shape=16).prod() == -1).compile()
    assert model.num_variables <= 20 and model.guarantee.exact
    assert Const(1 + Spin("s", shape=60).prod()).compile().num_variables == 65


def test_case_51_long_products():
    y = Binary("y", shape=40)
    for product in ((1 - y).prod(), math.prod(1 - y[i] for i in range(40))):
        model = product.compile()
        assert extra_bits(model) <= 7 and model.guarantee.exact
        for values, expected in ((np.zeros(40), 1), (np.eye(40)[7], 0), (np.ones(40), 0)):
            assert model.decode(model.encode({y: values}))[0].energy == expected
    assert check(math.prod(x[:5] @ np.arange(k, k + 5) + 1 for k in range(6))).model.num_variables < 32


def test_cases_66_to_68_gates_clauses_and_ranges():
    parts = [Const(a * b == c), Const(c == Max(a, b)), Const(a + b + c >= 1)]
    parts.append(Const(x.sum() >= 3) + Const(x.sum() <= 4))
    assert [each.compile().num_variables for each in parts] == [3, 3, 4, 10]


def test_case_72_a_sum_that_is_never_negative():
    y, (i, j) = Binary("y", shape=300), np.random.default_rng(0).integers(150, size=(2, 900))
    model = (Const((y[i] * y[150 + j]).sum() == 0) - y.sum()).compile()
    assert model.num_variables == 300 and model.guarantee.exact


def test_case_73_unequal_one_hot_numbers():
    first, second = (Integer(name, 0, 8, encoding="one_hot") for name in "pq")
    model = (Const(first != second) + first + second).compile()
    assert model.num_variables == 18 and model.guarantee.exact


def test_case_74_equivalent_rows():
    found = check(-a - 2 * b + Const(300000.7 * a + 300000.9 * b <= 300000.8))
    assert found.model.guarantee.exact and found.ground_energy == -1
    assert check(Const(3.113 * a + 3.207 * b + 2.931 * c + 3.301 * d <= 7)).model.num_variables == 5


def test_a_half_size_slack_adds_no_rounding_to_whole_data():
    sizes, values = np.random.default_rng(0).integers(1, [[10**4], [10**5]], (2, 50))
    y = Binary("y", shape=50)
    assert (Const(y @ sizes <= sizes.sum() // 2) - y @ values).compile().guarantee.exact


def test_a_smaller_row_is_not_worth_a_far_heavier_given_weight():
    k, z, b = Integer("k", 0, 12), Integer("z", 0, 2), Binary("b")
    model = Const(20 * k + z - b > 119, weight=1).compile()
    assert 1 <= model.decode({k: 6, z: 0, b: 1})[0].energy <= 4
