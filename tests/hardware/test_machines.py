"""Machines' sizes, graphs and widths, and models that are quantised for them."""

import pickle
import re
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import dimod
import neal
import networkx as nx
import numpy as np
import pytest

import qdsl
from qdsl import Binary, Choice, Const, Integer, Machine, OneHot, QdslError, QdslWarning, ReLU, Spin
from qdsl.errors import silenced
from qdsl.hardware import graphs
from qdsl.hardware.graphs import KingsGraph
from qdsl.testing import check

pytest.importorskip("minorminer")

KINGS = nx.strong_product(nx.path_graph(6), nx.path_graph(6))


def glass(size, seed=0, factor=1.0):
    s, rng = Spin("s", shape=size), np.random.default_rng(seed)
    return factor * (s @ np.triu(rng.normal(size=(size, size)), 1) @ s + s @ rng.normal(size=size))


def ground_states(model):
    return dimod.ExactSolver().sample(model.to_bqm()).lowest(rtol=0, atol=0.01)


def assert_fits(model, machine):
    bqm = model.to_bqm(machine.vartype)
    for biases, bits in ((bqm.linear, machine.field_bits or machine.bits), (bqm.quadratic, machine.bits)):
        assert all(bias == round(bias) and abs(bias) < 2 ** (bits - 1) for bias in biases.values())
    if machine.graph is not None:
        assert set(bqm.variables) <= set(machine.graph)
        assert all(machine.graph.has_edge(*pair) for pair in bqm.quadratic)


@pytest.mark.parametrize(("name", "most"), [("advantage", 180), ("hitachi-asic", 384), ("fujitsu-da1", 1024)])
def test_case_113(name, most):
    model = (Spin("s", shape=1500).sum() ** 2).compile()
    report = model.precision(name)
    assert not report.ok and "the machine holds" in report.problems[0]
    assert [re.search(r"max_bits=(\d+)", line)[1] for line in report.advice] == [str(most)]
    if name == "fujitsu-da1":
        assert model.precision("fujitsu-da3").ok
        with pytest.raises(QdslError, match="max_bits=1024"):
            model.quantize(name)


def test_published_sizes_are_those_of_the_graphs():
    for name in ("advantage", "advantage2"):
        assert len(Machine.named(name).graph) == Machine.named(name).size
    small = replace(Machine.named("advantage"), topology=("pegasus", 2), size=None)
    assert len(small.graph) == 40
    assert Machine("copy", bits=4, graph=small.graph).graph is small.graph
    assert Machine.named("fujitsu-da1").graph is None
    assert pickle.loads(pickle.dumps(small)) == small


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7])
def test_a_kings_graph_holds_a_clique_as_wide_as_itself(size):
    graph = KingsGraph(size, size + 1)
    assert graph.counts == (len(graph.networkx), graph.networkx.number_of_edges())
    chains = graph.clique(size).values()
    assert len(set().union(*chains)) == sum(map(len, chains))
    assert all(nx.is_connected(graph.networkx.subgraph(chain)) for chain in chains)
    assert all(any(nx.edge_boundary(graph.networkx, *pair)) for pair in combinations(chains, 2))
    assert len(chains) == size and not graph.clique(size + 1)


def test_a_lattice_needs_no_chains():
    s = Spin("s", shape=(40, 50))
    model = (
        (s[1:] * s[:-1]).sum() - 2 * (s[:, 1:] * s[:, :-1]).sum() + (s[1:, 1:] * s[:-1, :-1]).sum()
    ).compile()
    report = model.precision("hitachi-asic")
    assert (report.ok, report.chains.longest) == (True, 1)
    small = model.quantize("hitachi-asic")
    assert small.guarantee.exact and set(small.variables) == set(np.ndindex(40, 50))


