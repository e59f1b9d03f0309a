"""Random small integer programs, on which a linear relaxation has something to say, and their audit."""

import warnings
from unittest import mock

import numpy as np
from random_models import check_least_weights

from qdsl import Abs, Binary, Const, Integer, OneHot, QdslError, QdslWarning, Real, ReLU, SizeError, Spin
from qdsl.testing import check


def cover(random, name):
    x, sets = Binary(name, shape=4), random.random((3, 4)) < 0.6
    sets[:, random.integers(4)] = True
    return x, x @ random.integers(1, 9, 4), [sets @ x >= random.integers(1, 3)]


def knapsack(random, name):
    x, sizes = Binary(name, shape=4), random.integers(1, 7, (random.integers(1, 3), 4))
    return x, -x @ random.integers(1, 20, 4), [sizes @ x <= sizes.sum(axis=1) // 2]


def assignment(random, name):
    x = Binary(name, shape=(3, 2))
    return x, (x * random.integers(-3, 9, (3, 2))).sum(), [OneHot(x), x.sum(axis=0) <= 2]


def facilities(random, name):
    v = Binary(name, shape=(3, 2))
    return v, (v * random.integers(0, 9, (3, 2))).sum(), [OneHot(v[1:]), v[1:] <= v[0]]


def numbers(random, name):
    lower, kind = int(random.choice([0, -2, 1, 1000])), random.integers(3)
    if kind == 0:
        encoding = str(random.choice(["binary", "binary", "one_hot", "domain_wall", "unary"]))
        n, witness = (
            Integer(name, lower, lower + 3, shape=2, encoding=encoding),
            lower + random.integers(4, size=2),
        )
    elif kind == 1:
        n, witness = (
            Real(name, lower / 4, lower / 4 + 1, steps=4, shape=2),
            (lower + random.integers(5, size=2)) / 4,
        )
    else:
        n, witness = Spin(name, shape=3), random.choice([-1, 1], 3)
    a, b = random.choice([-3, -2, -1, 1, 2, 3], (2, n.size))
    other = [b @ n == b @ witness, b @ n >= b @ witness, b @ n != b @ witness + 1, b @ n < b @ witness + 1]
    return n - witness, n @ random.integers(-5, 6, n.size), [a @ n <= a @ witness, other[random.integers(4)]]


FAMILIES = cover, knapsack, assignment, facilities, numbers, numbers


def draw(seed):
    """One or two families, perhaps tied together or bent, at some scale."""
    random, objective, rules, flat = np.random.default_rng(seed), 0, 0, []
    for name in "xy"[: random.integers(1, 3)]:
        if len(flat) > 4:
            break
        families = (cover, knapsack, numbers) if flat else FAMILIES
        variables, cost, conditions = families[random.integers(len(families))](random, name)
        objective, flat = objective + cost, flat + list(variables.reshape(-1))
        for at, condition in enumerate(conditions):
            weight = random.choice([3, 30, 3000]) if random.random() < 0.08 else None
            rules += Const(condition, f"{name}{at}", weight=weight)
    a, b, c = (flat[at] for at in random.choice(len(flat), 3))
    bends = [2 * a * b, -3 * a * b * c, 2 * ReLU(a + b - c), -Abs(a - b), (a + b - c) ** 2]
    objective += bends[random.integers(len(bends))] if random.random() < 0.35 else 0
    ties = [a * b <= c + 1, Abs(a - b) + c <= 2, a + b <= c + 1]
    rules += Const(ties[random.integers(len(ties))], "tie") if random.random() < 0.2 else 0
    return objective * random.choice([1, 1, 1, 0.1, 0.37, 1e-6, 1e7]) + rules


def audit(seed):
    """The tightened model, once ``check`` has passed it and its kin; None if that cannot be done."""
    H, random = draw(seed), np.random.default_rng([seed, 1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", QdslWarning)
        try:
            model = H.compile()
        except QdslError:
            return None
        tight = tightened(model, random)
        try:
            for each in (tight, tight.quantize(int(random.integers(6, 16)), seed=0)):
                check(H, each, max_bits=18)
            check_least_weights(H, tight)
        except SizeError:
            return None
    return tight


def outcome(seed):
    if (tight := audit(seed)) is None:
        return "refused"
    return "exact" if tight.guarantee.exact else "bounded" if tight.guarantee.proven else "unproven"


def tightened(model, random):
    """With either ``keep``, round a random feasible point: the best of a few, or of many."""
    compiled = model._compiled
    steps = compiled.problem.symbols.steps[compiled.layout.variables, None]
    bits = compiled.complete(random.integers(steps + 1, size=(len(steps), 300)))
    feasible = [each for each in model.decode(bits, "BINARY") if each.feasible] or [None]
    incumbent = feasible[0 if random.random() < 0.6 else random.integers(len(feasible))]
    # Small models seldom gain by multipliers, so most get them regardless.
    with mock.patch("qdsl.tightening.multipliers._WORTHWHILE", random.choice([0.8, 1e30, 1e30])):
        tight = model.tighten(
            random.choice(["optimum", "feasible"]), incumbent=incumbent, time_limit=None if incumbent else 0.2
        )
    assert tight.guarantee.exact >= model.guarantee.exact
    assert tight.guarantee.proven >= model.guarantee.proven
    return tight
