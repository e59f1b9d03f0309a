"""distinct= and exclude=, with every solver."""

import dimod
import neal
import numpy as np
import pytest
from small_models import everything, feasible, points, small_models

from qdsl import AllDifferent, Binary, Const, InfeasibleError, Integer, OneHot, QdslError, Real, Spin
from qdsl.reductions.exclusion import excluding
from qdsl.solve.annealing import annealed

NEAL = neal.SimulatedAnnealingSampler()
SOLVERS = {
    "enumeration": {},
    "annealer": {"num_reads": 4, "sweeps": 50, "seed": 0},
    "highs": {"sampler": "highs"},
    "sampler": {"sampler": NEAL, "num_reads": 20, "num_sweeps": 100, "seed": 0},
    "loop": {"sampler": NEAL, "num_reads": 5, "num_sweeps": 100, "calls": 8, "max_bits": 8, "seed": 0},
}
every_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)

x = Binary("x", shape=6)
KNAPSACK = (Const(x @ [5, 4, 4, 3, 2, 1] <= 9) - x @ [8, 7, 6, 5, 3, 2]).compile()


def test_the_condition_breaks_only_at_its_point():
    H = Binary("b") + Spin("s") + Integer("n", 10**9, 10**9 + 2) + Real("r", -1e-9, 2e-9, steps=3) * 1e9
    model = (H + Real("two", 0.1, 0.7, steps=1)).compile()
    ids, index = model._compiled.layout.variables, everything(model)._decoded.index
    problem = excluding(model._compiled.centred, ids, index.T)
    assert (problem.broken(problem.values_at(ids, index)) == np.eye(96)).all()


@every_solver
def test_the_seven_best_and_those_after_them(solver):
    result = KNAPSACK.solve(distinct=7, **solver)
    assert feasible(result) == [-15] * 4 + [-14] * 3 and len(set(points(result))) == len(result) == 7
    assert "unmet" not in result.info and result.bound <= -15
    after = KNAPSACK.solve(exclude=result[:4], **solver)
    assert after.best.objective == -14 >= after.bound and not set(points(after)) & set(points(result)[:4])
    assert after.optimal == (solver in (SOLVERS["enumeration"], SOLVERS["highs"]))


@pytest.mark.parametrize("name", ["enumeration", "annealer", "highs"])
def test_random_models(name):
    for model, every in small_models()[:: 1 if name == "enumeration" else 2]:
        if truth := feasible(every):
            gone = min(2, len(truth))
            result = model.solve(distinct=3, exclude=every[:gone], **SOLVERS[name])
            assert [each.objective for each in result] == pytest.approx(truth[gone : gone + 3], abs=1e-9)
            assert len(set(points(result)) - set(points(every)[:gone])) == len(result)
            assert ("distinct" in result.info.get("unmet", {})) == (len(truth) < gone + 3)


@pytest.mark.parametrize("seed", range(2))
def test_the_annealer_finds_what_highs_proves(seed):
    generator = np.random.default_rng(seed)
    (worth, size), y = generator.integers(1, 1000, (2, 40)), Integer("y", 0, 3, shape=40)
    cost, q = generator.integers(1, 100, (12, 12)), Binary("q", shape=(12, 12))
    for H in (Const(size @ y <= 9000) - worth @ y, (cost * q).sum() + Const(OneHot(q)) + Const(OneHot(q.T))):
        model = H.compile()
        found = model.solve(distinct=6, seed=seed, num_reads=8, sweeps=1000)
        assert feasible(found) == feasible(model.solve("highs", distinct=6))


@pytest.mark.parametrize("name", ["annealer", "highs", "loop"])
def test_solutions_far_apart_are_reached(name):
    n = Integer("n", 0, 1, shape=8)
    model, solver = Const(n[1:] == n[:-1]).compile(), SOLVERS[name]
    assert model.solve(exclude={n: 0}, **solver).best[n].tolist() == [1] * 8
    assert model.solve(exclude={n: 1}, **solver).best[n].tolist() == [0] * 8


@every_solver
def test_too_few_are_reported(solver):
    n = Integer("n", 0, 1, shape=2)
    model = (n[0] + Const(AllDifferent(n))).compile()
    both = model.solve(distinct=5, **solver)
    assert feasible(both) == [0, 1] and "only 2 of 5" in both.info["unmet"]["distinct"]
    none = model.solve(exclude=both, **solver)
    assert not feasible(none) and "no feasible solutions that are not excluded" in repr(none)
    assert not none.optimal


