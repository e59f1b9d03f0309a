"""An atom on two bits is its own polynomial."""

import pytest

from qdsl import Abs, Binary, Huber, Integer, Max, Min, Placeholder, QLoss, Real, ReLU, Spin
from qdsl.testing import check

a, b, s = Binary("a"), Binary("b"), Spin("s")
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
