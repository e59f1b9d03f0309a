"""What rounding costs, in reports and in ``quantize``, against ground states that are found here."""

import re

import numpy as np
import pytest

from qdsl import Abs, Binary, Const, Integer, Machine, QdslWarning, Real, Spin
from qdsl.hardware import search, states


def energies(h, J):
    spins = 2.0 * (np.arange(2 ** len(h))[:, None] >> np.arange(len(h)) & 1) - 1
    return spins @ h + ((spins @ J) * spins).sum(axis=1)


def ising(model):
    h, J, _ = model.to_arrays("SPIN")
    return h, J.toarray()


def to_nearest(h, J, bits):
    scale = (2 ** (bits - 1) - 1) / max(abs(h).max(), abs(J).max())
    return np.rint(h * scale), np.rint(J * scale)


def excesses(exact, rounded):
    found = energies(*rounded)
    return exact[found == found.min()] - exact.min()


def glass(size, rng, name="s"):
    s = Spin(name, shape=size)
    return s @ np.triu(rng.normal(size=(size, size)), 1) @ s + s @ rng.normal(size=size)


def least_squares(size, rng):
    return ((rng.normal(size=(size, size)) @ Binary("x", shape=size) - rng.normal(size=size)) ** 2).sum()


def test_case_110():
    v = np.random.default_rng(0).integers(5000, 10_000, 18)
    model = ((v @ Spin("s", shape=18)) ** 2).compile()
    report, form = model.precision(bits=10), ising(model)
    assert (report.ok, report.lost, report.swamped) == (False, 0, 0)
    assert report.excess == excesses(energies(*form), to_nearest(*form, 10)).max() > 0
    assert f"worse by {report.excess:,.6g}" in report.problems[0]
    assert "Proof: all 262,144 states" in str(report) and "lose nothing" not in str(report)


@pytest.mark.parametrize("family", [glass, least_squares])
def test_case_111(family):
    ours, plain = np.zeros((2, 3))
    for seed in range(12):
        model = family(14, np.random.default_rng(seed)).compile()
        exact = energies(*ising(model))
        for at, bits in enumerate((4, 5, 6)):
            ours[at] += excesses(exact, ising(model.quantize(bits, seed))).mean()
            plain[at] += excesses(exact, to_nearest(*ising(model), bits)).mean()
    assert (ours <= plain + 1e-9).all() and ours[0] < plain[0]


def budget(rng):
    k, A = Integer("k", 0, 7, shape=5), rng.normal(size=(6, 5))
    return ((A @ k - A @ rng.uniform(0, 7, 5)) ** 2).sum() + Const(k.sum() == 17, "budget")


def kink_beside_a_constraint(rng):
    x = Binary("x", shape=9)
    return x @ rng.normal(size=9) + 0.4 * Abs(x @ rng.integers(-2, 3, 9) - 1) + Const(x[:4].sum() == 2)


def light_weight(rng):
    x, sizes = Binary("x", shape=14), rng.integers(1, 7, 14)
    return x @ rng.normal(size=14) + Const(x @ sizes == sizes[:7].sum(), weight=0.6)


def judged(model, form):
    """The share of the ground states that are infeasible, and their mean objective."""
    found = energies(*form)
    bits = np.flatnonzero(found == found.min())[:, None] >> np.arange(model.num_variables) & 1
    record = model.decode(bits).sampleset.record
    return np.mean(~record.feasible), record.objective.mean()


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
@pytest.mark.parametrize(
    ("family", "bits"), [(budget, 6), (budget, 8), (kink_beside_a_constraint, 4), (light_weight, 8)]
)
def test_exact_penalties_do_not_crowd_out_the_objective(family, bits):
    losses = []
    for seed in range(6):
        model = family(np.random.default_rng(seed)).compile()
        ours, plain = (
            judged(model, form) for form in (ising(model.quantize(bits, 0)), to_nearest(*ising(model), bits))
        )
        losses += [ours[1] - plain[1]] * (not plain[0])
        assert ours[0] <= plain[0]
    assert losses and sum(losses) <= 1e-9


def test_a_proof_that_leaves_no_room_is_replaced_by_enumeration_or_a_warning(monkeypatch):
    model = budget(np.random.default_rng(0)).compile()
    small = model.quantize(6, seed=0)
    assert small.guarantee.proven and not judged(small, ising(small))[0]
    assert "every ground state was listed" in small.guarantee.reasons[0]
    monkeypatch.setattr(states, "MAX_ENUMERATED", 0)
    with pytest.warns(QdslWarning, match="'budget': its penalty was rounded .* name a rounding"):
        assert not model.quantize(6, seed=0).guarantee.proven
    with pytest.warns(QdslWarning, match="the whole objective rounds to 0"):
        assert model.quantize(6, rounding="nearest").guarantee.proven


