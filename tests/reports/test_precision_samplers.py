"""A report follows the sampler's own embedding and chain strengths. The QPU is a mock throughout."""

import dimod
import numpy as np
import pytest

from qdsl import QdslError, Spin

system = pytest.importorskip("dwave.system")


@pytest.fixture
def mock():
    """It keeps the last problem that it was sent."""
    from dwave.system.testing import MockDWaveSampler

    class Recording(MockDWaveSampler):
        def sample(self, bqm, **options):
            self.sent = bqm.spin.copy()
            return super().sample(bqm)

    return Recording(topology_type="pegasus", exact_solver_cutoff=0)


@pytest.fixture
def clique(mock, monkeypatch):
    monkeypatch.setattr("dwave.system.samplers.clique.DWaveSampler", lambda **config: mock)
    return system.DWaveCliqueSampler()


def dense(size=7):
    s, rng = Spin("s", shape=size), np.random.default_rng(0)
    return (s @ np.triu(rng.normal(size=(size, size)), 1) @ s + s @ rng.normal(size=size)).compile()


def sampled(sampler, model, **options):
    return sampler.sample(model.to_bqm(), return_embedding=True, **options).info["embedding_context"]


def as_sets(embedding):
    return {label: set(chain) for label, chain in embedding.items()}


def test_a_clique_sampler_is_judged_on_its_own_chains_and_scale(clique, mock):
    s = Spin("s", shape=12)
    for model in (dense(12), (s[1:] @ s[:-1] + 0.5 * s[0]).compile()):
        report, context = model.precision(clique), sampled(clique, model)
        assert as_sets(report.chains.embedding) == as_sets(context["embedding"])
        assert report.chains.strength == pytest.approx(context["chain_strength"])
        field = sum(mock.sent.linear[qubit] for qubit in report.chains.embedding["s[0]"])
        assert field == pytest.approx(report.scale * model.to_ising()[0]["s[0]"])


def test_what_a_clique_sampler_cannot_take_is_not_ok_and_is_sent_in_parts(clique):
    s = Spin("s", shape=clique.largest_clique_size + 1)
    report = (s[1:] @ s[:-1] + 1e-3 * s[0]).compile().precision(dimod.TrackingComposite(clique))
    assert "no embedding" in report.problems[0]
    assert not report.ok
    assert f"max_bits={clique.largest_clique_size})" in report.advice[0]


def test_a_composite_searches_in_its_own_way(mock):
    from minorminer.busclique import find_clique_embedding

    def by_clique(source, target, *, seed):
        bits = sorted({bit for pair in source for bit in pair})
        return find_clique_embedding(bits, mock.to_networkx_graph(), use_cache=False, seed=seed)

    model = dense()
    for sampler in (
        system.EmbeddingComposite(mock, find_embedding=by_clique, embedding_parameters={"seed": 3}),
        system.EmbeddingComposite(mock, embedding_parameters={"random_seed": 5}),
    ):
        chains = model.precision(sampler).chains
        assert as_sets(chains.embedding) == as_sets(sampled(sampler, model)["embedding"])


def test_bits_that_are_named_as_qubits_stay_on_them(mock):
    u, v = mock.edgelist[-1]
    model = (Spin(u) * Spin(v)).compile()
    for sampler in (mock, system.AutoEmbeddingComposite(mock)):
        assert model.precision(sampler).chains.embedding == {u: (u,), v: (v,)}


def test_only_the_qubits_that_a_composite_allows_are_used(mock):
    part = mock.to_networkx_graph().subgraph(mock.nodelist[::2])
    narrowed = dimod.StructureComposite(mock, list(part), list(part.edges))
    for sampler in (narrowed, system.EmbeddingComposite(narrowed)):
        assert set().union(*dense().precision(sampler).chains.embedding.values()) <= set(part)


def by_load(bqm, embedding):
    return {bit: 0.1 + len(embedding[bit]) * abs(bqm.linear[bit]) + int(bit[2]) for bit in bqm.variables}


@pytest.mark.parametrize(
    "strength",
    [{f"s[{bit}]": 9.0 - bit for bit in range(7)}, by_load, lambda bqm, _: 9 * abs(bqm.linear["s[2]"])],
)
def test_chain_strengths_are_those_that_the_mock_receives(clique, mock, strength):
    model = dense()
    report = model.precision(clique, chain_strength=strength)
    assert report.chains.strength == pytest.approx(
        sampled(clique, model, chain_strength=strength)["chain_strength"]
    )
    field = sum(mock.sent.linear[qubit] for qubit in report.chains.embedding["s[0]"])
    assert field == pytest.approx(report.scale * model.to_ising()[0]["s[0]"])
    assert "at strength" in str(report)


def test_each_chain_is_held_to_its_own_load(clique):
    s = Spin("s", shape=7)
    model = (s.sum() ** 2 + 20 * s[0]).compile()  # the loads are 32, and then 12
    enough = dict.fromkeys(model.variables, 6.1) | {"s[0]": 16.1}
    chains = model.precision(clique, chain_strength=enough).chains
    assert min(map(len, chains.embedding.values())) > 1
    assert (chains.hold, chains.safe_strength) == (True, 16)
    assert "6.1 to 16.1" in repr(chains)
    assert not model.precision(clique, chain_strength=enough | {"s[3]": 6}).chains.hold


def test_a_model_with_no_bits(mock):
    assert Spin("s").compile().fix({"s": 1}).precision(mock).ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chain_strength": {"s[0]": 1}}, r"that of 's\[1\]' is None"),
        ({"chain_strength": lambda bqm, _: dict.fromkeys(bqm.variables, -1)}, "is -1"),
        ({"chain_strength": "strong"}, "positive number"),
        ({"embedding": len}, "find_embedding"),
    ],
)
def test_bad_chains(mock, options, message):
    with pytest.raises(QdslError, match=message):
        dense(3).precision(mock, **options)
