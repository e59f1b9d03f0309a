"""The repair proofs against brute force, where conditions share variables."""

import numpy as np
import pytest
from tied_models import draw, spell, stakes

from qdsl import Binary, Const, OneHot
from qdsl.analysis.facts import Analysis
from qdsl.testing import _least_energies, check
from qdsl.weights.chains import Prices, Route
from qdsl.weights.general import optimum_bounds

pytestmark = pytest.mark.filterwarnings("ignore:float64 cannot hold")


def holds_its_prices(seed):
    """The theorem itself: with each step of violation charged at its price, nothing beats the optimum."""
    tied = draw(seed)
    points, objective, feasible = tied.truth()
    analysis = Analysis(spell(tied, np.random.default_rng(seed))[0].compile()._compiled.centred)
    lowest, attained = optimum_bounds(analysis.problem)
    assert lowest <= objective.min() + 1e-6 and attained >= objective[feasible].min() - 1e-6
    sides, flipped = analysis.sides, analysis.limits.flipped
    found = Prices(analysis, np.zeros(len(flipped), dtype=bool), lambda: attained - lowest)
    names = [analysis.problem.catalog.label(each) for each in sides.move >> 1]
    counts = points[:, [int(name[1:]) for name in names]]
    counts = np.where((sides.move & 1) ^ flipped[sides.move >> 1], sides.steps[sides.move] - counts, counts)
    loads = (counts * sides.stride) @ (sides.side[:, None] == np.arange(len(sides)))
    broken = loads > sides.room
    assert (~broken.any(axis=1) == feasible).all()
    owed = np.zeros(loads.shape)
    for side in np.flatnonzero(broken.any(axis=0)):
        steps = np.ceil((loads[broken[:, side], side] - sides.room[side]) / sides.finest[side])
        owed[broken[:, side], side] = steps * found.price[side]
    assert (objective + owed.sum(axis=1)).min() >= objective[feasible].min() - 1e-6
    return found.route[np.isfinite(found.price) & (sides.room < np.inf)]


def has_only_optima(model, tied):
    _, objective, feasible = tied.truth()
    linear, upper, _ = model.to_arrays()
    own = [label for label in model.variables if label.startswith("v")]
    least = _least_energies(linear, upper, len(own), 22)
    bits = (np.flatnonzero(least == least.min())[:, None] >> np.arange(len(own))) & 1
    for row in bits[:20]:
        sample = dict.fromkeys(model.variables, 0) | dict(zip(own, row.tolist(), strict=True))
        index = model._compiled.layout.decode(np.array([list(sample.values())]))[0][:, 0]
        at = np.ravel_multi_index(index, tied.steps + 1)
        assert feasible[at] and objective[at] == objective[feasible].min()


def holds_its_weights(seed):
    """The QUBO, with derived weights, and with given ones barely above, far above and below the proven."""
    tied, rng = draw(seed), np.random.default_rng(seed)
    scale = float(rng.choice([1, 1, 0.37, 1e-9, 1.2345e6]))
    model = spell(tied, rng, scale, pooled=rng.choice([0, 0.5, 1]))[0].compile()
    compiled, proven = model._compiled, 0
    if model.num_variables > 20 and len(compiled.program.reliance):  # products tie all the bits together
        return 0
    conditions, least = compiled.problem.conditions, compiled.program.enforcement.least
    enough = compiled.weights.needed[1 : len(least) + 1] + 1e-3 * scale / np.where(least > 0, least, 1)
    labels = np.array([compiled.problem.origins[each].label for each in conditions.origin])
    for share, factors in ((0, [1]), (1, [1]), (0.7, [1, 1, 50]), (0.7, [1] * 8 + [0.7])):
        given = (least > 0) & (conditions.given | (rng.random(len(least)) < share))
        weights = enough * rng.choice(factors, size=len(least))
        other = model.reweight(dict(zip(labels[given].tolist(), weights[given], strict=True)))
        if other.guarantee.exact:
            has_only_optima(other, tied)
            proven += 1
    return proven


def test_prices_of_random_models():
    assert set(np.concatenate([holds_its_prices(seed) for seed in range(20, 37)])) == set(Route)


def test_weights_of_random_models():
    assert sum(holds_its_weights(seed) for seed in range(6)) >= 12


