"""Each weight rule at its limit, the words of the guarantee, and models at the edges of its proofs."""

import itertools

import dimod
import numpy as np
import pytest

from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Function,
    Integer,
    OneHot,
    Placeholder,
    QdslError,
    QdslWarning,
    QLoss,
    Real,
    ReLU,
    SizeError,
    Spin,
)
from qdsl.testing import check

a, b, c, z = map(Binary, "abcz")
x, q = Binary("x", shape=4), Binary("q", shape=(2, 2))
hot = Integer("n", 0, 3, encoding="one_hot")


@pytest.mark.parametrize(
    ("objective", "condition", "limit", "why"),
    [
        (-(x @ [9, 5, 4, 1]), OneHot(x), 5, "one-hot group"),
        (x @ [9, 5, 4, 3], OneHot(x), 3, "one-hot group"),
        (-(x @ [9, 5, 4, 1]), x.sum() <= 1, 5, "dropping an item"),
        (-(x @ [9, 5, 4, 1]), x.sum() == 2, 4, "one step"),
        (x @ [9, 5, 4, 1], x.sum() == 3, 5, "one-hot group"),
        (-3 * a - 100 * x.sum(), a != 1, 3, "dropping an item"),
        (-3 * a - 5 * b, a * b == 0, 3, "dropping an item"),
        (-3 * a - 100 * x.sum(), a * (2 * b - 1) == 0, 3, "resetting"),
        (-(a + b + c), a + b + c + 4 * z == 4, 3, "mending what that breaks"),
        (-3 * a, a * (2 * b - 1) == 0, 3, "objective's range"),
    ],
    ids=repr,
)
def test_a_rule_gives_the_least_weight_that_works(objective, condition, limit, why):
    H = objective + Const(condition, "rule")
    model = check(H).model
    assert model.weights == {"rule": limit + 1}
    assert why in model.guarantee.reasons[0]
    assert check(H, model.reweight({"rule": limit + 0.01})).model.guarantee.exact
    at_the_limit = check(H, model.reweight({"rule": limit}))
    assert not at_the_limit.ground_states_feasible
    assert not at_the_limit.model.guarantee.proven


def test_a_permutation_needs_half_the_dearest_insertion():
    H = 10 * q.sum() + Const(OneHot(q), "lines") + Const(OneHot(q, axis=0), "lines")
    assert check(H).model.weights == {"lines": 6}
    assert not check(H, H.compile().reweight({"lines": 5})).ground_states_feasible


def test_clustering_takes_the_mean_insertion():
    points = np.random.default_rng(0).normal(size=(40, 2))
    labels = Binary("labels", shape=(40, 3))
    weights = (Distance(points, labels) + Const(OneHot(labels), "rows")).compile().weights["rows"]
    sums = np.linalg.norm(points[:, None] - points, axis=2).sum(axis=1)
    assert weights == pytest.approx(1.01 * sums / 3)


def test_a_bisection_is_weighted_by_degree_and_not_by_size():
    s = Spin("s", shape=200)
    model = (-(s * np.roll(s, 1)).sum() + Const(s.sum() == 0, "halves")).compile()
    assert model.weights == {"halves": 1.25}


def test_a_repair_is_not_trusted_where_it_breaks_another_constraint():
    H = -10 * x[2:].sum() + Const(OneHot(x[:2]), "one") + Const(x[2:] <= x[0]) + Const(x[1] == 1)
    assert check(H).model.guarantee.exact
    assert "one-hot" not in str(H.compile().guarantee)


@pytest.mark.parametrize(
    ("H", "words"),
    [
        (-hot, "'n.encoding': weight 4 is above 3, from the objective's range over all bit patterns"),
        (Integer("n", 0, 3, encoding="domain_wall"), "any positive weight is enough"),
        (-a - b + Const(Abs(x.sum() + a - 2, label="f") <= 1), "as a constraint reads its value"),
        (Abs(3 * a - 2, label="f", weight=0.5), "'f': M is below 1, which moves the energy by at most 0.5"),
    ],
    ids=["one-hot", "domain wall", "guarded atom", "weak atom"],
)
def test_reasons(H, words):
    assert words in str(check(H).model.guarantee)


