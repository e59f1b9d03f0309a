"""Random models through every export, each compared with the model's own QUBO and decoding."""

import math
import random
from functools import cache

import dimod
import numpy as np
import pytest
from random_models import DATA, draw_case, run

import qdsl

pytestmark = pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")

SEEDS = range(20)


@cache
def models(data):
    return list(drawn(data))


def drawn(data):
    for seed in SEEDS:
        case = draw_case(random.Random(seed), data)
        try:
            scope = run(case.source)
            model = scope["H"].compile()
            for method, values in case.steps:
                if method == "fix":
                    values = {eval(name, scope): value for name, value in values.items()}
                model = model.bind(**values) if method == "bind" else getattr(model, method)(values)
        except qdsl.QdslError:
            continue
        if model.num_variables <= 60:
            yield case, model


def samples_of(model):
    return np.random.default_rng(0).integers(0, 2, (8, model.num_variables)), model.variables


@pytest.mark.parametrize("data", DATA)
def test_files(data, tmp_path):
    checked = 0
    for case, model in models(data):
        model.save(tmp_path / "m")
        model.write_qubo(tmp_path / "q")
        loaded = qdsl.load(tmp_path / "m")
        assert loaded.to_qubo() == model.to_qubo(), case
        assert qdsl.read_qubo(tmp_path / "q").compile().to_bqm() == model.to_bqm(), case
        bits, _ = samples_of(model)
        assert [each.broken for each in loaded.decode(bits)] == [
            each.broken for each in model.decode(bits)
        ], case
        checked += 1
    assert checked >= 10


@pytest.mark.parametrize("data", DATA)
def test_pyqubo(data):
    pytest.importorskip("pyqubo")
    checked = 0
    for case, model in models(data):
        bqm, exported = model.to_bqm(), model.to_pyqubo().to_bqm()
        assert set(exported.variables) == set(model.variables), case
        gap, size = (
            bqm - exported,
            max(map(abs, [1, bqm.offset, *bqm.linear.values(), *bqm.quadratic.values()])),
        )
        assert max(map(abs, [gap.offset, *gap.linear.values(), *gap.quadratic.values()])) <= 1e-11 * size, (
            case
        )
        checked += 1
    assert checked >= 10


@pytest.mark.parametrize("data", DATA)
def test_cqm(data):
    checked = 0
    for case, model in models(data):
        try:
            cqm, compiled = model.to_cqm(), model._compiled
        except qdsl.QdslError as error:  # a truth table needs no grid, and a CQM's row does
            assert "strict and on no grid" in str(error), case
            continue
        sizes = [int(cqm.upper_bound(v) - cqm.lower_bound(v)) + 1 for v in cqm.variables]
        if not sizes or math.prod(sizes) > 4000 or "Function" in case.source:
            continue
        record = dimod.ExactCQMSolver().sample_cqm(cqm).record
        steps = compiled.problem.symbols.steps[compiled.layout.variables] + 1
        solutions = model.decode(compiled.complete(np.indices(steps).reshape(len(steps), steps.prod())))
        wanted = np.array([each.objective for each in solutions if each.feasible])
        if not cqm.objective.variables:  # older dimod gives a constant objective the energy 0
            record.energy[:] = cqm.objective.offset
        found = record.energy[record.is_feasible]
        close = np.isclose(wanted[:, None], found, rtol=1e-9, atol=1e-7)
        assert close.any(axis=0).all() and close.any(axis=1).all(), case
        checked += 1
    assert checked >= 3
