"""Whatever weights and multipliers ``tune`` may reach, brute force bears out their guarantee."""

import warnings
from collections import Counter
from dataclasses import replace

import linear_models
import neal
import numpy as np
import pytest

from qdsl import Binary, Const, QdslError, QdslWarning, SizeError
from qdsl.model import Model
from qdsl.testing import check
from qdsl.tuning.family import Family, Setting
from qdsl.tuning.feedback import allowed


def off_grid(seed):
    random, x = np.random.default_rng(seed), Binary("x", shape=13)
    sizes = random.random(13) * 10.0 ** random.integers(-6, 7)
    return Const(sizes @ x <= sizes.sum() / 2, "cap") - x @ random.random(13)


def members(model, optimum, random):
    """With any multipliers: at random weights, and at the least that the proof allows."""
    family = Family.of(model._compiled)
    rows, derived = family.lowered.program.multipliers, family.lowered.weights.value
    scale = derived[rows.index + 1] * rows.step**2
    for incumbent in (None, optimum):
        multipliers = allowed(rows, scale * random.normal(0.1, 0.3, len(rows)))
        setting = Setting(derived * 2 ** random.uniform(-6, 3, len(derived)), multipliers)
        fitted = family.member(setting, incumbent)
        yield Model(replace(fitted, tuning=replace(fitted.tuning, chosen=2)))
        for _ in range(3):  # one weight's need rests on another
            needed = family.member(setting, incumbent).weights.needed
            setting = setting._replace(weights=1.001 * needed + 1e-4 * derived)
        yield Model(family.member(setting, incumbent))


def audit(H, seed):
    """A verdict for each model that ``check`` passed."""
    random = np.random.default_rng([seed, 2])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", QdslWarning)
        try:
            model = H.compile()
        except QdslError:
            return
        try:
            optimum = check(H, model, max_bits=16).optimum
            if optimum is not None and random.random() < 0.3:
                model = linear_models.tightened(model, random)
            tuned = model.tune(neal.SimulatedAnnealingSampler(), calls=5, seed=seed, num_sweeps=3)
            found = [tuned, tuned.reweight(factor=50), *members(model, optimum, random)]
            for each in [
                *found,
                *(found[at].quantize(10, seed=0) for at in (0, random.integers(len(found)))),
            ]:
                check(H, each, max_bits=16)
                yield each.guarantee.proven, bool(each._compiled.program.multipliers.value.any())
        except SizeError:
            return


def test_integer_programs_keep_every_promise():
    verdicts = Counter(each for seed in range(5) for each in audit(linear_models.draw(seed), seed))
    assert len(verdicts) == 4 and min(verdicts.values()) >= 2


@pytest.mark.filterwarnings("ignore:.*has no grid")
@pytest.mark.parametrize("seed", range(4))
def test_a_rounded_row_spares_every_feasible_point_and_owns_up_to_the_others(seed):
    family = Family.of(off_grid(seed).compile()._compiled)
    model, rows = family.lowered, family.lowered.program.multipliers
    points = np.vstack([np.ones(2**13), np.arange(2**13) >> np.arange(13)[:, None] & 1])
    (n,), (residual,) = rows.n.evaluate(points), model.problem.conditions.rows.evaluate(points)
    assert (n[residual <= 0] <= 0).all() and n.min() >= -rows.room[0]
    assert 0 < residual[n <= 0].max() <= model.program.enforcement.violation[0] < 0.01 * np.ptp(residual)
    assert not model.guarantee.proven and "no usable grid" in repr(model.guarantee)


def test_the_stated_undercut_is_reached():
    x = Binary("x", shape=9)
    H = Const(x @ np.arange(3, 12) <= 17) - x @ np.arange(4, 13)
    member = Model(Family.of(H.compile()._compiled).member(Setting(np.array([1, 0.1]), np.full(1, 2.0))))
    assert check(H, member).error == pytest.approx(10) == member.guarantee.error
    member.guarantee.error = 0.0
    with pytest.raises(AssertionError, match="least energy is off"):
        check(H, member)
