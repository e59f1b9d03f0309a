"""The precision report: its figures against plain NumPy and dwave-system, its advice, and its plots."""

import re
import subprocess
import sys
from dataclasses import replace

import dimod
import numpy as np
import pytest
from sklearn.datasets import load_iris

from qdsl import Binary, Const, Distance, Integer, Machine, OneHot, Placeholder, QdslError, Real, ReLU, Spin

POINTS = load_iris().data[::5]


def clustering(clusters=3, weight=None, points=POINTS):
    q = Binary("q", shape=(len(points), clusters))
    return (Distance(points, q, normalize=True) + Const(OneHot(q), "rows", weight=weight)).compile()


def knapsack(bits=None):
    x = Binary("x", shape=6)
    load = x @ [41, 37, 29, 53, 17, 23]
    return (-x @ [9, 8, 6, 11, 3, 5] + ReLU(load - 100, label="cap", bits=bits)).compile()


def advised(report, pattern):
    (match,) = filter(None, (re.search(pattern, line) for line in report.advice))
    return match.groups()


def test_case_27():
    model = (Spin("a") + 0.01 * Spin("b")).compile()
    report = model.precision(bits=5)
    assert (report.ok, report.lost, report.bits_needed) == (False, 1, 7)
    assert report.lost_terms() == [("b", "b", 0.01)]
    assert "b (0.01)" in str(report)
    assert model.precision(bits=6).lost == 1
    assert model.precision(bits=7).ok


@pytest.mark.parametrize("bits", [3, 6, 9])
def test_the_figures_match_rounding_by_hand(bits):
    rng = np.random.default_rng(bits)
    q = Binary("q", shape=(8, 3))
    extra = (q[:4].reshape(-1) @ rng.normal(size=(12, 12))) @ q[:4].reshape(-1)
    model = (Distance(POINTS[::4], q) + extra + Const(OneHot(q), "rows")).compile()
    h, J, _ = model.to_ising()
    exact = {(u, u): value for u, value in h.items()} | J
    scale = (2 ** (bits - 1) - 1) / max(map(abs, exact.values()))
    errors = {key: abs(round(value * scale) / scale - value) for key, value in exact.items()}
    lost = {key for key, value in exact.items() if round(value * scale) == 0}
    report = model.precision(bits=bits)
    assert {term[:2] for term in report.lost_terms(None)} == lost
    assert (report.lost, report.scale) == (len(lost), pytest.approx(scale))
    assert report.error == pytest.approx(sum(errors.values()))
    enough, short = (model.precision(bits=report.bits_needed - less) for less in (0, 1))
    assert enough.lost + enough.swamped == 0 < short.lost + short.swamped
    assert list(report.by_origin) == ["objective", "Distance(q)", "rows"]
    for origin, loss in report.by_origin.items():
        shares = {(term.u, term.v): abs(term.coefficient) for term in model.terms("SPIN", origin=origin)}
        small = {key for key, size in shares.items() if round(size * scale) == 0 and errors[key] > 1e-13}
        assert (loss.terms, loss.lost) == (len(shares), len(small | lost & set(shares)))
        assert (loss.smallest, loss.largest) == (min(shares.values()), max(shares.values()))
        assert loss.error == pytest.approx(sum(errors[key] for key in shares))


def test_the_papers_weight_sets_the_scale_and_bounds_the_distances():
    report = clustering(4, weight=26).precision(bits=6)
    assert [name for name, loss in report.by_origin.items() if loss.sets_scale] == ["rows"]
    assert report.distance_bound == 31 / (2 * 26 * 2)
    assert "0.298" in str(report)
    assert clustering(2).precision(bits=6).distance_bound is None


def test_integers_in_range_are_not_rescaled():
    s = Spin("s", shape=2)
    report = (3 * s[0] + 2 * s[0] * s[1]).compile().precision(bits=4)
    assert (report.scale, report.error, report.ok) == (1, 0, True)


