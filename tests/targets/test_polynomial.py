"""Polynomials, judged by brute force against the QUBO and against the objective as written."""

import contextlib
import random
import re
from concurrent.futures import ThreadPoolExecutor

import dimod
import neal
import numpy as np
import pytest
from brute import energies, patterns
from random_models import DATA, compile_case, draw_case, run

import qdsl
from qdsl import Binary, Choice, Const, Integer, Lookup, Placeholder, QdslError, Real, ReLU, SizeError, Spin

VALUES = {"BINARY": (0, 1), "SPIN": (-1, 1)}
a, b, c, d = map(Binary, "abcd")
x, s, n = Binary("x", shape=6), Spin("s", shape=6), Integer("n", 0, 5)

MODELS = {
    "shared": lambda k: k * (x[:3].prod() + x[1:5].prod() - 3 * x[1:].prod() + x[0]),
    "parities": lambda k: k * (s.prod() - 0.3 * s[:5].prod() + 0.7 * s[1:5].prod() - s[2:].prod() + s[0]),
    "three spins": lambda k: k * (0.1 * s[:3].prod() + 0.3 * s[1:4].prod() - a * s[0] * s[1]),
    "parity condition": lambda k: k * s.sum() + Const(s[:5].prod() == 1),
    "cubic number": lambda k: k * (n**3 - 6 * n**2 + 2 * n * a),
    "curved row": lambda k: -k * x.sum() + Const(2 * x[0] * x[1] + 3 * x[2] * x[3] * x[4] + x[5] <= 3),
    "atom": lambda k: k * (3 * ReLU(n * a - 2) * b - n - b),
    "one-hot": lambda k: k * Lookup([3, -1, 2], Choice("c", ["p", "q", "r"])) * a * b - k * a,
    "far": lambda k: k * (Real("r", 1000, 1001.5, steps=3) - 1001) * a * b,
    "quadratic": lambda k: k * (n - 2 * a) ** 2 + Const(n + b <= 4),
}


def agree(model, vartype):
    """Each pattern has the QUBO's energy with true products, and the ground states are the QUBO's."""
    polynomial = model.to_polynomial(vartype)
    labels = [label for label in model.variables if not re.fullmatch(r"(all|parity)?\(.*\)'*\.bit\d", label)]
    assert set(labels) == polynomial.variables
    samples = patterns(len(labels), VALUES[vartype]).astype(np.int8)
    tag = np.arange(len(samples))
    result = model.decode(dimod.SampleSet.from_samples((samples, labels), vartype, 0, tag=tag))
    record = result.sampleset.record
    found = polynomial.energies((samples, labels))[record.tag]
    noise = 1e-11 * (sum(map(abs, polynomial.values())) + np.abs(model.to_arrays()[0]).sum())
    assert np.array_equal(record.sample[:, : len(labels)], (samples > 0)[record.tag])
    assert found == pytest.approx(energies(model, record.sample), abs=noise)
    return record, found, noise


@pytest.mark.parametrize("vartype", VALUES)
@pytest.mark.parametrize("scale", [1, 3e-7, 7e6])
@pytest.mark.parametrize("name", MODELS)
def test_ground_states_are_optima(name, scale, vartype):
    model = MODELS[name](scale).compile()
    record, found, noise = agree(model, vartype)
    assert model.guarantee.exact
    ground = found <= found.min() + noise
    assert record.feasible[ground].all()
    assert found[ground] == pytest.approx(record.objective[record.feasible].min(), abs=noise)


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
@pytest.mark.parametrize("data", DATA)
def test_random_models(data):
    reduced = 0
    for seed in range(40):
        case = draw_case(random.Random(seed), data)
        model = None
        with contextlib.suppress(QdslError):
            model = compile_case(case, run(case.source))
        if model and 0 < len(bits := model.to_polynomial().variables) < min(13, model.num_variables):
            agree(model, "SPIN" if len(bits) % 2 else "BINARY")
            reduced += 1
    assert reduced


def test_five_terms_on_four_bits():
    model = (2 * a * b * c - 3 * b * c * d + a + b - d).compile()
    polynomial = model.to_polynomial()
    assert dict(polynomial) == {
        frozenset(term): bias for term, bias in {"abc": 2, "bcd": -3, "a": 1, "b": 1, "d": -1}.items()
    }
    samples = dimod.ExactPolySolver().sample_poly(polynomial)
    assert samples.first.energy == -3 == model.decode(samples).best.objective
    assert model.decode(samples.first.sample).best.energy == -3


