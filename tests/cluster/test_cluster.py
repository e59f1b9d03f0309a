import itertools
import pickle
import subprocess
import sys

import dimod
import neal
import numpy as np
import pandas as pd
import pytest
from dwave.system import EmbeddingComposite
from dwave.system.testing import MockDWaveSampler
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from qdsl import Model, QdslError, SizeError
from qdsl.cluster import QuboClustering, geometry, search, split
from qdsl.cluster.geometry import Points
from qdsl.cluster.qubo import Qubo
from qdsl.cluster.reweight import _Offers

KINDS = list(itertools.product(["one_hot", "binary"], ["inertia", "pairwise"]))
every_kind = pytest.mark.parametrize(("method", "objective"), KINDS)
CORNERS = [(0, 0), (10, 0), (0, 25)]


def fit(X, k, *args, must_link=None, cannot_link=None, **kwargs):
    estimator = QuboClustering(k, *args, random_state=0, **kwargs)
    return estimator.fit(X, must_link=must_link, cannot_link=cannot_link)


def inertia(X, labels):
    return sum(((X[labels == a] - X[labels == a].mean(axis=0)) ** 2).sum() for a in set(labels))


def every_labelling(X, k, objective, metric="euclidean"):
    """All labellings with no empty cluster, their sizes, and their objectives."""
    labels = np.array(list(itertools.product(range(k), repeat=len(X))))
    member = (labels[:, :, None] == np.arange(k)).astype(float)
    full = member.any(axis=1).all(axis=1)
    labels, member = labels[full], member[full]
    distances = cdist(X, X, "sqeuclidean" if objective == "inertia" else metric)
    within, sizes = (member * (distances @ member)).sum(axis=1) / 2, member.sum(axis=1)
    return labels, sizes, (within / sizes if objective == "inertia" else within).sum(axis=1)


@pytest.mark.parametrize(("k", "best"), [(2, 152.34795), (3, 78.85144), (4, 57.22847)])
def test_iris_reaches_the_best_known_inertia(k, best):
    X = load_iris().data
    found = fit(X, k)
    assert found.inertia_ == pytest.approx(best, abs=1e-4) == inertia(X, found.labels_)
    assert found.cluster_centers_[1] == pytest.approx(X[found.labels_ == 1].mean(axis=0))
    assert (found.predict(X) == found.labels_).all()


@pytest.mark.parametrize("method", ["one_hot", "binary"])
def test_unequal_blobs_match_kmeans(method):
    X = make_blobs([120, 40, 10, 5], random_state=3)[0]
    assert fit(X, 4, method).inertia_ <= 1.001 * KMeans(4, n_init=10, random_state=0).fit(X).inertia_


def test_moves_mend_what_splitting_alone_cannot(monkeypatch):
    X = make_blobs(80, centers=7, random_state=5)[0]
    with_moves = fit(X, 7).inertia_
    monkeypatch.setattr(search, "_TRIALS", 0)
    assert with_moves < 0.95 * fit(X, 7).inertia_


def test_the_pairwise_sum_favours_equal_sizes_and_inertia_does_not():
    X = make_blobs([90, 6], centers=[(0, 0), (7, 0)], random_state=0)[0]
    assert np.bincount(fit(X, 2).labels_).min() == 6
    assert np.bincount(fit(X, 2, objective="pairwise").labels_).min() > 25


def test_the_reweighted_qubo_is_exact_for_one_move():
    X = np.random.default_rng(0).normal(size=(20, 3))
    labels = np.arange(20) % 4
    copies = np.random.default_rng(1).integers(1, 4, 20)
    moving, choices, qubo = _Offers(Points(X, 1.0 * copies), labels).window(8, one_hot=True)
    linear = qubo.linear.ravel()
    changes = [
        inertia(X.repeat(copies, axis=0), np.where(np.arange(20) == point, target, labels).repeat(copies))
        - inertia(X.repeat(copies, axis=0), labels.repeat(copies))
        for point, offered in zip(moving, choices, strict=True)
        for target in offered[1:]
    ]
    assert linear / np.abs(linear).max() == pytest.approx(changes / np.abs(changes).max())


