"""Random logic, look-ups and division, wherever a model goes. The truth is NumPy's, on plain numbers."""

import math
from collections import Counter
from functools import cache

import dimod
import neal
import pytest
from logic_models import agree_with_numpy, compiled, draw_logic, on_numbers
from random_models import audit, run

import qdsl
from qdsl.testing import check

pytestmark = pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")


@cache
def models():
    """Each with its optimum, or None where nothing is feasible."""
    found = [(case, compiled(case)) for case in map(draw_logic, range(1000, 1060))]
    return [
        (case, model, min((value for _, value, broken in on_numbers(case) if not broken), default=None))
        for case, model in found
        if model is not None
    ]


def reaches(result, optimum):
    if optimum is None:
        return not result[0].feasible
    return result[0].feasible and result[0].objective == pytest.approx(optimum, abs=1e-7)


@pytest.mark.parametrize("start", range(0, 240, 60))
def test_the_guarantee_is_never_overstated(start):
    outcomes = Counter(audit(draw_logic(seed)) for seed in range(start, start + 60))
    assert outcomes["exact"] >= 40 and not outcomes["bounded"]


def test_every_assignment_is_judged_as_numpy_judges_it():
    assert len(models()) >= 45
    for case, model, optimum in models():
        assert agree_with_numpy(case, model) == optimum


def test_the_annealer_and_highs_find_the_optimum():
    for case, model, optimum in models():
        assert reaches(model.solve(seed=0, num_reads=8, sweeps=200), optimum), case
        if optimum is None:
            with pytest.raises(qdsl.InfeasibleError):
                model.solve("highs")
        else:
            assert reaches(model.solve("highs"), optimum), case


def test_the_loop_mostly_does():
    sampler, options = neal.SimulatedAnnealingSampler(), {"num_reads": 5, "num_sweeps": 100, "seed": 0}
    found = [
        reaches(model.solve(sampler, calls=8, max_bits=6, **options), best) for _, model, best in models()
    ]
    assert sum(found) >= 0.9 * len(found)


@pytest.mark.parametrize("keep", ["optimum", "feasible"])
def test_tightening_keeps_its_promise(keep):
    small = [
        (case, model) for case, model, best in models() if best is not None and model.num_variables <= 20
    ]
    assert len(small) >= 30
    for case, model in small:
        check(run(case.source)["H"], model.tighten(keep))


def test_the_cqm_has_the_same_optimum():
    tried = 0
    for case, model, optimum in models():
        if case.data == "float":  # a CQM has no way to be strict on no grid
            continue
        cqm = model.to_cqm()
        if math.prod(cqm.upper_bound(v) - cqm.lower_bound(v) + 1 for v in cqm.variables) <= 2**13:
            record = dimod.ExactCQMSolver().sample_cqm(cqm).record
            least = min(record.energy[record.is_feasible], default=None)
            assert least == (None if optimum is None else pytest.approx(optimum, abs=1e-7)), case
            tried += 1
    assert tried >= 12


def test_they_are_saved_and_explained(tmp_path):
    for case, model, optimum in models():
        model.save(tmp_path / "model")
        loaded = qdsl.load(tmp_path / "model")
        assert loaded.to_qubo() == model.to_qubo() and str(loaded.derivation()) == str(model.derivation()), (
            case
        )
        assert reaches(loaded.solve(seed=0, num_reads=8, sweeps=200), optimum), case
        assert not any("an auxiliary of" in str(model.explain(bit)) for bit in model.variables), case
