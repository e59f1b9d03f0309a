"""One harness for every reduction: its claim and its maps, by enumeration against the truth in fractions."""

import importlib
import itertools
import pkgutil
import random
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pytest

import qdsl.reductions
from qdsl import Const, Integer
from qdsl.extraction.extract import extract
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.centring import centre
from qdsl.reductions.fixing import fix
from qdsl.reductions.forcing import force
from qdsl.reductions.narrowing import narrow, restrict
from qdsl.reductions.presolve.pipeline import STEPS as PRESOLVE
from qdsl.reductions.screening import screen
from qdsl.reductions.whole import Whole

SEEDS, STEPS = range(24), [1, 3, 2, 1]
SCALES = [Fraction(1), Fraction(1, 10), Fraction(10**7), Fraction(1, 10**9)]


def parts(seed, x, number):
    """An objective and conditions, on expressions or on numbers. ``x`` counts from the lower bounds."""
    draw, scale = random.Random(seed), number(SCALES[seed % 4])

    def linear(values):
        return sum(draw.choice([-3, -1, 2, 5]) * scale * each for each in values)

    objective = linear(x) + 2 * scale * x[1] * x[2] + scale * abs(x[1] - x[2] - x[0])
    rows = [
        linear(x) <= 5 * scale,  # an ordinary one
        linear(x) <= 40 * scale,  # it always holds
        scale * x[0] - scale * x[3] <= -scale,  # it holds at one corner
        scale * x[2] + 2 * scale * x[3] == 4 * scale,  # and so does this
        scale * x[1] != scale * x[2],
        10**9 * scale * x[3] >= scale * x[1],  # a big M
    ]
    return objective, draw.sample(rows, 3)


@cache
def source(seed):
    """The problem, its points, and whether each is feasible and what it costs."""
    start = [0, -2, 1_700_000_000][seed % 3]
    x = [Integer(f"x{at}", start, start + steps) - start for at, steps in enumerate(STEPS)]
    objective, rows = parts(seed, x, float)
    points = list(itertools.product(*(range(steps + 1) for steps in STEPS)))
    truth = [parts(seed, point, Fraction) for point in points]
    return (
        extract(objective + sum(Const(row, str(at)) for at, row in enumerate(rows))),
        np.pad(points, ((0, 0), (1, 0))),
        np.array([all(rows) for _, rows in truth]),
        np.array([float(value) for value, _ in truth]),
    )


def fix_two(problem, point):
    ids = np.array([2, 4])
    return fix(problem, ids, problem.symbols.lower[ids] + point[ids])


def around(problem, point):
    """The grid indices within a step of the point."""
    index = np.pad(point, (0, len(problem.symbols) - len(point)))
    return np.maximum(index - 1, 0), np.minimum(index + 1, problem.symbols.steps)


def presolved(step, problem, point):
    return centre(problem).then(lambda centred: step(Whole.of(centred, centred.conditions.given)))


# Each takes a problem and a feasible point. All but the first two are for problems that are centred.
REDUCTIONS = {
    "fix": fix_two,
    "centre": lambda problem, point: centre(problem),
    "screen": lambda problem, point: centre(problem).then(screen),
    "force": lambda problem, point: centre(problem).then(force),
    "narrow": lambda problem, point: centre(problem).then(lambda each: narrow(each, *around(each, point))),
    "restrict": lambda problem, point: centre(problem).then(
        lambda each: restrict(each, Affine.between(*around(each, point)), Keeps.POINT)
    ),
    **{step.__name__: partial(presolved, step) for _, step, _ in PRESOLVE},
    "a chain": lambda problem, point: fix_two(problem, point).then(centre).then(screen).then(force),
}


def audit(reduction, seed):
    """Whether the reduction changed anything. A false claim raises."""
    problem, points, feasible, objective = source(seed)
    if not feasible.any():
        return False
    given = random.Random(seed).choice(np.flatnonzero(feasible))
    reduced = reduction(problem, points[given])
    sizes = reduced.problem.symbols.steps[: points.shape[1]] + 1
    own = np.indices(sizes).reshape(len(sizes), -1).T
    row_of = {tuple(point): row for row, point in enumerate(points)}
    rows = np.array([row_of[tuple(point)] for point in reduced.back(own)])
    assert (reduced.forward(points[rows]) == own).all(), "forward does not undo back"
    assert (reduced.forward(points) < sizes).all(), "forward leaves the grid"

    judge, ids = centre(reduced.problem).problem, np.arange(1, len(sizes))
    values = judge.values_at(ids, own.T[ids])
    assert (~judge.broken(values).any(axis=0) == feasible[rows]).all(), "feasibility differs"
    allowed = reduced.error + 1e-12 * np.abs(objective).max()
    assert np.abs(judge.evaluate_objective(values) - objective[rows]).max() <= allowed, "an objective differs"

    kept = rows[feasible[rows]]
    assert given in kept or reduced.keeps == Keeps.OPTIMUM, "the point is lost"
    if reduced.keeps >= Keeps.OPTIMUM:
        assert objective[kept].min() == objective[feasible].min(), "the optimum is lost"
    if reduced.keeps == Keeps.FEASIBLE:
        assert len(kept) == feasible.sum(), "a feasible point is lost"
    return reduced.problem is not centre(problem).problem and (
        len(own) < len(points)
        or not judge.conditions.rows.lengths.all()
        or (judge.symbols.lower != problem.symbols.lower).any()
    )


@pytest.mark.parametrize("name", REDUCTIONS)
def test_each_keeps_what_it_claims(name):
    assert sum(audit(REDUCTIONS[name], seed) for seed in SEEDS) >= len(SEEDS) / 4


def test_every_reduction_is_in_the_harness():
    names = (each.name for each in pkgutil.walk_packages(qdsl.reductions.__path__, "qdsl.reductions."))
    members = [each for module in map(importlib.import_module, names) for each in vars(module).items()]
    found = {
        name
        for name, each in members
        if getattr(each, "__annotations__", {}).get("return") in ("Reduced", Reduced)
    }
    assert found == REDUCTIONS.keys() - {"a chain"}


@pytest.mark.parametrize(
    ("lie", "fault"),
    [
        ({"keeps": Keeps.FEASIBLE}, "is lost"),
        ({"keeps": Keeps.OPTIMUM}, "the optimum is lost"),
        ({"maps": ()}, "differs|leaves the grid"),
    ],
)
def test_the_harness_catches_a_false_claim(lie, fault):
    with pytest.raises(AssertionError, match=fault):
        for seed in SEEDS:
            audit(lambda problem, point: replace(fix_two(problem, point), **lie), seed)


def test_a_chain_keeps_what_its_weakest_link_does():
    problem, points, _, _ = source(0)
    assert centre(problem).then(force).keeps == Keeps.FEASIBLE
    assert Reduced(problem).then(partial(fix_two, point=points[0])).then(force).keeps == Keeps.POINT