def test_a_model_that_does_not_embed_is_sent_in_parts():
    ring = Machine("ring", bits=8, graph=nx.cycle_graph(12))
    model = (Spin("s", shape=4).sum() ** 2).compile()
    report = model.precision(ring)
    assert report.problems == ["no embedding in the machine's graph was found"]
    assert "max_bits=3)" in report.advice[0]
    with pytest.raises(QdslError, match="max_bits=3"):
        model.quantize(ring)
    five = (Spin("s", shape=5).sum() ** 2).compile()
    assert "bits in its chains" in five.precision(Machine("few", bits=8, graph=KINGS, size=5)).problems[0]


def test_chains_are_rounded_with_the_rest_of_an_unquantised_model():
    machine, model = Machine("chip", bits=6, graph=KINGS), glass(6).compile()
    report = model.precision(machine)
    from dwave.embedding import embed_bqm

    sent = embed_bqm(model.to_bqm("SPIN"), report.chains.embedding, KINGS, report.chains.strength)
    scale = 31 / max(map(abs, [*sent.linear.values(), *sent.quadratic.values()]))
    assert report.scale == pytest.approx(scale)
    for biases in (sent.linear, sent.quadratic):
        biases.update({key: round(bias * scale) for key, bias in biases.items()})
    states = dimod.ExactSolver().sample(sent).lowest().samples()
    chains = report.chains.embedding
    assert report.chains.hold and all(
        len({each[at] for at in chain}) == 1 for each in states for chain in chains.values()
    )
    found = model.decode([{bit: each[chain[0]] for bit, chain in chains.items()} for each in states])
    assert report.excess == pytest.approx(found[-1].objective - model.solve().best.objective)


def constrained(rng):
    x, n = Binary("x", shape=3), Integer("n", 0, 2)
    rules = [Const(OneHot(x)), Const(x.sum() <= 1), Const(x[0] + n >= 1), ReLU(x.sum() - 1), Const(x[1] == n)]
    return x @ rng.normal(size=(3, 3)) @ x + rng.normal() * n * x.sum() + rules[rng.integers(len(rules))]


