"""Terms that vanish under larger ones, advice that must help, and scales that float64 can hold."""

import itertools
import re

import numpy as np
import pytest

from qdsl import Binary, Const, Machine, QdslWarning, Spin


def choose_ten(factor=1.0):
    x, Q = Binary("x", shape=64), np.random.default_rng(0).normal(size=(64, 64))
    return (factor * (x @ Q @ x) + Const(x.sum() == 10, "ten")).compile()


@pytest.mark.parametrize("factor", [1e-9, 1, 1e9])
def test_an_objective_vanishes_under_a_penalty_that_shares_its_couplings(factor):
    model = choose_ten(factor)
    report = model.precision(bits=6)
    assert (report.lost, report.ok, report.by_origin["ten"].lost) == (0, False, 0)
    assert report.swamped == report.by_origin["objective"].lost >= 2016
    assert re.search(r"2,0\d\d of 2,080 terms of 'objective' vanish under those of 'ten'", str(report))
    enough, short = (model.precision(bits=report.bits_needed - less) for less in (0, 1))
    assert enough.swamped == 0 < short.swamped


def test_small_terms_in_coefficients_that_are_held_exactly_are_kept():
    s = Spin("s", shape=2)
    report = (0.25 * s[0] * s[1] + s[0] + Const(s.sum() == 0, weight=1.375)).compile().precision(bits=3)
    assert (report.error, report.swamped, report.bits_needed, report.ok) == (0, 0, 3, True)


@pytest.mark.parametrize(
    ("machine", "kept", "gone"),
    [("advantage", 0.1, 0.01), ("hitachi-gpu-float", 1e-6, 1e-8), (Machine("mine", bits=8), 0.1, 0.001)],
)
def test_every_kind_of_machine_swamps(machine, kept, gone):
    s = Spin("s", shape=4)
    H = kept * s[0] * s[1] + gone * s[2] * s[3] + Const(s[::2] + s[1::2] == 0, "pairs", weight=1)
    report = H.compile().precision(machine)
    assert (report.lost, report.swamped, report.by_origin["objective"].lost) == (0, 1, 1)
    assert f"s[2]*s[3] ({gone:.3g})" in report.problems[0]


def quantize_advice(report):
    return [line for line in report.advice if "quantize" in line]


def test_quantize_is_advised_only_at_a_width_that_keeps_the_objective():
    model = choose_ten()
    assert quantize_advice(model.precision(Machine("mine", bits=6))) == []
    assert quantize_advice(model.precision(Machine("mine", bits=7))) == []
    x, Q = Binary("x", shape=20), np.random.default_rng(0).normal(size=(20, 20))
    model = (x @ Q @ x + Const(x.sum() == 2)).compile()
    (line,) = quantize_advice(model.precision(bits=5))
    small = model.quantize(int(re.match(r"quantize\((\d+), seed=0\) fits \1 bits", line)[1]), seed=0)
    pairs = [np.bincount(pair, minlength=20) for pair in itertools.combinations(range(20), 2)]
    energies, objectives = np.array(
        [(each.energy, each.objective) for each in small.decode(np.array(pairs))]
    ).T
    assert np.corrcoef(energies, objectives)[0, 1] > 0.7


def test_quantize_is_not_advised_where_it_would_round_more_coarsely():
    rng, x = np.random.default_rng(0), Binary("x", shape=40)
    A = rng.normal(size=(20, 40))
    report = ((A @ x - A[:, :5].sum(axis=1)) ** 2).sum().compile().precision(Machine("m", 5, field_bits=12))
    assert not report.ok and all("quantize(machine" in line for line in quantize_advice(report))


def test_a_large_model_with_no_constraint_is_not_sent_to_quantize():
    s = Spin("s", shape=1500)
    report = (s @ np.random.default_rng(0).normal(size=(1500, 1500)) @ s).compile().precision(bits=4)
    assert (report.ok, report.advice) == (False, [])


def test_a_weight_that_saves_bits_but_no_term_is_not_advised_for_a_given_machine():
    x = Binary("x", shape=20)
    model = (1e-6 * x[0] * x[19] + x[:3].sum() + Const(x[:3].sum() == 1, "one", weight=8)).compile()
    assert any("can be" in line for line in model.precision(bits=8).advice)
    assert not any("can be" in line for line in model.precision(Machine("mine", bits=8)).advice)


@pytest.mark.parametrize("bits", [6, 20, 40])
@pytest.mark.parametrize("offset", [0, 1e5, -1e12])
@pytest.mark.parametrize("gain", [1, np.pi])
def test_a_penalty_that_cancels_the_objective_still_wins_after_quantising(bits, offset, gain):
    a, b = Binary("a"), Binary("b")
    for H in (-gain * a + Const(a == 0), -gain * a - b + Const(a + b == 0), -gain * a + b + Const(a == 0)):
        small = (H + offset).compile().quantize(bits, seed=0)
        patterns = np.array(list(itertools.product((0, 1), repeat=small.num_variables)))
        energies = small.to_bqm().energies((patterns, small.variables))
        assert small.guarantee.proven and energies[0] < energies[1:].min()
        assert small.scale <= 2 ** (bits + 2)


def test_a_constant_that_leaves_no_digits_is_named():
    model = (1e18 + np.pi * Spin("s", shape=2).sum()).compile()
    with pytest.warns(QdslWarning, match="beside the constant"):
        model.quantize(6, seed=0)