@pytest.mark.parametrize("one_hot", [False, True])
def test_the_reweighted_qubo_is_the_change_in_inertia_of_large_clusters(one_hot):
    """Their sizes hardly change, which is all that it assumes."""
    rng = np.random.default_rng(0)
    X, labels = 1e3 * rng.normal(size=(12, 3)) + 1e6, np.arange(12) % 4
    points = Points(X, np.append([1e4] * 4, rng.uniform(0.5, 2, 8)))
    offers = _Offers(points, labels)
    offers.margin[:4] = np.inf
    moving, choices, qubo = offers.window(8, one_hot)
    scale = offers.costs[choices[0, 1], moving[0]] / qubo.linear[0, 0]
    for options in rng.integers(choices.shape[1], size=(10, 8)):
        moves, moved = (options[:, None] == np.arange(1, choices.shape[1])).ravel(), labels.copy()
        moved[moving] = choices[np.arange(8), options]
        beyond = geometry.inertia(points, moved) - offers.inertia - scale * qubo.linear.ravel() @ moves
        assert abs(scale * moves @ qubo.cross @ moves - beyond) < 1e-2 * scale * np.abs(qubo.cross).max()


@pytest.mark.parametrize("width", [1, 2])
def test_the_dense_search_agrees_with_the_compiled_model(width):
    rng = np.random.default_rng(width)
    for _ in range(5):
        cross = rng.normal(size=(7 * width,) * 2) * np.kron(1 - np.eye(7), np.ones((width, width)))
        qubo = Qubo(rng.normal(size=(7, width)), cross + cross.T, one_hot=width > 1)
        H, bits = qubo.expression()
        model = H.compile()

        def energy(options, model=model, bits=bits):
            return model.decode({bits: np.eye(3)[options] if width > 1 else options}).best.energy

        if width == 1:
            assert energy(qubo.annealed(rng, 50, 8)) == pytest.approx(model.solve().best.energy)
        low = qubo.descended()
        near = [np.where(np.arange(7) == at, to, low) for at in range(7) for to in range(width + 1)]
        assert min(map(energy, near)) == energy(low) <= 0


def test_a_random_sampler_is_exposed_by_one_qubo_and_not_by_the_outer_search():
    X, raw = load_iris().data, {"polish": False}
    assert fit(X, 3, sampler=dimod.RandomSampler(), solve_args=raw).inertia_ == pytest.approx(78.85, abs=0.01)
    samplers = dimod.RandomSampler(), neal.SimulatedAnnealingSampler()
    chance, annealed = (fit(X, 2, "binary", "pairwise", sampler=each, solve_args=raw) for each in samplers)
    assert annealed.n_qubos_ == 1 and chance.objective_ > 1.5 * annealed.objective_


@pytest.mark.parametrize("metric", ["cityblock", "cosine", lambda a, b: np.abs(a - b).max()])
@pytest.mark.parametrize(("method", "k"), [("one_hot", 3), ("binary", 2)])
def test_pairwise_finds_the_optimum(method, k, metric):
    X = np.random.default_rng(1).normal(size=(8, 3))
    best = every_labelling(X, k, "pairwise", metric)[2].min()
    assert fit(X, k, method, "pairwise", metric).objective_ == pytest.approx(best)


@pytest.mark.parametrize("method", ["one_hot", "binary"])
@pytest.mark.parametrize("metric", ["euclidean", "seuclidean", "mahalanobis"])
def test_precomputed_distances_agree_with_points(method, metric):
    X = make_blobs(30, centers=CORNERS, random_state=0)[0]
    D = squareform(pdist(X, metric))
    direct, given = fit(X, 3, method, "pairwise", metric), fit(D, 3, method, "pairwise", "precomputed")
    assert (direct.labels_ == given.labels_).all() and given.cluster_centers_ is None
    assert (given.predict(D[:7]) == given.labels_[:7]).all()
    assert [direct.predict([row])[0] for row in X] == direct.labels_.tolist()
    if metric == "euclidean":
        assert given.inertia_ == pytest.approx(direct.inertia_)


@pytest.mark.parametrize("objective", ["inertia", "pairwise"])
def test_the_tree_records_the_splits(objective):
    X, truth = make_blobs(40, centers=[(0, 0), (0, 8), (50, 0), (50, 8)], random_state=0)
    found = fit(X, 4, "binary", objective)
    assert {tuple(np.unique(truth[half.points])) for half in found.tree_.children} == {(0, 1), (2, 3)}
    assert sorted(np.concatenate([leaf.points for leaf in found.tree_.leaves])) == list(range(40))
    assert sum(leaf.cost for leaf in found.tree_.leaves) == pytest.approx(found.objective_)
    assert adjusted_rand_score(truth, found.labels_) == 1


