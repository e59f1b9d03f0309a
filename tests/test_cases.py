"""Models that other QUBO tools get wrong. Each stands for a kind of fault."""

import gc
import itertools
import tracemalloc
from fractions import Fraction

import dimod
import numpy as np
import pytest

from qdsl import (
    Abs,
    Binary,
    Choice,
    Const,
    Distance,
    Indicator,
    Integer,
    Lookup,
    OneHot,
    Placeholder,
    QdslError,
    QdslWarning,
    Real,
    SizeError,
    Spin,
)
from qdsl.testing import check

a, b, c, d, x, y, z = map(Binary, "abcdxyz")


def minimum(H):
    found = check(H)
    assert found.model.guarantee.exact
    return pytest.approx(found.ground_energy), {tuple(state.values()) for state in found.ground_states}


def test_a_product_is_weighted_for_its_own_terms():
    H = 100 * a * b * c - 10 * (a + b + c)
    assert minimum(H)[0] == -20
    model = (H + x * y * z).compile()
    shares = [model.explain(bit).parts["degree reduction"] / 3 for bit in model.variables[6:]]
    assert sorted(shares) == [2, 101]


def test_products_inside_a_square():
    assert minimum(-(x + y + z) + 100 * (x * y + y * z - 1) ** 2) == (-2, {(1, 1, 0), (0, 1, 1)})


def test_factoring():
    p, q = Integer("p", 0, 7), Integer("q", 0, 7)
    assert minimum((15 - p * q) ** 2) == (0, {(3, 5), (5, 3)})


def test_a_product_of_spins_explains_its_auxiliary_bits():
    H = -Spin("s1") * Spin("s2") * Spin("s3")
    assert minimum(H)[0] == -1
    model = H.compile()
    (extra,) = model.variables[3:]
    assert "the product s1*s2*s3" in str(model.explain(extra))


@pytest.mark.parametrize(
    ("H", "energy", "states"),
    [
        (-a - b + Const(0.1 * a + 0.1 * b == 0.1), -1, {(0, 1), (1, 0)}),
        (-10 * a - 10 * b + Const(a + b == 1), -10, {(0, 1), (1, 0)}),
        (-(a + b + c) + Const(a + b + c + 4 * d == 4), 0, {(0, 0, 0, 1)}),
        (-a - 2 * b + Const(0.6 * a + 0.6 * b <= 1), -2, {(0, 1)}),
        (-a + Const(100 * a + 101 * b + 37 * c <= 150), -1, {(1, 0, 0), (1, 0, 1)}),
        (-(a + b + d) + Const(a * b + d <= 1), -2, {(1, 1, 0), (1, 0, 1), (0, 1, 1)}),
        (Integer("i", -3, 3), -3, {(-3,)}),
        ((Real("r", 0, 1, steps=8) - 0.3) ** 2, 0.0025, {(0.25,)}),
        (Abs(3 * a - 2), 1, {(1,)}),
        (100 * a * b * c * d - 10 * (a + b + c + d), -30, set(itertools.permutations((0, 1, 1, 1)))),
        (Abs(Real("r", -1, 1, bits=2)), 1 / 3, {(-1 / 3,), (1 / 3,)}),
    ],
    ids=repr,
)
def test_minima(H, energy, states):
    assert minimum(H) == (energy, states)


@pytest.mark.parametrize(
    "condition", [a + b <= 1, x <= y, 100 * a + 101 * b + 102 * c <= 150, x <= 50 * y, a != b], ids=repr
)
def test_no_slack_where_none_is_needed(condition):
    assert all(len(bit) == 1 for bit in check(Const(condition)).model.variables)


def test_what_always_holds_has_no_terms():
    model = Const(32 * z >= 0).compile()
    assert model.to_qubo() == ({("z", "z"): 0}, 0)
    assert len(model.terms()) == 0


def test_what_never_holds_is_refused():
    with pytest.raises(QdslError, match=r"'enough' can never hold.*0…2, and must be >= 3"):
        Const(a + b >= 3, "enough").compile()


def test_narrow_integers():
    assert Integer("i", 0, 1).compile().num_variables == 1
    five = Integer("i", 5, 5)
    assert five.compile().variables == []
    assert five.compile().solve().best[five] == 5