def penalties(H):
    model = H.compile()
    assert model.guarantee.exact
    return stakes(model)


@pytest.mark.parametrize("big_m", [None, 2, 10**6])
def test_a_customer_costs_its_cheapest_site_with_the_opening(big_m):
    x, y = Binary("x", shape=(2, 2)), Binary("y", shape=2)
    H = y @ [10, 30] + (x * [[1, 2], [50, 3]]).sum() + Const(OneHot(x), "served")
    H += Const(x.sum(axis=0) <= big_m * y if big_m else x <= y, "open")
    # The first customer would sooner move than open the second site.
    assert penalties(H) == {"served": [12, 34], "open": [11, 31] if big_m else [11, 10, 1, 31]}
    assert check(H).optimum == 35


RING = np.arange(5), np.roll(np.arange(5), 1)


@pytest.mark.parametrize("colours", [3, 40])
@pytest.mark.parametrize("coloured", [OneHot, lambda x: x.sum(axis=1) >= 1], ids=["one-hot", "cover"])
def test_colouring_costs_one_more_colour(colours, coloured):
    x, y, (u, v) = Binary("x", shape=(5, colours)), Binary("y", shape=colours), RING
    H = y.sum() + Const(coloured(x), "all")
    assert max(penalties(H + Const(x[u] + x[v] <= y, "all"))["all"]) == 2
    assert max(penalties(H + Const(x[u] + x[v] <= 1, "all") + Const(x <= y, "all"))["all"]) == 2


def test_packing_costs_one_more_bin():
    x, y = Binary("x", shape=(6, 5)), Binary("y", shape=5)
    H = 7 * y.sum() + Const(OneHot(x), "packed") + Const([5, 4, 4, 3, 3, 2] @ x <= 9 * y, "capacity")
    assert penalties(H) == {"packed": [8] * 6, "capacity": [8] * 5}
    assert "opening an unused choice" in str(H.compile().guarantee)


def test_two_neighbours_block_two_colours_at_most():
    x, (u, v) = Binary("x", shape=(5, 4)), RING
    H = (x * [1, 2, 4, 100]).sum() + Const(OneHot(x), "coloured") + Const(x[u] * x[v] == 0, "edge")
    assert penalties(H) == {"coloured": [5] * 5, "edge": [4, 3, 1, 1] * 5}
    assert "a choice that nothing blocks" in str(H.compile().guarantee)


def test_one_of_any_n_minus_k_plus_one_points_is_a_medoid():
    distance = np.abs(np.subtract.outer(*[np.array([0, 1, 3, 7, 15, 31])] * 2))
    x, y = Binary("x", shape=(6, 6)), Binary("y", shape=6)
    H = (distance * x).sum() + Const(OneHot(x), "served") + Const(x <= y) + Const(y.sum() == 3)
    assert penalties(H)["served"][:5] == (np.sort(distance)[:5, 3] + 1).tolist()


def test_a_job_has_a_vacancy_only_where_capacity_is_ample():
    x = Binary("x", shape=(3, 4))
    H = (x * [[1], [5], [90]]).sum() + Const(OneHot(x, axis=0), "job")
    assert penalties(H + Const(x @ [2, 3, 3, 2] <= 8))["job"] == [6] * 4
    assert min(penalties(H + Const(x @ [2, 3, 3, 2] <= 4))["job"]) > 90


@pytest.mark.parametrize("spelling", ["tour", "turned tour", "both ways"])
def test_a_probe_leaves_a_large_permutation_its_weight(spelling, monkeypatch):
    rng, x = np.random.default_rng(), Binary("x", shape=(12, 12))

    def legs(cells):
        return (cells * (1e6 * rng.random((12, 12)) @ np.roll(cells, 1, axis=1))).sum()

    H = {"tour": legs(x), "turned tour": legs(x.T), "both ways": legs(x) + legs(x.T)}[spelling]
    H += Const(OneHot(x), "rows") + Const(OneHot(x, axis=0))
    expected = H.compile().weights["rows"]
    monkeypatch.setattr("qdsl.weights.one_hot._MANY", 0)
    assert H.compile().weights["rows"] == pytest.approx(expected, rel=1e-12)