@pytest.mark.parametrize("value", [0.25, 0.5, 1, 1.5])
@pytest.mark.parametrize(
    "condition",
    [lambda p: 2 * a - 1 > p - 0.6, lambda p: a + 3 * b - p != 0, lambda p: 2 * a - 2 * p * b <= 1 - p / 4],
)
def test_a_placeholder_with_fractional_bounds_in_a_condition(condition, value):
    H = a - 2 * b + Const(condition(Placeholder("p", lower=0.25, upper=1.5)))
    assert check(H, H.compile().bind(p=value)).model.guarantee.exact


def test_a_condition_that_only_a_fraction_meets_is_judged_when_bound():
    H = a + Const(a > Placeholder("p", lower=0.25, upper=1))
    model = H.compile()
    assert not model.guarantee.proven
    assert check(H, model.bind(p=0.5)).ground_states == [{"a": 1}]
    with pytest.raises(QdslError, match="can never hold"):
        model.bind(p=1)


def test_a_big_coefficient_is_cut_by_a_whole_amount():
    H = -a - b + Const(a + 3 * b + Placeholder("p", lower=-1.25, upper=0) != -1)
    assert check(H, H.compile().bind(p=-1)).error == 0


@pytest.mark.parametrize("condition", [lambda f: f >= 0, lambda f: f <= 0])
def test_a_table_for_whole_values_does_not_decide_a_condition(condition):
    wave = Function(a + a * Placeholder("p", lower=0, upper=1), lambda m: np.cos(2 * np.pi * m), 1e-9)
    H = -a + Const(condition(wave))
    assert check(H, H.compile().bind(p=0.5)).model.guarantee.exact


def test_a_function_of_a_placeholder_that_is_never_whole():
    H = Function(Placeholder("p", lower=0.25, upper=0.75) + 0 * a, np.tanh, 0.1)
    assert check(H, H.compile().bind(p=0.5)).optimum == pytest.approx(np.tanh(0.5))


def test_a_function_that_is_only_sampled_claims_no_bound():
    w = Real("w", 0, 1, shape=4)
    model = Function(w @ np.sqrt([2, 3, 5, 7]), np.tanh, 0.05).compile()
    assert model.guarantee.error == np.inf
    assert "samples" in str(model.guarantee)


def test_a_huge_value_that_widens_the_tolerance_lowers_again():
    p = Placeholder("p", lower=0, upper=1e16)
    H = -b + Const(p * a + 0.5 * b == p)
    with pytest.warns(QdslWarning):
        assert "enforced only to within" in str(H.compile().bind(p=1e15).guarantee)


def test_a_placeholder_of_either_sign_can_be_a_weight():
    model = Const(a + b == 1, weight=Placeholder("w", lower=None)).compile()
    assert model.num_interactions == 1
    with pytest.raises(QdslError, match="negative weight"):
        model.bind(w=-1)


def test_an_atom_cannot_be_reweighted_to_zero():
    with pytest.raises(QdslError, match="'f' has the weight 0"):
        ReLU(2 * a - x[0] - x[1] - b, label="f").compile().reweight({"f": 0})


def test_a_weight_that_overflows_is_refused():
    with pytest.raises(QdslError, match="'tiny' overflows"), np.errstate(over="ignore"):
        (1e300 * a + Const(1e-10 * (a + b) == 2e-10, "tiny")).compile()


def test_a_large_constant_does_not_hide_the_gain():
    model = (1e17 - 5 * a + Const(a * b + a == 0)).compile()
    linear, upper, _ = model.to_arrays()
    patterns = np.array(list(itertools.product([0, 1], repeat=model.num_variables)))
    energies = patterns @ linear + ((patterns @ upper) * patterns).sum(axis=1)
    assert not patterns[energies == energies.min(), 0].any()


def test_rounding_in_a_constant_objective_is_no_scale_for_a_weight():
    H = 0.7 * Abs(0.1 + 0.2 + 1e-16 * hot)
    assert check(H).ground_states_feasible