def test_a_square_keeps_the_lower_bound():
    samples = dimod.ExactSolver().sample((2 * Integer("x", 10, 13) ** 2).compile().to_bqm())
    assert sorted(samples.record.energy) == [200, 242, 288, 338]


def test_a_variable_that_cancels_still_decodes():
    model = (((2 * a - 1) * (2 * b + c - 1)) ** 2).compile()
    assert model.to_qubo() == ({("a", "a"): 0, ("b", "b"): 0, ("c", "c"): -1, ("b", "c"): 4}, 1)
    assert model.decode({"a": 1, "b": 0, "c": 1}).best[a] == 1


@pytest.mark.parametrize(("H", "offset"), [(0 * Placeholder("p"), 0), (0 * Placeholder("p") + 7, 7)])
def test_an_empty_model_solves(H, offset):
    assert H.compile().to_qubo() == ({}, offset)
    assert H.compile().solve().best.energy == offset
    assert H.compile().decode({}).best.objective == offset


def test_an_infeasible_sample_names_its_constraint():
    (solution,) = (-a - b + Const(a + b == 1, "one")).compile().decode({"a": 1, "b": 1})
    assert (solution.feasible, solution.objective, list(solution.broken)) == (False, -2, ["one"])


def test_what_is_missing_is_named():
    with pytest.raises(QdslError, match="lacks the bit 'b'"):
        (a + b).compile().decode({"a": 1})
    with pytest.raises(QdslError, match="'price'"):
        (Placeholder("price") * a).compile().to_bqm()


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_samples_are_read_by_label(vartype):
    v = Binary("v", shape=12)
    bits = np.arange(12) % 3 == 0
    samples = dimod.SampleSet.from_samples({f"v[{i}]": int(bits[i]) for i in range(12)[::-1]}, "BINARY", 0)
    assert (v.sum().compile().decode(samples.change_vartype(vartype)).best[v] == bits).all()


def test_constraints_that_share_a_label_are_both_judged():
    result = (Const(a == 1, "same") + Const(b == 1, "same")).compile().decode([[0, 1], [1, 0]])
    assert [solution.broken for solution in result] == [{"same": [0]}, {"same": [1]}]


@pytest.mark.parametrize("grow", [lambda H, v: v + H, lambda H, v: 1.0 * H + v])
def test_deep_sums_compile(grow):
    H = 0
    for element in Binary("v", shape=50_000):
        H = grow(H, element)
    assert (H.compile().to_arrays()[0] == 1).all()


def test_adding_in_place_leaves_the_original():
    H = a + b
    G = H
    H += x
    assert (G + y).compile().variables == ["a", "b", "y"]
    assert H.compile().variables == ["a", "b", "x"]


def test_compiling_leaks_nothing():
    H = Abs(a + b - 1) + Const(a + b + c <= 2)

    def held_after(times):
        for _ in range(times):
            H.compile().to_bqm()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(5)
    tracemalloc.start()
    try:
        assert -held_after(10) + held_after(60) < 50_000
    finally:
        tracemalloc.stop()


def test_a_weight_that_swamps_the_objective_warns():
    with pytest.warns(QdslWarning, match=r"float64 cannot hold both.*'heavy'"):
        model = (a - b + Const(a + b == 1, "heavy", weight=1e20)).compile()
    assert not model.guarantee.exact


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: Distance([[0.0], [np.nan]], Binary("q", shape=(2, 2))),
            r"points of Distance.*nan at \[1, 0\]",
        ),
        (lambda: Binary("v", shape=2) @ [1, np.inf], r"shape \(2,\)\) holds inf"),
        (lambda: Distance(np.zeros((3, 2)), Binary("q", shape=(4, 2))), r"\(3, 2\).*\(4, 2\)"),
        (lambda: Binary("v", shape=3).compile(), r"scalar.*\(3,\)"),
    ],
)
def test_bad_data_is_named(build, message):
    with pytest.raises(QdslError, match=message):
        build()


def test_a_huge_model_is_refused_before_it_is_built():
    H = Binary("v", shape=10**6).sum() ** 2
    tracemalloc.start()
    try:
        with pytest.raises(SizeError, match="499,999,500,000 terms"):
            H.compile()
        assert tracemalloc.get_traced_memory()[1] < 500e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("argument", [1 - 0.5 * a, 1 - 1.3 * a, 1 - 0.5 * a - 0.9 * b])