@pytest.mark.parametrize("seed", range(24))
def test_the_guarantee_holds_on_any_machine(seed):
    rng = np.random.default_rng(seed)
    graph = [None, KINGS, nx.circulant_graph(14, [1, 3, 4])][seed % 3]
    bits, field_bits = rng.choice([4, 5, 7, 10], 2).tolist()
    machine = Machine("m", bits, field_bits, vartype=["SPIN", "BINARY"][seed // 3 % 2], graph=graph)
    H = rng.choice([1e-6, 1, 1e6]) * (constrained(rng) if seed >= 6 else glass(4, seed))
    with silenced():
        small = H.compile().quantize(machine, seed, rounding=[None, "nearest", "unbiased"][seed // 8])
    assert_fits(small, machine)
    check(H, small)
    if small.guarantee.proven:
        result = small.decode(ground_states(small))
        assert not any(result.violations.values())
        assert (
            result[-1].objective
            <= H.compile().solve().best.objective + 2.001 * small.guarantee.error + 1e-9 / small.scale
        )


def test_a_sparse_machine_end_to_end(tmp_path):
    machine, x = Machine("chip", bits=4, graph=KINGS), Binary("x", shape=6)
    u, v = np.triu_indices(6, 1)
    H = -((x[u] - x[v]) ** 2).sum()
    small = H.compile().quantize(machine, seed=0)
    assert_fits(small, machine)
    report = small.precision(machine)
    assert (small.guarantee.exact, report.ok, report.excess, report.chains.hold) == (True, True, 0, True)
    assert list(report.chains.embedding) == H.compile().variables
    assert {term.origin for term in small.terms()} == {"objective", "chains"}
    assert small.weights["chains"].max() > 0 and "chains" in str(small)
    best = small.solve(neal.SimulatedAnnealingSampler(), seed=0, num_reads=10).best
    assert (best.objective, best.energy) == (-9, -9 * small.scale)
    small.save(tmp_path / "small.qdsl")
    for copy in (small, qdsl.load(tmp_path / "small.qdsl"), pickle.loads(pickle.dumps(small))):
        assert copy.to_bqm() == small.to_bqm()
        assert copy.decode(best.sample).best[x].tolist() == best[x].tolist()
    assert small.quantize(8).variables == H.compile().variables


def test_a_chain_is_read_by_majority():
    a, b = Binary("a"), Binary("b")
    chains = {"a": [2, 0, 1], "b": [3, 4]}
    small = (a * b - a).compile().quantize(Machine("line", 6, graph=nx.path_graph(5)), embedding=chains)
    assert small.variables == [0, 1, 2, 3, 4]
    samples = [[0, 1, 1, 1, 0], [1, 0, 0, 0, 1], [1, 1, 1, 0, 0], [0, 0, 0, 1, 1]]
    read = [(each["a"], each["b"]) for each in (small.decode([sample]).best for sample in samples)]
    assert read == [(1, 1), (0, 0), (1, 0), (0, 1)]
    assert small.decode(samples).violations == {"chains": 0.5}
    assert small.encode({a: 1, b: 0}) == dict(enumerate(samples[2]))
    assert "is in the chain of a" in str(small.explain(1))


def test_chains_too_weak_for_a_proof_say_so():
    machine, x = Machine("chip", bits=3, graph=KINGS), Binary("x", shape=7)
    with pytest.warns(QdslWarning):
        small = (x @ np.arange(7) + Const(x @ [1, 1, 1, 1, 1, 2, 2] == 4)).compile().quantize(machine, seed=0)
    assert_fits(small, machine)
    assert not small.guarantee.proven
    assert not small.precision(machine).chains.hold


def test_a_tightened_or_labelled_model_goes_on_a_graph():
    paint, k = Choice("paint", ["red", "green"], index=["door", "wall"]), Integer("k", 0, 99)
    model = (Const(paint.loc["door"] != paint.loc["wall"]) + Const(k <= 2) - k).compile().tighten("feasible")
    small = model.quantize(Machine("chip", bits=8, graph=KINGS), seed=0)
    best = small.solve(neal.SimulatedAnnealingSampler(), seed=0, num_reads=5).best
    assert (best[k], set(best[paint])) == (2, {"red", "green"})
    assert Spin("s").compile().fix({"s": 1}).quantize("hitachi-asic").solve().best.objective == 1


def test_each_width_and_the_form_are_used():
    a, b = Binary("a"), Binary("b")
    model = (1000.3 * a + 7.1 * a * b).compile()
    for seed in range(20):
        linear, upper, _ = model.quantize(Machine("m", 4, 12, vartype="BINARY"), seed=seed).to_arrays()
        assert upper.data.tolist() == [7]  # the most that 4 bits hold
        assert linear.tolist() == [pytest.approx(1000.3 * 7 / 7.1, rel=1 / 14), 0]
    whole = (2**24 * a + 3 * a * b).compile()
    assert whole.quantize("fujitsu-da1").to_bqm() == whole.to_bqm()
    for value in (0.1 * a + a * b / 3).compile().quantize("toshiba-sqbm").to_qubo()[0].values():
        assert value == np.float32(value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: Machine("m", bits=4, size=0), "size"),
        (lambda model: Machine("m", bits=4, graph=[(0, 1)]), "NetworkX graph"),
        (lambda model: Machine("m", bits=4, graph=nx.DiGraph([(0, 1)])), "undirected"),
        (lambda model: Machine("m", bits=4, topology=("king", 2.5)), "side"),
        (lambda model: Machine("m", bits=4, topology=("pegasus", "a")), "side"),
        (lambda model: model.quantize(4, rounding="up"), "'up'"),
        (lambda model: model.quantize("hitachi"), "hitachi-asic"),
        (lambda model: model.quantize(4, embedding={}), "needs a graph"),
        (
            lambda model: model.quantize("hitachi-asic", embedding={"a": [(0, 0)], "b": [(0, 2)]}),
            "no coupler",
        ),
        (lambda model: model.quantize("hitachi-asic", embedding={"a": [(0, 0)], "b": [(0, 384)]}), "lacks"),
        (lambda model: model.quantize("hitachi-asic").to_pyqubo(), "nodes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(QdslError, match=message):
        call((Spin("a") * Spin("b")).compile())


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (2, 2), (3, 5)])
def test_a_kings_graph_has_a_kings_moves(shape):
    moves = nx.strong_product(*map(nx.path_graph, shape))
    assert nx.utils.graphs_equal(KingsGraph(*shape).networkx, moves)


@pytest.mark.parametrize("topology", [("pegasus", 3), ("zephyr", 2), ("zephyr", 3, 4), ("king", 5, 7)])
def test_published_cliques_embed(topology):
    most = graphs.published_clique(topology)
    assert len(graphs.Graph.published(topology).clique(most)) == most > 0


def test_without_the_extra_a_name_is_judged_as_far_as_it_can_be():
    code = """
import sys
from dataclasses import replace
sys.modules.update(dict.fromkeys(["dwave.system", "minorminer", "networkx"]))
from qdsl import Machine, Spin
def show(H, name):
    report = H.compile().precision(replace(Machine.named(name), source="mine"))
    print(report.ok, str(report).splitlines()[0], "pip install" in str(report), report.advice[:1])
s = Spin("s", shape=200)
show(s[0] * s[1], "advantage")
show(s[:6].sum() ** 2, "hitachi-asic")
show(s[:6].sum() ** 2 + 0.01 * s[0], "hitachi-asic")
show(s.sum() ** 2, "advantage")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    pair, small, lossy, wide = done.stdout.splitlines()
    assert pair == "True Precision on advantage: ok, with its chains left out True []"
    assert small.startswith("True") and lossy.startswith("False") and "left out True" in lossy
    assert wide.startswith("False Precision on advantage: not ok True") and "max_bits=180" in wide


def test_a_dense_model_is_settled_without_a_search(monkeypatch):
    monkeypatch.delattr(graphs, "find_embedding")
    rng = np.random.default_rng(0)
    for size, fits in ((100, True), (400, False)):
        s = Spin("s", shape=size)
        model = (s @ np.triu(rng.random((size, size)) < 20 / size, 1) @ s).compile()
        assert (model.precision("advantage").chains is not None) == fits


def test_dense_blocks_embed_where_a_clique_of_them_all_would_not():
    machine = Machine("chip", bits=16, topology=("chimera", 8))
    model = (Spin("s", shape=(5, 8)).sum(axis=1) ** 2).sum().compile()
    assert graphs.Graph.published(machine.topology).largest_clique(40) < 40
    assert model.precision(machine).ok


def test_a_complete_graph_holds_any_model_of_its_size():
    machine = Machine("all", bits=8, graph=nx.complete_graph(50))
    fits, over = ((Spin("s", shape=size).sum() ** 2).compile().precision(machine) for size in (50, 51))
    assert fits.ok and fits.chains.longest == 1 and "max_bits=50)" in over.advice[0]


def test_no_proof_is_claimed_for_chains_that_may_break():
    machine, s = Machine("chip", bits=8, graph=nx.cycle_graph(4)), Spin("s", shape=3)
    model, chains = (4 * s.sum() ** 2).compile(), {0: [0, 1], 1: [2], 2: [3]}
    weak, strong = (model.precision(machine, embedding=chains, chain_strength=each) for each in (1, 9))
    assert not weak.ok and "Proof, if no chain breaks:" in str(weak)
    assert strong.ok and "Proof:" in str(strong)
    # Nor does a model that has chains of its own excuse those of another machine.
    placed = model.quantize(replace(machine, graph=nx.complete_graph(3)))
    again = placed.precision(machine, embedding=chains, chain_strength=2)
    assert any("chains may break" in each for each in again.problems)