def test_nothing_is_proven_where_float64_rounds_the_margin_away():
    sizes = np.array([3, 5, 7, 15]) * 10**9 + [1, 2, 4, 7]
    with pytest.warns(QdslWarning, match="float64"):
        model = Const(Spin("s", shape=4) @ sizes == 0).compile()
    assert not model.guarantee.proven


def test_rounding_that_piles_up_over_many_terms_counts_against_the_margin():
    n, k = Integer("n", 1, 5, encoding="one_hot"), Integer("k", 0, 2)
    with pytest.warns(QdslWarning, match="float64"):
        model = (0.4 * a + 1000 * Const(n * n * n * n * n + 0.375 * n + k == 3126.875)).compile()
    assert not model.guarantee.proven


def test_a_target_just_off_the_grid_is_refused():
    with pytest.raises(QdslError, match="no grid point"):
        Const(1000 * a + b == 1 + 1e-7, weight=1e6).compile()


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_the_offset_survives_a_number_far_from_zero(vartype):
    model = ((Integer("n", 10**9, 10**9 + 3) - 10**9 - 1) ** 2).compile()
    assert sorted(dimod.ExactSolver().sample(model.to_bqm(vartype)).record.energy) == [0, 1, 1, 4]


def test_a_big_m_constraint_is_exact():
    n = Integer("n", 0, 10)
    found = check(-n + 3 * a + Const(n <= 1e9 * a))
    assert found.model.guarantee.exact
    assert found.ground_states == [{"a": 1, "n": 10}]


def test_fixing_in_steps_is_fixing_at_once():
    H = Abs(x @ [1, 2, 3, 4] - 5) * (1 - 2 * x[0]) - hot + Const(x.sum() + hot <= 4)
    stepwise = H.compile().fix({x[0]: 1}).fix({hot: 2})
    assert stepwise.to_qubo() == H.compile().fix({x[0]: 1, hot: 2}).to_qubo()
    assert check(H, stepwise).optimum == -6


def test_check_catches_a_wrong_qubo():
    H = a * b - a
    with pytest.raises(AssertionError, match="another objective"):
        check(H, (2 * a * b - a).compile())
    model = (H + Const(a == b, weight=0.5)).compile()
    model.guarantee.proven = True
    with pytest.raises(AssertionError, match="proven not to be"):
        check(H + Const(a == b), model)


@pytest.mark.parametrize("scale", [1e-15, 1.1e12])
def test_a_condition_means_the_same_at_any_scale(scale):
    found = check(-a - 2 * b + Const(scale * (0.1 * a + 0.2 * b) < scale * 0.3))
    assert found.model.guarantee.exact
    assert found.ground_states == [{"a": 0, "b": 1}]


@pytest.mark.parametrize(
    "atom", [ReLU(0.1 * a + 0.2 * b - 0.3), QLoss(1 + a + b, -1.1011672516386104)], ids=["ReLU", "QLoss"]
)
def test_an_atom_that_is_only_rounding_equals_zero(atom):
    found = check(-a - b + Const(atom == 0))
    assert (found.optimum, found.ground_states_feasible) == (-2, True)


def test_check_minimises_unrelated_slacks_apart():
    found = check(Abs(np.outer(np.arange(1, 13), [1, 2, 3, 4]) @ x - 7).sum())
    assert found.model.num_variables > 60
    assert found.ground_energy == pytest.approx(found.optimum)
    with pytest.raises(SizeError, match="8 bits"):
        check(Abs(100 * a + b + x[0] + x[1] - 50), max_bits=8)


def test_the_general_bound_uses_a_feasible_point_found_greedily():
    x = Binary("x", shape=(3, 3))
    cost = np.array([[1, 20, 30], [40, 2, 50], [60, 70, 3]])
    H = (cost * x).sum() + Const(x.sum(axis=1) <= 1, "people") + Const(x.sum(axis=0) >= 1, "cover")
    found = check(H)
    assert found.model.weights == {"people": 7, "cover": 3.5}
    assert (found.optimum, found.model.guarantee.exact) == (6, True)