@pytest.mark.parametrize("vartype", VALUES)
def test_round_trip_leaves_no_residue(vartype):
    rng, labels = np.random.default_rng(0), [0, "0", (1, "a"), 2.5, "q[1]", -7, "z"]
    for _ in range(20):
        terms = {
            frozenset(labels[i] for i in rng.permutation(7)[: rng.integers(7)]): rng.normal() * 1e3
            for _ in range(12)
        }
        back = qdsl.from_dimod(dimod.BinaryPolynomial(terms, vartype)).compile().to_polynomial(vartype)
        assert dict(back) == pytest.approx(terms, rel=1e-10)


def test_variants(tmp_path):
    model = (-Placeholder("p") * x[:4].prod() - x @ np.arange(6) + Const(x.sum() <= 4, "cap")).compile()
    with pytest.raises(QdslError, match="no value"):
        model.to_polynomial()
    bound = model.bind(p=9)
    assert model.to_polynomial(feed_dict={"p": 9}) == bound.to_polynomial()
    bound.save(tmp_path / "model.qdsl")
    tuned = bound.tune(dimod.ExactSolver(), calls=3, seed=0)
    saved = qdsl.load(tmp_path / "model.qdsl")
    for variant in (saved, tuned, bound.reweight({"cap": 50}), bound.fix({x[0]: 1}), bound.tighten()):
        record, found, _ = agree(variant, "SPIN")
        assert record.objective[found.argmin()] == -15
    with pytest.raises(QdslError, match="before quantize"):
        bound.quantize(12).to_polynomial()
    agree((a * b - 0.3 * a).compile().quantize(4), "SPIN")


def test_a_slack_is_decoded_as_it_was_sampled():
    model = (a * b * c + Const(n + a <= 4)).compile()
    sample = dict.fromkeys(model.to_polynomial().variables, 1)
    assert model.decode(sample)[0].sample == dict.fromkeys(model.variables, 1)
    del sample["n.bit0"]
    with pytest.raises(QdslError, match=r"lacks the bit 'n\.bit0'"):
        model.decode(sample)


def test_values_of_spins_beside_binaries_still_decode():
    model = (a * b * Spin("t") + Spin("t")).compile()
    assert model.decode({"a": 0, "b": 1, "t": -1}).best.energy == -1


def test_idle_bits_and_constants():
    assert dict((0 * a + 2).compile().to_polynomial()) == {frozenset(): 2, frozenset("a"): 0}
    assert not (0 * a).compile().fix({a: 1}).to_polynomial()


def test_too_many_terms_are_refused():
    model = Spin("t", shape=60).prod().compile()
    assert len(model.to_polynomial("SPIN")) == 1
    with pytest.raises(SizeError, match="the polynomial in bits"):
        model.to_polynomial()


def test_solve_sends_the_polynomial():
    model = (2 * a * b * c - 3 * b * c * d + a + b - d + 0 * n).compile()
    result = model.solve(dimod.ExactPolySolver())
    assert (len(result), result.best.objective, result.best.energy) == (2**7, -3, -3)
    assert [(call.bits, call.couplings) for call in result.history] == [(7, 2)]
    assert len(model.solve(dimod.ExactPolySolver(), distinct=3, polish=True)) == 3
    assert (0 * a + 1).compile().fix({a: 0}).solve(dimod.ExactPolySolver()).best.objective == 1
    for refused in (
        lambda: model.solve(dimod.ExactPolySolver(), calls=3),
        lambda: model.solve(dimod.ExactPolySolver(), max_bits=3),
        lambda: model.tune(dimod.ExactPolySolver()),
    ):
        with pytest.raises(QdslError, match="ExactPolySolver takes polynomials"):
            refused()


def test_arguments_reach_a_composite_s_child():
    model = MODELS["curved row"](1).compile()
    child = dimod.TrackingComposite(neal.SimulatedAnnealingSampler())
    sampler = dimod.PolyScaleComposite(dimod.HigherOrderComposite(child))
    arguments = {"seed": 0, "num_reads": 40, "num_sweeps": 100, "penalty_strength": 2}
    first, again = (model.solve(sampler, time_limit=60, **arguments) for _ in range(2))
    assert len(first) == 40 and "unmet" not in first.info
    assert np.array_equal(first.sampleset.record.sample, again.sampleset.record.sample)
    assert (child.input["num_reads"], child.input["num_sweeps"]) == (40, 100)
    with ThreadPoolExecutor(2) as pool:
        assert len(model.solve(sampler, executor=pool, **arguments)) == 40
    with pytest.warns(qdsl.QdslWarning, match="no starts"):
        model.solve(sampler, initial=first.best)
    with pytest.raises(QdslError, match="is it 'num_sweeps'"):
        model.solve(sampler, num_sweep=3)