def test_residue_is_no_coefficient_but_a_tiny_term_is():
    a, b, c, d = Binary("x", shape=4)
    cancelled = (a * (0.1 * b + 0.2 * c - 0.3 * d)).compile()
    assert cancelled.precision(bits=3).lost == 0
    assert cancelled.precision(bits=3).dynamic_range == pytest.approx(3)
    assert (Spin("a") + 1e-17 * Spin("b")).compile().precision(bits=32).lost == 1


def test_a_model_with_no_terms():
    report = (0 * Binary("a") + 3).compile().precision(bits=2)
    assert (report.ok, report.lost, report.dynamic_range, report.by_origin) == (True, 0, 1, {})
    assert "ok" in str(report)
    assert report.plot().axes


def test_losing_nothing_is_not_enough():
    x = Binary("x", shape=2)
    weak = (-10 * x.sum() + Const(x.sum() == 1, "one", weight=5)).compile().precision(bits=12)
    assert (weak.lost, weak.ok, weak.by_origin["one"].holds) == (0, False, False)
    assert advised(weak, r"raise weight 5 on 'one' to (\d+)") == ("11",)
    relu = knapsack().precision(bits=knapsack().precision(bits=8).bits_needed)
    assert (relu.lost, relu.penalties_hold, relu.ok) == (0, False, False)
    assert knapsack().precision(bits=28).ok


def test_a_large_model_is_judged_by_argument():
    model = clustering()
    assert model.precision(bits=20).ok
    assert model.precision(bits=5).by_origin["rows"].holds is None
    assert not clustering(weight=0.5).precision(bits=30).ok


def test_advice_on_a_weight_is_what_reweighting_gives():
    model = clustering(weight=270)
    report = model.precision(bits=8)
    weight, saved = advised(report, r"weight 270 on 'rows' can be ([\d.]+): saves (\d+) bits")
    lighter = model.reweight({"rows": float(weight)})
    assert lighter.guarantee.proven
    assert lighter.precision(bits=8).bits_needed == report.bits_needed - int(saved)
    assert advised(report, r"quantize\((\d+), seed=0\) fits") == ("8",)
    assert model.precision(bits=int(*advised(report, r"at (\d+) bits the model is ok"))).ok


def test_advice_on_a_slack_is_what_recompiling_gives():
    report = knapsack().precision(bits=8)
    bits, saved = map(int, advised(report, r"bits=(\d+) on 'cap', saves (\d+)"))
    assert knapsack(bits).precision(bits=8).bits_needed == report.bits_needed - saved


def test_advice_on_encodings_is_what_recompiling_gives():
    def integer(**encoding):
        return ((Integer("n", -127, 127, **encoding) - Spin("s")) ** 2).compile().precision(bits=6)

    cap, saved = map(int, advised(integer(), r"max_coefficient=(\d+) on 'n' saves (\d+)"))
    assert integer(encoding="bounded", max_coefficient=cap).bits_needed == integer().bits_needed - saved

    def real(steps):
        return ((Real("w", 0, 1, steps=steps) - 0.3) ** 2).compile().precision(bits=6)

    steps, saved = map(int, advised(real(255), r"steps=(\d+) on 'w', saves (\d+)"))
    assert real(steps).bits_needed == real(255).bits_needed - saved


def test_advice_for_two_clusters_is_what_the_binary_form_gives():
    report = clustering(2).precision(bits=6)
    (saved,) = advised(report, r"Spin\(name, shape=30\).* saves (\d+)")
    binary = Distance(POINTS, Spin("s", shape=30)).compile()
    assert binary.precision(bits=6).bits_needed == report.bits_needed - int(saved)


@pytest.mark.parametrize("name", Machine.names())
def test_every_named_machine_reports_its_source(name):
    report = knapsack().precision(name)
    assert report.machine.source in str(report)
    assert all(hasattr(report.machine, field) for field in report.machine.second_hand)


