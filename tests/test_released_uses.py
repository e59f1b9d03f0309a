"""A model that a release saved can do all that a fresh one can."""

from collections import defaultdict

import pytest
from released import bound, file, kept, values
from released_models import CASES, MISJUDGED

import qdsl

ANSWERS, EVERY = kept("answers"), CASES | MISJUDGED

pytestmark = pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")


@pytest.fixture(scope="module", params=EVERY)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return bound(qdsl.load(file(f"{name}.qdsl")), EVERY[name])


def test_terms_add_up_and_every_part_is_derived(name, model):
    totals = defaultdict(float)
    for term in model.terms():
        totals[term.u, term.v] += term.coefficient
    qubo, _ = model.to_qubo()
    rounding = 1e-12 * max(map(abs, qubo.values()))
    assert {pair: totals[pair] for pair in qubo} == pytest.approx(qubo, abs=rounding)
    assert all(repr(model.derivation(label)) for label in ANSWERS[name]["origins"])
    assert repr(model) and repr(model.guarantee) and repr(model.explain(model.variables[-1]))


def test_solving_and_fixing_reach_the_optimum(name, model):
    best = ANSWERS[name]["samples"][0]
    first, value = next(iter(best["values"].items()), (None, None))
    for each in [model, *([model.fix({first: value})] if first and model.scale == 1 else [])]:
        solution = each.solve(seed=0, num_reads=4).best
        assert solution.feasible
        assert name in MISJUDGED or solution.objective == pytest.approx(best["objective"], rel=1e-11)
    assert not first or model.scale != 1 or values(solution, [first]) == {first: value}


def test_reweighting_and_saving_again(name, model, tmp_path):
    weights = dict.fromkeys(model.weights if model.scale == 1 else [], 4096.0)
    heavier = model.reweight(weights) if weights else model
    heavier.save(tmp_path / "model")
    again = qdsl.load(tmp_path / "model")
    assert again.variables == model.variables and again.to_qubo() == heavier.to_qubo()
    assert {label: again.weights[label] for label in weights} == weights