def test_a_large_cluster_is_split_from_a_sample(monkeypatch):
    monkeypatch.setattr(split, "MAX_SPINS", 20)
    X, truth = make_blobs(300, centers=CORNERS, random_state=0)
    assert adjusted_rand_score(truth, fit(X, 3).labels_) == 1


RULES = [
    {"must_link": [(0, 1), (1, 2), (5, 7)]},
    {"cannot_link": [(0, 3), (3, 6), (0, 6), (1, 4)]},
    {"min_cluster_size": 3},
    {"max_cluster_size": 4},
    {"must_link": [(0, 8)], "cannot_link": [(8, 2), (4, 5)], "min_cluster_size": 2, "max_cluster_size": 4},
]


@pytest.mark.parametrize("objective", ["inertia", "pairwise"])
@pytest.mark.parametrize("rules", RULES)
def test_rules_give_the_constrained_optimum(rules, objective):
    X = np.random.default_rng(0).normal(size=(9, 2))
    X[7:] += [(30, 0), (0, 30)]
    labels, sizes, values = every_labelling(X, 3, objective)
    allowed = (sizes >= rules.get("min_cluster_size", 1)) & (sizes <= rules.get("max_cluster_size", 9))
    allowed = allowed.all(axis=1)
    for i, j in rules.get("must_link", []):
        allowed &= labels[:, i] == labels[:, j]
    for i, j in rules.get("cannot_link", []):
        allowed &= labels[:, i] != labels[:, j]
    found = fit(X, 3, objective=objective, **rules)
    assert values[allowed].min() > values.min()
    assert (labels[allowed] == found.labels_).all(axis=1).any()
    assert found.objective_ == pytest.approx(values[allowed].min())


@pytest.mark.parametrize("objective", ["inertia", "pairwise"])
def test_links_that_no_labelling_obeys_are_an_error(objective):
    with pytest.raises(QdslError, match="may contradict"):
        fit(
            np.eye(4), 2, objective=objective, cannot_link=[(0, 1), (1, 2), (0, 2)], solve_args={"sweeps": 20}
        )


class Recorder(dimod.Sampler):
    parameters = properties = None

    def __init__(self):
        self.seen = []

    def sample(self, bqm, seed=None):
        self.seen.append(bqm)
        return neal.SimulatedAnnealingSampler().sample(bqm, seed=seed, num_reads=10, num_sweeps=100)


@every_kind
def test_every_qubo_goes_to_the_sampler(method, objective, monkeypatch):
    X, truth = make_blobs(18, centers=CORNERS, random_state=0)
    solves, solve = [], Model.solve
    monkeypatch.setattr(Model, "solve", lambda *args, **kw: solves.append(args[1]) or solve(*args, **kw))
    sampler = Recorder()
    found = fit(X, 3, method, objective, sampler=sampler)
    assert solves == [sampler] * found.n_qubos_ and len(sampler.seen) == found.n_qubos_ > 0
    assert found.model_.to_bqm() == sampler.seen[-1]
    assert bool(found.model_.weights) == (method == "one_hot")
    assert adjusted_rand_score(truth, found.labels_) == 1


class Zeros(Recorder):
    def sample(self, bqm):
        return dimod.SampleSet.from_samples_bqm(dict.fromkeys(bqm.variables, 0), bqm)


def test_without_polish_a_useless_sampler_gives_useless_clusters():
    """So the QUBOs, and nothing beside them, do the clustering."""
    X, truth = make_blobs(60, centers=CORNERS, random_state=0)
    assert fit(X, 3, sampler=Zeros(), solve_args={"polish": False}).inertia_ > 5 * inertia(X, truth)
    with pytest.raises(QdslError, match="no sample met"):
        fit(X, 3, objective="pairwise", sampler=Zeros(), solve_args={"polish": False})


