"""What logic, look-ups and division cost, and that they are exact far from 1 as well as near it."""

import cProfile
import itertools
import pstats
from fractions import Fraction

import numpy as np
import pytest
import sympy
from printed import paragraphs

from qdsl import (
    AllDifferent,
    Binary,
    Choice,
    Const,
    Function,
    Indicator,
    Integer,
    Lookup,
    Placeholder,
    QdslError,
    Real,
)
from qdsl.testing import check

a, b, c, d = map(Binary, "abcd")
x = Binary("x", shape=8)
u = Integer("u", 0, 3, shape=3, encoding="one_hot")
TABLE = np.array([[4, -1, 7, 0.5], [2, 2, -3, 1], [0, 9, 1, 1], [5, -2, 0, 3]])


def extra_bits(H):
    """Of a model that is exact."""
    model = check(H).model
    assert model.guarantee.exact
    return sum(str(bit).partition("[")[0].partition(".")[0] not in "abcdxun" for bit in model.variables)


@pytest.mark.parametrize(
    ("condition", "textbook"),
    [
        (a | b, 0),
        (~(a & b), 0),
        (a.implies(b), 0),
        (a ^ b, 0),
        (c == (a & b), 0),
        (c == (a | b), 0),
        (c == ~(a & ~b), 0),
        (c == a.implies(b), 0),
        (c == (a ^ b), 1),
        (a | ~b | c, 1),
        ((a & b).implies(c), 1),
        (a.implies(b & c & d), 0),
        ((a | b | c).implies(d), 0),
        (d == (a | b | c), 1),
        (d == (a & b & c), 1),
        ((a == 1) | (b == 0), 0),
        (x[:4].any(), 1),
        (x.any(), 2),
        (~x.any(), 0),
        (a == x.any(), 3),
        (x[0] ^ x[1] ^ x[2] ^ x[3] ^ x[4] ^ x[5] ^ x[6], 2),
    ],
    ids=str,
)
def test_clauses_and_gates_cost_no_more_than_the_textbook(condition, textbook):
    assert extra_bits(Const(condition, "rule") + a - 2 * b + c) <= textbook