def test_a_weight_must_cover_a_coarse_slack(argument):
    H = Abs(argument, bits=1, method="wolfe") + Const(a == 0, "off")
    model = check(H).model
    assert model.guarantee.proven
    for weight in np.arange(0.05, 2, 0.05):
        check(H, model.reweight({"off": weight}))


def test_an_equality_off_the_grid_names_steps_that_work():
    with pytest.raises(QdslError, match=r"no grid point.*steps=252"):
        Const(Real("w", 0, 0.35, shape=4, steps=255).sum() == 1).compile()
    w = Real("w", 0, 0.35, shape=4, steps=252)
    model = Const(w.sum() == 1).compile()
    assert model.decode(model.encode({w: 0.25})).best.feasible


def test_constraints_alone_have_weight_one():
    q = Binary("q", shape=(2, 3))
    found = check(Const(OneHot(q), "rows") + Const(0.5 * q.sum(axis=0) <= 0.5, "columns"))
    assert found.model.weights == {"rows": 1, "columns": 1}
    assert found.ground_states_feasible


def test_logic_needs_no_big_m():
    n, m = Integer("n", 0, 9), Integer("m", 0, 7, shape=2)
    assert check((n - 4.2) ** 2 + Const((n <= 2) | (n >= 7))).ground_states == [{"n": 2}]
    found = check(m @ [-2, -1] - 9 * a + Const(a.implies(m.sum() <= 8)))
    assert (found.optimum, found.ground_states) == (-24, [{"a": 1, "m[0]": 7, "m[1]": 1}])
    assert check(3 * a + 2 * b + 4 * c - 5 * d + Const(d == (a | b | c))).optimum == -3
    assert check(n**2 - 14 * n + 20 * Indicator(n >= 5)).ground_states == [{"n": 4}]


def test_look_ups_and_division_need_no_variables_of_the_users():
    n = Integer("n", 0, 4)
    assert check(Lookup([7, 3, 9, 1, 8], n) + n).ground_states == [{"n": 1}, {"n": 3}]
    n = Integer("n", -4, 7)
    assert check(5 * (n // 3) - 1.5 * n).ground_states == [{"n": -4}]
    n = Integer("n", 1, 7)
    assert check(24 / n + 2 * n).optimum == 14
    w = Integer("w", -3, 3, shape=3)
    assert check(((w - [2, -1, 0.5]) ** 2).sum() + 1.5 * np.count_nonzero(w)).optimum == 2.75


def test_a_choice_of_numbers_is_a_number():
    assert check((Choice("c", [10, 22, 47, 100]) - 30) ** 2).optimum == 64


def test_a_forgotten_const_and_forgotten_parentheses_are_named():
    n = Integer("n", 0, 9)
    with pytest.raises(QdslError, match=r"Const\(n >= 5\).*Indicator\(n >= 5\)"):
        n**2 + (n >= 5)
    with pytest.raises(QdslError, match="need parentheses"):
        Const(n <= 2 | n >= 7)


def test_tables_meet_by_label_in_any_order():
    pd = pytest.importorskip("pandas")
    cost = pd.DataFrame([[4, 1], [2, 6]], ["north", "south"], ["day", "night"])
    extra = pd.DataFrame([[9, 0], [0, 0]], ["south", "north"], cost.columns)
    works = Binary("works", index=cost.index, columns=cost.columns)
    H = (cost * works + extra * works).sum() + Const(OneHot(works, axis=0)) + Const(OneHot(works, axis=1))
    found = check(H)
    assert found.optimum == 10 and found.ground_states[0]["works[north][day]"] == 1


@pytest.mark.parametrize(("step", "offset"), [("2500.7", "1e9"), ("0.37", "-1e6"), ("0.001", "12345.678")])
def test_fixing_keeps_a_tie_that_large_constants_leave(step, offset):
    n, limit = Integer("n", 0, 7, shape=2), float(3 * Fraction(step) - Fraction(offset))
    H = Const(float(step) * n.sum() - float(offset) >= limit) + n.sum()
    assert check(H, H.compile().fix({n[0]: 3})).ground_states == [{"n[1]": 0}]