def test_an_infeasible_model_is_still_called_so():
    model = (Const(x.sum() >= 4) + Const(x.sum() <= 3)).compile()
    with pytest.raises(InfeasibleError):
        model.solve("highs", exclude={x: 0}, distinct=2)
    with pytest.raises(QdslError, match="no feasible solutions exist"):
        _ = model.solve(distinct=2).best


def test_a_samplers_own_samples_are_kept():
    best = KNAPSACK.solve(distinct=4)
    result = KNAPSACK.solve(dimod.ExactSolver(), exclude=best)
    assert len(result.raw) == 2**KNAPSACK.num_variables and len(result) == len(result.raw) * 60 // 64
    assert len(result.history) == 1 and result.raw.best.objective == -15
    stuck = dimod.IdentitySampler()
    assert KNAPSACK.solve(stuck, initial=best[0], exclude=best).best.objective == -14


def test_exclude_takes_what_initial_does():
    best, model = KNAPSACK.solve(distinct=4), KNAPSACK
    forms = [
        best,
        best.sampleset,
        best.to_pandas(),
        [{x: each[x]} for each in best],
        [best[:2], best[2], best[3]],
    ]
    assert [model.solve(exclude=each).best.objective for each in forms] == [-14] * 5
    assert model.solve(exclude=[]).best.objective == -15
    fixed = model.fix({x[5]: 1})
    ours = [each for each in model.solve(distinct=30) if each[x[5]]]
    others = [each for each in model.solve(distinct=30) if not each[x[5]]]
    assert feasible(fixed.solve(exclude=others))[:5] == [each.objective for each in ours[:5]]


def test_a_tightened_model_is_solved_as_written():
    tight, best = KNAPSACK.tighten(), KNAPSACK.solve(distinct=7)
    for name in ("enumeration", "annealer", "highs"):
        assert feasible(tight.solve(distinct=7, **SOLVERS[name])) == feasible(best)
        assert (
            feasible(tight.solve(distinct=4, exclude=[{x: s[x]} for s in best[4:]], **SOLVERS[name]))
            == [-15] * 4
        )
    with pytest.raises(QdslError, match=r'distinct: tighten may have removed.*keep="feasible"'):
        tight.solve(NEAL, distinct=2)
    kept = KNAPSACK.tighten("feasible")
    assert feasible(kept.solve(distinct=3, exclude=best[:4], **SOLVERS["loop"])) == [-14] * 3


def test_ctrl_c_between_searches_keeps_the_list(monkeypatch):
    def search(compiled, options, starts, avoided=None):
        if avoided is not None:
            raise KeyboardInterrupt
        return annealed(compiled, options, starts)

    monkeypatch.setattr("qdsl.solve.built_in.annealed", search)
    result = KNAPSACK.solve(distinct=2, **SOLVERS["annealer"])
    assert result.info["interrupted"] and feasible(result) == [-15, -15]


def test_bad_arguments():
    for arguments, message in [
        ({"distinct": 0}, "distinct must be a whole number"),
        ({"distinct": 10**10}, "too many to hold"),
        ({"exclude": {x[0]: 1}}, r"exclude takes whole assignments.*'x\[1\]' is given no value"),
        ({"sampler": NEAL, "distinct": 2, "refine": True}, "refine=True leaves"),
        ({"sampler": NEAL, "distint": 2}, "is it 'distinct'"),
    ]:
        with pytest.raises(QdslError, match=message):
            KNAPSACK.solve(**arguments)
    with pytest.raises(QdslError, match="no argument 'max_bits'; it takes"):
        KNAPSACK.tune(NEAL, max_bits=3)


def test_a_keyword_that_the_sampler_names_goes_to_it():
    class Own(dimod.ExactSolver):
        def sample(self, bqm, distinct=None, exclude=None):
            return dimod.SampleSet.from_samples_bqm(
                super().sample(bqm), bqm, info={"got": (distinct, exclude)}
            )

    assert KNAPSACK.solve(Own(), distinct="yes", exclude="none").info["got"] == ("yes", "none")