def test_a_machine_has_its_own_form_and_widths():
    a, b = Binary("a"), Binary("b")
    model = (1e6 * a + a * b).compile()
    assert (model.precision("fujitsu-da1").error, model.precision(bits=16).lost) == (0, 2)
    assert (0.1 * Spin("s")).compile().precision("hitachi-gpu-float").error == abs(
        float(np.float32(0.1)) - 0.1
    )


@pytest.mark.parametrize(
    ("field", "coupling", "degree", "divisor"),
    [(12, 1, 1, 3), (1, 5, 1, 5), (1, -5, 1, 2.5), (1, -2, 12, 24 / 18)],
)
def test_auto_scale_takes_the_tightest_limit(field, coupling, degree, divisor):
    hub, rim = Spin("hub"), Spin("rim", shape=degree)
    report = (field * hub + coupling * hub * rim.sum()).compile().precision("advantage")
    assert report.scale == pytest.approx(1 / divisor)


def test_what_is_below_the_noise_is_lost():
    s = Spin("s", shape=3)
    model = (s[0] * s[1] + 0.01 * s[1] * s[2]).compile()
    assert model.precision("advantage").lost_terms() == [("s[1]", "s[2]", 0.01)]
    assert model.precision("advantage", noise=0.001).ok


@pytest.fixture(params=["pegasus", "zephyr"])
def mock(request):
    return pytest.importorskip("dwave.system.testing").MockDWaveSampler(topology_type=request.param)


def dense(size=7):
    s, rng = Spin("s", shape=size), np.random.default_rng(0)
    return (s @ np.triu(rng.normal(size=(size, size)), 1) @ s + s @ rng.normal(size=size)).compile()


@pytest.mark.parametrize("strength", [None, 0.3, 9.0])
def test_the_scale_is_that_of_what_the_mock_receives(mock, strength):
    from dwave.system import FixedEmbeddingComposite

    model = dense()
    report = model.precision(mock, chain_strength=strength)
    tracker = dimod.TrackingComposite(mock)
    composite = FixedEmbeddingComposite(tracker, report.chains.embedding)
    info = composite.sample(model.to_bqm(), chain_strength=strength, return_embedding=True).info
    sent = tracker.input["bqm"].spin
    h, J = np.array(list(sent.linear.values())), np.array(list(sent.quadratic.values()))
    sums = np.array([sum(sent.adj[qubit].values()) for qubit in sent.variables])
    divisor = max(abs(h).max() / 4, J.max(), J.min() / -2, sums.max() / 15, sums.min() / -18)
    assert report.scale == pytest.approx(1 / divisor)
    assert report.chains.strength == pytest.approx(info["embedding_context"]["chain_strength"])
    assert report.chains.qubits == sent.num_variables > model.num_variables
    assert model.precision(composite, chain_strength=strength).scale == report.scale


def test_the_advised_chain_strength_keeps_chains_whole(mock):
    from dwave.embedding import embed_bqm

    s = Spin("s", shape=7)
    model = (s.sum() ** 2).compile()
    report = model.precision(mock, chain_strength=0.01)
    assert not report.ok
    chains = report.chains.embedding
    for strength, whole in ((0.01, False), (float(*advised(report, r"chain_strength=([\d.]+)")), True)):
        best = dimod.ExactSolver().sample(embed_bqm(model.to_bqm("SPIN"), chains, mock.adjacency, strength))
        assert (
            all(len({best.first.sample[qubit] for qubit in chain}) == 1 for chain in chains.values()) == whole
        )


def test_zephyr_limits_each_group_of_couplers():
    from dwave.system.coupling_groups import coupling_groups
    from dwave.system.samplers.dwave_sampler import qpu_graph

    graph = qpu_graph("zephyr", [2, 4], None, None)
    hub = max(graph, key=graph.degree)
    s = Spin("s", shape=graph.degree[hub] + 1)
    model = (-2 * s[0] * s[1:].sum()).compile()
    embedding = {index: [qubit] for index, qubit in enumerate([hub, *graph[hub]])}
    machine = replace(Machine.named("advantage2"), topology=("zephyr", 2, 4))
    widest = max(len(group) for group in coupling_groups(graph) if group and group[0][1] == hub)
    assert widest < graph.degree[hub]
    assert model.precision(machine, embedding=embedding).scale == pytest.approx(13 / (2 * widest))