def test_ctrl_c_ends_the_fit(monkeypatch):
    solve = Model.solve

    def interrupted(*args, **kwargs):
        result = solve(*args, **kwargs)
        result.info["interrupted"] = True
        return result

    monkeypatch.setattr(Model, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(load_iris().data, 3)


def test_through_an_embedding_on_the_mock():
    X, truth = make_blobs(9, centers=CORNERS, random_state=0)
    sampler = EmbeddingComposite(MockDWaveSampler(topology_type="pegasus", topology_shape=[4]))
    found = fit(X, 3, objective="pairwise", sampler=sampler, solve_args={"num_reads": 20})
    assert adjusted_rand_score(truth, found.labels_) == 1


@every_kind
def test_degenerate_data(method, objective):
    X = np.random.default_rng(0).normal(size=(6, 2))
    assert fit(X, 1, method, objective).inertia_ == pytest.approx(6 * X.var(axis=0).sum())
    assert sorted(fit(X, 6, method, objective).labels_) == list(range(6))
    assert fit(X[:1], 1, method, objective).labels_.tolist() == [0]
    assert set(fit(np.ones((7, 2)), 3, method, objective).labels_) == {0, 1, 2}
    for k in (2, 4):
        repeated = fit(np.repeat(X[:2], 4, axis=0), k, method, objective)
        assert len(set(repeated.labels_)) == k and repeated.objective_ == pytest.approx(0)


@pytest.mark.parametrize("objective", ["inertia", "pairwise"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(objective, scale, shift):
    X, truth = make_blobs(24, centers=CORNERS, random_state=0)
    assert adjusted_rand_score(truth, fit(X * scale + shift, 3, objective=objective).labels_) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 7}, "n_clusters=7 is more than"),
        ({"k": 0}, "n_clusters must be a positive integer"),
        ({"k": 2.5}, "n_clusters must be a positive integer"),
        ({"X": [[0.0], [np.nan], [1.0]]}, "NaN"),
        ({"X": [[0.0], [1e200], [1.0]]}, "overflow"),
        ({"method": "tree"}, "method is 'one_hot' or 'binary'"),
        ({"metric": "cosine"}, "needs Euclidean geometry"),
        ({"metric": "nearest", "objective": "pairwise"}, "cannot use the metric 'nearest'"),
        ({"metric": "cosine", "objective": "pairwise", "X": [[0, 0], [1, 0], [0, 1]]}, "NaN or infinity"),
        ({"metric": "precomputed", "objective": "pairwise"}, "square"),
        ({"metric": "precomputed", "objective": "pairwise", "X": [[0, 1], [2, 0]]}, "symmetric"),
        ({"metric": "precomputed", "objective": "pairwise", "X": [[1, 0], [0, 1]]}, "zero diagonal"),
        ({"metric": "precomputed", "objective": "pairwise", "X": [[0, -1], [-1, 0]]}, "Negative"),
        ({"sampler": neal.SimulatedAnnealingSampler}, "instance"),
        ({"solve_args": {"num_read": 3}}, "num_read"),
        ({"must_link": [0, 1]}, "pairs of row numbers"),
        ({"cannot_link": [(0, 6)]}, "names row 6"),
        ({"must_link": [(0, 1), (1, 2)], "cannot_link": [(2, 0)]}, "points 2 and 0, but must_link joins"),
        ({"must_link": [(0, 1), (1, 2), (2, 3)], "max_cluster_size": 3}, "joins 4 points"),
        ({"must_link": [(0, 1)], "k": 6}, "5 groups"),
        ({"cannot_link": [(0, 1)], "k": 1}, "at least two clusters"),
        ({"min_cluster_size": 4}, "need more than the 6 points"),
        ({"max_cluster_size": 2}, "cannot hold"),
        ({"min_cluster_size": 2, "method": "binary"}, 'need method="one_hot"'),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": np.arange(12).reshape(6, 2), "k": 2, **arguments})


@pytest.mark.parametrize(
    ("size", "k", "arguments"),
    [
        (200_000, 2, {"objective": "pairwise", "method": "binary"}),
        (9_000, 50, {"objective": "pairwise"}),
        (200_000, 2, {"min_cluster_size": 5}),
        (200_000, 900, {}),
    ],
)
def test_a_fit_too_large_is_refused(size, k, arguments):
    with pytest.raises(SizeError, match="limit"):
        fit(np.arange(size)[:, None], k, **arguments)


def test_a_pipeline_takes_a_dataframe_and_links_and_pickles():
    X, truth = make_blobs(30, centers=CORNERS, random_state=0)
    frame = pd.DataFrame(X, columns=["x", "y"])
    pipeline = make_pipeline(
        StandardScaler().set_output(transform="pandas"), QuboClustering(3, random_state=0)
    )
    assert adjusted_rand_score(truth, pipeline.fit_predict(frame)) == 1
    assert pipeline[-1].feature_names_in_.tolist() == ["x", "y"]
    assert (pickle.loads(pickle.dumps(pipeline)).predict(frame) == pipeline[-1].labels_).all()
    i, j = np.flatnonzero(truth == 0)[:2]
    labels = pipeline.fit_predict(frame, quboclustering__cannot_link=[(i, j)])
    assert labels[i] != labels[j]


@pytest.mark.parametrize("arguments", [{}, {"method": "binary", "objective": "pairwise"}])
def test_check_estimator(arguments, monkeypatch):
    # Its forty fits test the interface, and need no wide search.
    monkeypatch.setattr(search, "_TRIALS", 1)
    monkeypatch.setattr(split, "_SHARES", (0.5,))
    # KMeans fails this one too. The tests below make it up to the numbering.
    expected = {
        "check_sample_weight_equivalence_on_dense_data": "it shuffles the rows, which number the clusters"
    }
    check_estimator(QuboClustering(2, **arguments), on_skip=None, expected_failed_checks=expected)


@every_kind
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_weight_counts_as_copies(method, objective, unit):
    X = np.random.default_rng(3).normal(size=(9, 2))
    X[4], copies = 1e7, np.array([1, 6, 1, 3, 0, 1, 9, 0, 2])
    weighted = QuboClustering(2, method, objective, random_state=0).fit(X, sample_weight=unit * copies)
    copied = fit(X.repeat(copies, axis=0), 2, method, objective)
    assert weighted.labels_.repeat(copies).tolist() == copied.labels_.tolist()
    assert weighted.labels_[copies == 0].tolist() == copied.predict(X[copies == 0]).tolist()
    assert weighted.transform(X) == pytest.approx(copied.transform(X))
    assert weighted.inertia_ / unit == pytest.approx(copied.inertia_)
    assert weighted.objective_ / unit ** (1 + (objective == "pairwise")) == pytest.approx(copied.objective_)
    if method == "binary":
        assert weighted.tree_.points.tolist() == np.flatnonzero(copies).tolist()
        assert weighted.tree_.cost / unit ** (1 + (objective == "pairwise")) == pytest.approx(
            copied.tree_.cost
        )


def test_weights_transform_and_score_agree_with_k_means():
    X = make_blobs(60, centers=CORNERS, cluster_std=4, random_state=0)[0]
    weights = np.random.default_rng(0).lognormal(sigma=2, size=60)
    ours = QuboClustering(3, random_state=0).fit(X, None, weights)
    theirs = KMeans(3, n_init=30, random_state=0).fit(X, None, weights)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert np.sort(ours.transform(X)) == pytest.approx(np.sort(theirs.transform(X)))
    assert ours.score(X + 1, None, weights) == pytest.approx(theirs.score(X + 1, None, weights))
    assert len(ours.get_feature_names_out()) == 3


def test_precomputed_distances_imply_the_means():
    X, weights = make_blobs(9, centers=CORNERS, random_state=0)[0], np.arange(9)
    direct = QuboClustering(3, objective="pairwise").fit(X, sample_weight=weights)
    D = squareform(pdist(X))
    given = QuboClustering(3, objective="pairwise", metric="precomputed").fit(D, sample_weight=weights)
    assert given.transform(D) == pytest.approx(direct.transform(X))
    assert (given.inertia_, given.score(D)) == pytest.approx((direct.inertia_, direct.score(X)))


def test_sizes_count_points_and_not_weights():
    X, weights = np.array([[0.0], [1], [2], [3], [10], [11]]), np.array([1, 0, 50, 1, 1, 2])
    found = QuboClustering(2, max_cluster_size=3, random_state=0).fit(X, sample_weight=weights)
    assert found.labels_.tolist() == [0, 1, 0, 0, 1, 1]  # the point of no weight makes room
    for wrong in ([1, 2], -weights, 0 * weights, weights * np.nan):
        with pytest.raises(QdslError, match="sample_weight"):
            found.fit(X, sample_weight=wrong)


def test_without_scikit_learn_the_import_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import qdsl.cluster"
    assert (
        '".[sklearn]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
