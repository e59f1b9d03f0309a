"""``Model.quantize``: its rounding, its use of structure, and the model that it gives."""

import pickle
import re
from functools import partial
from pathlib import Path

import neal
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import qdsl
from qdsl import Binary, Const, Distance, OneHot, Placeholder, QdslError, QdslWarning, ReLU, Spin
from qdsl.hardware.quantize.rounding import DependentRounding
from qdsl.targets.qubo.coefficients import incident, with_data
from qdsl.testing import check


def blobs(points, clusters):
    rng = np.random.default_rng(0)
    truth = rng.permutation(points) % clusters
    angles = 2 * np.pi * truth / clusters
    return 5 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(size=(points, 2)), truth


def clustering(points, clusters):
    q = Binary("q", shape=(points, clusters))
    return q, (Distance(blobs(points, clusters)[0], q) + Const(OneHot(q), "rows")).compile()


@pytest.mark.parametrize(("clusters", "bits"), [(3, 6), (4, 8)])
def test_hundreds_of_points_survive_plain_annealing(clusters, bits):
    q, model = clustering(300, clusters)
    small = model.quantize(bits, seed=0)
    h, J, _ = small.to_arrays("SPIN")
    assert 0.9 < max(abs(h).max(), abs(J).max()) / (2 ** (bits - 1) - 1) <= 1
    assert small.guarantee.proven
    assert small.precision(bits=bits).ok and not model.precision(bits=bits).ok
    best = small.solve(neal.SimulatedAnnealingSampler(), seed=0, num_reads=2, num_sweeps=3000).best
    assert best.feasible
    assert adjusted_rand_score(blobs(300, clusters)[1], best[q].argmax(axis=1)) >= 0.95
    assert best.objective == pytest.approx(model.decode(best.sample).best.energy)


def test_structure_is_found_however_it_is_spelt():
    points, _ = blobs(40, 3)
    q, d = Binary("q", shape=(40, 3)), cdist(points, points)
    unequal = d * (q.sum(axis=1)[:, None] * q.sum(axis=1)[None, :] - q @ q.T)
    spellings = [
        Distance(points, q) + Const(OneHot(q), weight=500),
        (q * (d @ q)).sum() / 2 + sum(Const(sum(row) == 1) for row in q),
        Distance(points, q) + 7 * Const(((q.sum(axis=1) - 1) ** 2)[0]) + Const(2 * q[1:].sum(axis=1) == 2),
        -unequal.sum() / 2 + Const(OneHot(q)),
    ]
    models = [H.compile().quantize(6, seed=0) for H in spellings]
    for model in models:
        assert model.guarantee.proven
        assert model.scale == pytest.approx(models[0].scale, rel=0.1)
        assert model.to_arrays("SPIN")[1].min() < 0  # mixed signs


def test_the_rounding_is_seeded_and_unbiased():
    x = Binary("x", shape=(4, 3))
    rng = np.random.default_rng(0)
    H = Distance(rng.normal(size=(4, 2)), x) + (x * rng.normal(size=(4, 3))).sum() + Const(OneHot(x))
    model = H.compile()
    unbiased = partial(model.quantize, 5, rounding="unbiased")
    assert model.quantize(5, seed=1).to_bqm() == model.quantize(5, seed=1).to_bqm()
    assert unbiased(seed=1).to_bqm() == unbiased(seed=1).to_bqm() != unbiased(seed=2).to_bqm()
    sample = model.encode({x: np.eye(3)[[0, 0, 0, 1]]})
    solutions = (
        (small := unbiased(seed=seed)).decode(sample).best.energy / small.scale for seed in range(40)
    )
    errors = np.fromiter(solutions, float) - model.decode(sample).best.objective
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(len(errors))


def test_balanced_rounding_keeps_each_mean_and_each_sum():
    rng = np.random.default_rng(0)
    upper = sparse.csr_array(np.triu(rng.uniform(-2, 2, (60, 60)), 1))
    rounding = DependentRounding(upper)
    errors = np.array([rounding.round(upper.data, rng) - upper.data for _ in range(100)])
    assert abs(errors).max() < 1
    assert abs(errors.mean(axis=0)).max() < 0.25
    # Rounded independently, the sums would have a deviation of 3.1.
    assert np.std([incident(with_data(upper, each)) for each in errors]) < 1