@pytest.mark.parametrize(("family", "bits"), [(budget, 8), (light_weight, 8), (light_weight, 10)])
def test_a_proof_that_needs_no_warning_is_never_given_up(family, bits, monkeypatch):
    monkeypatch.setattr(states, "MAX_ENUMERATED", 0)
    for seed in range(3):
        assert family(np.random.default_rng(seed)).compile().quantize(bits, seed=0).guarantee.proven


def test_case_112():
    rng, x = np.random.default_rng(0), Binary("x", shape=100)
    A = rng.normal(size=(50, 100))
    model = ((A @ x - A[:, :12].sum(axis=1)) ** 2).sum().compile()
    machine = Machine("mine", bits=5, field_bits=12)
    report = model.precision(machine)
    (line,) = (each for each in report.advice if "quantize" in each)
    assert line.startswith("quantize(machine, seed=0) uses its 5-bit couplings and 12-bit fields")
    small = model.quantize(machine, seed=0)
    h, J = ising(small)
    assert abs(J).max() <= 15 < abs(h).max() <= 2047
    assert small.guarantee.error <= report.error * (1 + 1e-9) < model.quantize(5, seed=0).guarantee.error


def test_rounding_to_nearest_is_what_a_machine_does():
    model = glass(30, np.random.default_rng(0), "t").compile()
    for ours, plain in zip(
        ising(model.quantize(5, rounding="nearest")), to_nearest(*ising(model), 5), strict=True
    ):
        assert np.array_equal(ours, plain)


@pytest.mark.parametrize("searched", [False, True])
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_excess_is_that_of_the_worst_ground_state(searched, factor, monkeypatch):
    monkeypatch.setattr(states, "MAX_ENUMERATED", 0 if searched else 24)
    seen = []
    for seed in range(8):
        model = (factor * glass(12, np.random.default_rng(seed))).compile()
        report, form = model.precision(bits=3), ising(model)
        seen.append(excesses(energies(*form), to_nearest(*form, 3)).max())
        assert report.excess == pytest.approx(seen[-1], abs=1e-9 * factor)
    assert min(seen) == 0 < max(seen)
    assert ("Evidence, not proof" in str(report)) == searched


def test_a_search_finds_a_loss_among_hundreds_of_bits():
    rng, s = np.random.default_rng(0), Spin("s", shape=300)
    signs = rng.choice([-1, 1], 300)
    # The rest pulls s[0] up and down by turns, and rounding changes which side wins.
    pulls = s[0] * (signs[1:5] * s[1:5]) @ [10.45, 10.45, -9.55, -10.55] - 0.7 * s[0]
    model = (pulls - 127 * signs[1:] @ s[1:]).compile()
    report = model.precision(bits=8)
    assert report.lost == 0 and not report.ok
    assert report.excess == model.precision(bits=8).excess == pytest.approx(0.2)
    assert model.precision(bits=16).ok and "Evidence, not proof" in str(model.precision(bits=16))


def test_an_infeasible_ground_state_costs_everything():
    x = Binary("x", shape=2)
    model = (-10 * x.sum() + Const(x.sum() <= 1, "one", weight=10.01)).compile()
    assert (model.precision(bits=4).excess, model.precision(bits=16).excess) == (np.inf, 0)


def test_a_model_too_large_to_search_says_so(monkeypatch):
    monkeypatch.setattr(search, "_WORK", 1000)
    report = glass(30, np.random.default_rng(0)).compile().precision(bits=32)
    assert np.isnan(report.excess) and "too large to search" in str(report)


def test_a_coarser_grid_is_not_advised_where_it_would_miss_the_optimum():
    def model(steps):
        return ((Real("w", 0, 1, steps=steps) - 0.3) ** 2).compile()

    advised = []
    for bits in (6, 8, 10):
        report = model(255).precision(bits=bits)
        reached = model(255).solve().best.objective + report.excess
        for steps in re.findall(r"steps=(\d+)", str(report.advice)):
            advised.append(other := model(int(steps)))
            assert other.solve().best.objective + other.precision(bits=bits).excess <= reached + 1e-12
    assert advised