@pytest.mark.parametrize(
    "term",
    [
        Lookup(TABLE[0], u).sum(),
        Lookup(TABLE, u[:-1], u[1:]).sum(),
        Lookup(TABLE, [0, 2, 3], u) @ [1, -1, 2],
        (Lookup(TABLE[0], u[0]) - 3) ** 2,
        x[:4][u[0]] - x[1],
        Const(x[:4][u[0]] == 1, "open") + x[:4].sum(),
        Const(Lookup(TABLE, u[0], u[1]) <= 0, "cheap"),
        Const(np.isin(u, [0, 3]), "ends"),
        Const(~np.isin(u, [0, 2]), "odd"),
        Const(AllDifferent(u), "apart"),
        Const(AllDifferent(u + np.arange(3)), "diagonal"),
        Const((u[0] == 2).implies(u[1] != 3), "rule"),
        Const((u[0] < u[1]) | (u[1] + 2 < u[0]), "order"),
        5 * Indicator(u[0] == u[1]) - 3 * Indicator(u[2] >= 2),
        (u % 3 + u // 2 + 6 / (u + 1)).sum(),
    ],
    ids=str,
)
def test_one_hot_numbers_need_no_extra_bit(term):
    assert extra_bits(term + u @ [1, -1, 0.5]) == 0


def test_an_implication_costs_what_its_big_m_row_does():
    n = Integer("n", 0, 7, shape=2)
    by_hand = (Const(n.sum() <= 8 + 6 * (1 - a), "rule") - n.sum() - 9 * a).compile()
    assert (Const(a.implies(n.sum() <= 8), "rule") - n.sum() - 9 * a).compile().to_qubo() == by_hand.to_qubo()


def test_an_indicator_that_is_used_twice_is_paid_for_once():
    large = Integer("n", 0, 40) >= 17
    once, twice = Const(a == large, "one"), Const(b.implies(large), "two")
    assert (once + twice).compile().num_variables == once.compile().num_variables + 1


@pytest.mark.parametrize("scale", ["1", "0.1", "3e6", "1e-7"])
@pytest.mark.parametrize("start", ["0", "-0.7", "1e6"])
@pytest.mark.parametrize("encoding", ["binary", "one_hot", "domain_wall"])
def test_an_indicator_turns_at_the_right_grid_point(scale, start, encoding):
    step, lower = Fraction(scale), Fraction(start) * Fraction(scale)
    r = Real("r", float(lower), float(lower + 5 * step), steps=5, encoding=encoding)
    relations = ["__le__", "__lt__", "__eq__", "__ne__", "__ge__"]
    for relation, limit in itertools.product(relations, [lower + 3 * step, lower + step * Fraction(5, 2)]):
        H = Indicator(getattr(r + float(step) * (a - b), relation)(float(limit)))
        model = check(H).model
        assert model.guarantee.exact
        for k, (i, j) in itertools.product(range(6), [(0, 0), (0, 1)]):
            solution = model.decode(model.encode({r: float(lower + k * step), a: i, b: j}))[0]
            truth = int(getattr(lower + (k + i - j) * step, relation)(limit))
            assert solution.objective == solution[H] == truth and solution.energy == pytest.approx(truth)


@pytest.mark.parametrize("start", [-9, 0, 10**9 + 3])
@pytest.mark.parametrize("k", [1, 2, 5, 6])
def test_division_is_pythons(start, k):
    n = Integer("n", start, start + 70)
    H = 3 * (n % k) + (n // k - start // k)
    model = check(H).model
    solutions = [model.decode(model.encode({n: value}))[0] for value in range(start, start + 71, 3)]
    assert [each.energy for each in solutions] == [
        3 * (value % k) + value // k - start // k for value in range(start, start + 71, 3)
    ]


def test_a_table_of_decimals_far_from_zero_keeps_its_grid():
    n = Integer("n", 0, 4, shape=2)
    found = check(Const(Lookup([100.1, 100.3, 100.7, 100.2, 100.9], n).sum() == 200.9) + n @ [1, 2])
    assert found.model.guarantee.exact and found.ground_states == [{"n[0]": 3, "n[1]": 2}]


ROUGH = Integer("n", 0, 30, shape=3) @ np.sqrt([2, 3, 5])


def test_a_condition_with_no_grid_can_be_implied_but_not_negated():
    with pytest.warns(UserWarning, match="enforced only to within"):
        model = (Const(a.implies(ROUGH <= 50)) - 200 * a - ROUGH).compile()
    assert not model.guarantee.exact and model.solve("highs").best[ROUGH] <= 50
    for H in (Indicator(ROUGH <= 50), Const(a == (ROUGH <= 50)), Const((ROUGH <= 50) | (ROUGH >= 90))):
        with pytest.raises(QdslError, match="lie on no grid"):
            H.compile()


def test_a_jump_refuses_an_argument_that_is_approximated():
    with pytest.raises(QdslError, match="needs its argument exactly"):
        Indicator(Function(Integer("n", 0, 30), np.sqrt, 0.3) >= 2).compile()


@pytest.mark.parametrize("value", [3, 2.5, 0.1 + 0.2, 7])
def test_a_placeholder_moves_the_threshold(value):
    n, p = Integer("n", 0, 7, shape=2), Placeholder("p", lower=0, upper=7)
    H = 5 * Indicator(0.5 * n.sum() > p) - n @ [1, 0.5] + Const((n[0] == 0) | (n[1] >= p))
    assert check(H, H.compile().bind(p=value)).model.guarantee.exact


def test_a_fraction_cannot_be_bound_into_an_index():
    model = Lookup([3, 1, 4], a + Placeholder("p", lower=0, upper=1)).compile()
    assert model.bind(p=1).solve(seed=0).best.objective == 1
    with pytest.raises(QdslError, match="may be a fraction"):
        model.bind(p=0.5)


@pytest.mark.parametrize(
    ("name", "term", "truth"),
    [
        ("threshold", lambda n: Indicator(n >= 50), lambda v: v >= 50),
        ("nonzero", lambda n: Indicator(n == 49), lambda v: v == 49),
        ("switch", lambda n: Indicator(n > 0), lambda v: v > 0),
        ("quotient", lambda n: n % 5, lambda v: v % 5),
    ],
)
def test_the_derivation_is_the_atom(name, term, truth):
    (step,) = [each for each in term(Integer("n", 0, 100)).compile().derivation() if each.name == name]
    (n,) = step.expr.free_symbols - set(step.over)
    formula = sympy.lambdify([n, *step.over], step.expr)
    for value in (0, 1, 49, 50, 100):
        assert np.min(formula(value, *np.meshgrid(*step.over.values()))) == pytest.approx(int(truth(value)))


def test_an_array_of_implications_costs_as_many_calls_as_one():
    def calls(count):
        on, n = Binary("on", shape=count), Integer("n", 0, 100, shape=count)
        profile = cProfile.Profile()
        profile.runcall(lambda: Const(on.implies((n >= 10) & (n != 50)) | (n % 7 == 0)).compile().to_arrays())
        return pstats.Stats(profile).total_calls

    calls(2)
    assert calls(5000) < 1.2 * calls(2)


@pytest.mark.parametrize("below, above", [(1, 14), (7, 8), (8, 8), (9, 4), (16, 3)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_test_for_zero_has_one_slack_for_both_sides(below, above, sign):
    n = Integer("n", 15 - below, 15 + above) - Integer("u", 0, 15)
    for H in (sign * 3 * Indicator(n != 8) + n / 7, Const(Indicator(n == 8) + a == 1) + sign * a + n / 7):
        assert "nonzero" in [step.name for step in check(H).model.derivation()]


def test_counting_what_is_not_zero_takes_six_bits_for_sixty_steps():
    w = Real("w", -3, 3, shape=8, steps=60)
    assert np.count_nonzero(w - 0.1 * Binary("x", shape=8)).compile().num_variables <= 8 * (7 + 6)


def test_a_clue_on_a_one_hot_number_needs_no_large_coefficient():
    n = Integer("n", 1, 9, shape=2, encoding="one_hot")
    model = Const(n == [3, 9]).compile()
    assert max(map(abs, model.to_qubo()[0].values())) <= 2
    far = model.reweight(dict.fromkeys(model.weights, 1.0))
    assert far.decode(far.encode({n: [3, 1]}))[0].energy >= 8**2  # a given weight still buys the square


def test_the_derivation_tells_a_test_in_its_own_terms():
    site, paint = Integer("site", 0, 4), Choice("paint", ["red", "green", "blue"])
    shown = repr((Indicator(site == 0) + Indicator(paint != "green")).compile().derivation())
    assert "1 if m <= 0, else 0" in shown and "1 if m_2 != 0, else 0" in shown
    assert "m_2 = paint - 1" in shown and "a position in ['red', 'green', 'blue']" in shown
    units = Integer("units_of_an_asset", 0, 20, shape=1)
    for line in paragraphs(repr(Const((units == 0) | (units >= 5)).compile().derivation())):
        assert line.count("(") == line.count(")") and line.count("[") == line.count("]")


def test_a_clue_outweighs_an_objective_that_pulls_far_from_it():
    n = Integer("n", 0, 4, encoding="one_hot")
    assert check(n + Const(n == 3)).ground_states == [{"n": 3}]


@pytest.mark.parametrize("offset", [300.7, 1e6, 1e6 * np.pi])
def test_a_clause_forgives_the_rounding_of_a_large_offset(offset):
    n = Integer("n", 0, 7, shape=2)
    H = Const(a.implies(0.37 * n.sum() + offset == offset + 2.96)) - a
    assert check(H).optimum == -1
    assert H.compile().fix({a: 1, n[0]: 1}).solve(seed=0).best[n[1]] == 7


@pytest.mark.filterwarnings("ignore:.*has no grid")
def test_a_large_m_leaves_the_rounding_of_other_conditions_forgiven():
    n, far = Integer("n", 0, 7), Integer("far", 0, 10**8)
    H = Const(0.001 * n + 77.7 == 77.703) + Const(a.implies(0.3 * far <= 1.5)) - a
    assert H.compile().decode({n: 3, far: 5, a: 1})[0].feasible
