"""An atom on a few bits is its own polynomial, and an extremum of many is one kink."""

import numpy as np
import pytest

from qdsl import Abs, Binary, Const, Huber, Integer, Max, Min, Placeholder, QLoss, Real, ReLU, Spin
from qdsl.testing import check

a, b, s = Binary("a"), Binary("b"), Spin("s")
x = Binary("x", shape=10)
far, half = Integer("far", 1_700_000_000, 1_700_000_001), Real("half", -0.3, 0.4, steps=1)


@pytest.mark.parametrize("factor", [1, -2.5, 1e-6])
@pytest.mark.parametrize(
    "atom",
    [
        ReLU(a + b - 1),
        Abs(a - b),
        Max(a, b),
        Min(a, 0.3 * s),
        Abs(3 * a * b - a - 0.7 * b),
        ReLU(0.37 * s - half) + Abs(s - 0.2),
        Abs(far - 1_700_000_000 - 0.4 * a - 0.1),
    ],
    ids=str,
)
def test_it_adds_no_bit(atom, factor):
    model = check(factor * atom).model
    assert model.num_variables == 2 and model.guarantee.exact


@pytest.mark.parametrize("atom", [Huber(3 * a - 2 * s, 1), QLoss(3 * a - 2 * b - 1, -1)], ids=str)
def test_nor_does_a_smooth_curve(atom):
    model = check(atom).model
    assert model.num_variables == 2 and model.guarantee.exact


def test_its_label_stays_a_key_and_its_derivation_is_the_polynomial():
    model = ReLU(a + b - 1, label="both").compile()
    assert "both" in model.weights and model.reweight({"both": 5}).to_qubo() == model.to_qubo()
    assert str(model.derivation("both").steps[-1].expr) == "a*b"


def test_a_placeholder_may_multiply_it():
    model = (Placeholder("p") * Abs(a - b)).compile().bind(p=3)
    assert model.to_qubo() == ({("a", "a"): 3, ("b", "b"): 3, ("a", "b"): -6}, 0)


@pytest.mark.parametrize("options", [{"method": "wolfe"}, {"weight": 2}, {"bits": 3}])
def test_an_atom_keeps_the_form_that_it_asks_for(options):
    assert Abs(a - b, **options).compile().num_variables >= 4


def test_a_variable_keeps_its_split_encoding():
    n = Integer("n", -1, 1)
    assert (Abs(n) + Abs(a - b)).compile().encode({n: 0, a: 0, b: 0}) == dict.fromkeys(
        ["a", "b", "n.bit0", "n.bit1"], 0
    )


@pytest.mark.parametrize("factor", [1, -2.5, 1e6])
@pytest.mark.parametrize(
    ("atom", "extra"),
    [
        (Abs(2 * a + 2 * b + s - 2), 0),
        (ReLU(a + b + s - 2), 1),
        (ReLU(a + b - s - 1), 0),
        (Abs(np.pi * a + np.e * b + 3 * s - 2), 1),
        (ReLU(far - 1_700_000_000 + half + a - 1.9), 1),
    ],
    ids=str,
)
def test_three_bits_cost_one_more_at_most(atom, extra, factor):
    model = check(factor * atom).model
    assert model.num_variables == 3 + extra and model.guarantee.exact


def test_the_derivation_of_three_bits_is_least_at_the_atom():
    (step, *_) = ReLU(a + b + s - 1.5).compile().derivation().steps
    names = {str(each): each for each in step.expr.free_symbols}
    for i, j, k in np.ndindex(2, 2, 2):
        at = step.expr.subs({names["a"]: i, names["b"]: j, names["s"]: 2 * k - 1})
        assert min(at.subs(names["t"], t) for t in (0, 1)) == pytest.approx(max(0, i + j + 2 * k - 2.5))


def test_inside_another_term_two_bits_cost_their_product():
    model = check(Const(ReLU(1000.1 * a - 1000 * b) + 0.1 * x[:4].sum() < 0.3) - x[:4].sum() - a).model
    assert model.guarantee.exact and not any(".z" in label for label in model.variables)


@pytest.mark.parametrize(
    ("extremum", "added", "subtracted"),
    [(x.max(), 11, 15), (Max(*x), 11, 15), (x.min(), 15, 11), (Min(*(3 - 2 * x)), 15, 11)],
    ids=["max", "Max", "min", "complements"],
)
def test_an_extremum_of_ten_bits_is_one_kink(extremum, added, subtracted):
    for factor, bits in ((2, added), (-2, subtracted)):
        model = (factor * extremum).compile()
        assert model.num_variables == bits and model.guarantee.exact
    check(extremum - 0.3 * x[0] + 0.2 * x[1:].sum())


def test_so_is_a_chain_of_pairs_with_one_fixed():
    H = Max(x[0], x[1])
    for bit in x[2:6]:
        H = Max(H, bit)
    assert check(H, H.compile().fix({x[1]: 0})).model.num_variables == 6


def test_unlike_values_are_not_merged():
    assert check(Max(x[0], 2 * x[1], x[2], s, x[3]) - x[:4].sum()).model.guarantee.exact


def test_the_rounds_of_an_extremum_stay_keys():
    model = Max(Max(a, b, label="inner"), x[0], x[1], label="outer").compile()
    assert model.weights == {"inner": 0, "outer": 0} and model.num_variables == 5
    assert " = a + b + x[0] + x[1] - 1" in str(model.derivation("outer"))