def test_a_model_too_large_for_the_mock(mock):
    report = Spin("s", shape=400).sum().compile().precision(mock)
    assert (report.lost, report.ok, report.chains) == (0, False, None)
    assert "no embedding" in str(report)


def test_bad_embeddings(mock):
    model, (u, v) = (Spin("a") * Spin("b")).compile(), mock.edgelist[0]
    far = next(qubit for qubit in mock.nodelist if qubit not in {u, *mock.adjacency[u], *mock.adjacency[v]})
    for embedding, message in (
        ({"a": [u]}, "no chain of qubits for 'b'"),
        ({"a": [u], "b": [u]}, "another chain"),
        ({"a": [u], "b": [-5]}, "lacks"),
        ({"a": [u], "b": [far]}, "no coupler joins the chains of 'a' and 'b'"),
        ({"a": [u], "b": [v, far]}, "'b' is empty or not connected"),
    ):
        with pytest.raises(QdslError, match=message):
            model.precision(mock, embedding=embedding)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.precision(), "a target or a width"),
        (lambda model: model.precision("advantage", bits=4), "a target or a width"),
        (lambda model: model.precision(6), r"precision\(bits=n\)"),
        (lambda model: model.precision(bits=1), "from 2 to"),
        (lambda model: model.precision(bits=4.5), "whole number"),
        (lambda model: model.precision("advantge"), "'advantage'"),
        (lambda model: model.precision(dimod.ExactSolver()), "D-Wave sampler"),
        (lambda model: model.precision(bits=4, noise=0.1), "digital"),
        (lambda model: model.precision(bits=4, embedding={}), "D-Wave graph"),
        (lambda model: model.precision("fujitsu-da1", chain_strength=1), "needs chains"),
        (lambda model: Machine("mine"), "just one of"),
        (lambda model: Machine("mine", h_range=(0, 1), j_range=(-1, 1), noise=0.1), "below 0"),
        (lambda model: (Placeholder("p") * Spin("s")).compile().precision(bits=4), "'p'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(QdslError, match=message):
        call(Spin("s").compile())


def test_labels_are_escaped_in_html_and_in_plots():
    x = Binary("$_{<i>", shape=2)
    model = (0.001 * x[0] + Const(x.sum() == 1, "<b>$^$", weight=50)).compile()
    report = model.precision(bits=3)
    assert "&lt;b&gt;" in report._repr_html_()
    assert "<b>" not in report._repr_html_() and "<i>" not in report._repr_html_()
    for figure in (report.plot(), model.plot()):
        figure.canvas.draw()


def test_the_heat_map_shows_the_matrix_and_names_its_blocks():
    model = knapsack()
    axes = model.plot().axes[0]
    linear, upper, _ = model.to_arrays()
    assert np.array_equal(axes.images[0].get_array().filled(0), (upper + upper.T).toarray() + np.diag(linear))
    assert {label.get_text() for label in axes.get_yticklabels()} == {"x", "cap (auxiliary)"}


def test_a_large_heat_map_keeps_a_lone_large_term():
    x = Binary("x", shape=3000)
    cells = (x[:-1] @ x[1:] - 50 * x[5] * x[2995]).compile().plot().axes[0].images[0].get_array()
    assert cells.shape == (300, 300)
    assert cells[0, 299] == cells[299, 0] == -50


def test_a_report_loads_no_heavy_package():
    code = (
        "import sys, qdsl; str((qdsl.Spin('a') + 0.01 * qdsl.Spin('b')).compile().precision(bits=5));"
        "print([name for name in ('matplotlib', 'numba', 'sympy', 'dwave.system') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