def test_a_model_on_a_grid_is_not_rounded():
    x = Binary("x", shape=4)
    H = -x @ [0.6, 0.5, 0.4, 0.3] + ReLU(x @ [4, 3, 2, 2] - 7) + Const(x[0] + x[1] <= 1, weight=1000)
    small = H.compile().quantize(12)
    assert small.guarantee.exact
    assert check(H, small).optimum == pytest.approx(-1.2)
    s = Spin("s", shape=2)
    whole = (3 * s[0] - 2 * s[0] * s[1]).compile()
    assert (whole.scale, whole.quantize(4).scale) == (1, 1)
    assert whole.quantize(4).to_bqm() == whole.to_bqm()


def test_a_penalty_keeps_its_exact_form():
    x, sizes = Binary("x", shape=5), np.array([1, 2, 3, 2, 1])
    small = (
        (x @ np.random.default_rng(0).normal(size=5) + Const(x @ sizes == 4, "sum")).compile().quantize(8, 0)
    )
    plain = Const(x @ sizes == 4, "sum", weight=small.weights["sum"] * small.scale).compile()
    found, expected = ({term[:2]: term[2] for term in each.terms(origin="sum")} for each in (small, plain))
    assert found == pytest.approx(expected)


def test_it_says_how_many_bits_would_hold_the_constraints():
    x = Binary("x", shape=4)
    model = (x @ [0.3, -1, 2, 0.7] + Const(x @ [17, 29, 3, 40] == 46, "sum")).compile()
    with pytest.warns(QdslWarning, match="'sum': 4 bits cannot hold"):
        small = model.quantize(4, seed=0)
    assert not small.guarantee.proven
    enough = int(re.search(r"(\d+) would", small.guarantee.reasons[0])[1])
    with pytest.warns(QdslWarning, match="cannot hold"):
        assert not model.quantize(enough - 1, seed=0).guarantee.proven
    with pytest.warns(QdslWarning, match="the whole objective rounds to 0"):
        assert model.quantize(enough, seed=0, rounding="nearest").guarantee.proven
    assert model.quantize(enough, seed=0).guarantee.proven  # by enumeration, with some of the objective
    assert model.quantize(enough + 5, seed=0).guarantee.error < 0.5


def test_a_quantised_model_does_what_a_model_does(tmp_path):
    q, model = clustering(6, 3)
    small = model.quantize(6, seed=0)
    assert small.variables == model.variables
    assert "6 bits" in str(small)
    for vartype in ("SPIN", "BINARY"):
        bqm, table = small.to_bqm(vartype), small.terms(vartype).to_pandas()
        assert set(table.origin) == {"Distance(q)", "rows"}
        for (u, v), total in table.groupby(["u", "v"]).coefficient.sum().items():
            assert total == (bqm.linear[u] if u == v else bqm.get_quadratic(u, v, default=0))
    assert small.explain(q[0, 0], q[0, 1]).coefficient == small.to_bqm().quadratic["q[0][0]", "q[0][1]"]
    best = small.solve(seed=0).best
    assert best.energy == pytest.approx(small.to_bqm().energy(best.sample))
    assert abs(best.energy / small.scale - best.objective) <= small.guarantee.error
    small.save(tmp_path / "small.qdsl")
    for copy in (pickle.loads(pickle.dumps(small)), qdsl.load(tmp_path / "small.qdsl"), small.quantize(6)):
        assert (copy.to_bqm(), copy.scale) == (small.to_bqm(), small.scale)
        assert copy.guarantee.reasons == small.guarantee.reasons
    assert small.quantize(4, seed=0).to_bqm() == model.quantize(4, seed=0).to_bqm()


def test_bad_input():
    q, model = clustering(4, 3)
    small = model.quantize(6, seed=0)
    for call, message in (
        (lambda: model.quantize(1), "from 2 to"),
        (lambda: model.quantize("6"), "whole number"),
        (lambda: model.quantize(6, seed=-1), "seed"),
        (lambda: (Placeholder("p") * q.sum()).compile().quantize(6), "'p'"),
        (lambda: small.reweight({"rows": 3}), "before quantize"),
        (lambda: small.fix({q[0, 0]: 1}), "before quantize"),
    ):
        with pytest.raises(QdslError, match=message):
            call()


def test_nothing_outside_the_quantiser_reaches_into_it():
    root = Path(qdsl.__file__).parent
    inside = set((root / "hardware" / "quantize").glob("*.py"))
    users = {path for path in root.rglob("*.py") if "from qdsl.hardware.quantize." in path.read_text("utf-8")}
    assert users and users <= inside
