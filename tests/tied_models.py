"""Small random models whose conditions share variables, each of which can be written in many spellings.

A model is data in whole numbers, so its truth needs no compiler.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np

from qdsl import Binary, Const, Integer, Spin


@dataclass
class Tied:
    """Minimise ``linear @ x + x @ couplings @ x`` over 0 <= x <= steps, with ``lower <= a @ x <= upper``."""

    linear: np.ndarray
    rows: list = field(default_factory=list)

    def __post_init__(self):
        size = len(self.linear)
        self.steps, self.couplings = np.ones(size, dtype=int), np.zeros((size, size), dtype=int)

    def add(self, ids, coef=1, lower=-np.inf, upper=np.inf):
        a = np.zeros(len(self.steps), dtype=int)
        np.add.at(a, np.asarray(ids), coef)
        if a.any():
            self.rows.append((a, lower, upper))

    def truth(self):
        """Every point, with its objective and whether it is feasible."""
        points = np.indices(self.steps + 1).reshape(len(self.steps), -1).T
        feasible = np.ones(len(points), dtype=bool)
        for a, lower, upper in self.rows:
            feasible &= (lower <= points @ a) & (points @ a <= upper)
        return points, points @ self.linear + ((points @ self.couplings) * points).sum(axis=1), feasible


def choices(rng, gated):
    """Items that each take a place, with a bit for each place if they are ``gated``."""
    items, places = [(2, 2), (2, 3), (3, 2), (3, 3), (2, 4), (4, 2)][rng.integers(6)]
    x, y = np.arange(items * places).reshape(items, places), items * places + np.arange(places * gated)
    costs = [(0, 1), (0, 4), (0, 20), (-9, 1), (-6, 7)][rng.integers(5)]
    fixed = [(1, 2), (5, 6), (0, 12), (-2, 30)][rng.integers(4)]
    model = Tied(np.append(rng.integers(*costs, size=x.size), rng.integers(*fixed, size=len(y))))
    most = 1 if rng.random() < 0.75 else np.inf
    for row in x:
        model.add(row, 1, 1, most)
    return model, x, y


def link(rng, model, x, y):
    big = rng.choice([0, 0, len(x), 100])
    for column, gate in zip(x.T, y, strict=False):
        for ids in [column] if big else column[:, None]:
            if rng.random() < 0.95:
                model.add([*ids, gate], [*[1] * len(ids), -max(big, 1)], upper=0)


def facility(rng):
    model, x, y = choices(rng, True)
    link(rng, model, x, y)
    if rng.random() < 0.6:
        count = rng.integers(1, len(y) + 1)
        model.add(y, 1, *[(count, count), (count, count), (-np.inf, count), (count, np.inf)][rng.integers(4)])
    return model


def colouring(rng):
    model, x, y = choices(rng, rng.random() < 0.6)
    joined = len(y) and rng.random() < 0.4
    for first, second in itertools.combinations(x, 2):
        for colour in range(len(first) * (rng.random() < 0.7)):
            ids = [first[colour], second[colour]]
            model.add([*ids, y[colour]], [1, 1, -1], upper=0) if joined else model.add(ids, upper=1)
    if not joined:
        link(rng, model, x, y)
    return model


def packing(rng):
    model, x, y = choices(rng, rng.random() < 0.6)
    sizes, linked = rng.integers(1, 5, size=(len(x), rng.choice([1, x.shape[1]]))), rng.random() < 0.3
    for place, (column, size) in enumerate(zip(x.T, np.broadcast_to(sizes, x.shape).T, strict=True)):
        capacity = rng.integers(2, 8)
        if len(y) and not linked:
            model.add([*column, y[place]], [*size, -capacity], upper=0)
        else:
            model.add(column, size, upper=capacity)
    link(rng, model, x, y[: len(y) * linked])
    return model


def matching(rng):
    model, x, _ = choices(rng, False)
    least = 1 if rng.random() < 0.5 else -np.inf
    for column in x.T:
        model.add(column, 1, least, rng.choice([1, 1, 2]))
    return model


def scattered(rng):
    model = Tied(rng.integers(-9, 10, size=rng.integers(3, 8)))
    model.steps[:2] = rng.integers(1, 4, size=2)
    for _ in range(rng.integers(1, 5)):
        stray(rng, model)
    return model


def stray(rng, model):
    ids = rng.permutation(len(model.steps))[: rng.integers(1, 5)]
    coef = rng.choice([[1], [1, -1], [1, 2, 3, -1, -2, 5]][rng.integers(3)], size=len(ids))
    value = coef @ rng.integers(model.steps[ids] + 1)
    ends = [(-np.inf, value), (value, np.inf), (value, value), (value, value + 1)]
    model.add(ids, coef, *ends[rng.integers(4)])


def draw(seed):
    """A model that has a feasible point."""
    rng = np.random.default_rng(seed)
    while True:
        model = [facility, colouring, packing, matching, scattered][seed % 5](rng)
        for _ in range(rng.choice([0, 0, 1, 2])):
            stray(rng, model)
        if rng.random() < 0.35:
            shape = model.couplings.shape
            terms = rng.integers(rng.choice([-5, 0]), 6, size=shape) * (rng.random(shape) < 0.3)
            model.couplings = np.triu(terms, 1)
        if model.truth()[2].any():
            return model


def spell(model, rng=None, scale=1.0, pooled=0.0):
    """H, with the labels of each row's conditions. Without ``rng`` it is in the plainest spelling.

    Some rows whose penalty is a square or a product are ``pooled``, in one condition of each kind.
    """
    x = [_variable(f"v{i:02}", steps, rng) for i, steps in enumerate(model.steps.tolist())]
    H = sum(scale * cost * each for cost, each in zip(model.linear.tolist(), x, strict=True))
    H += sum(scale * int(model.couplings[i, j]) * x[i] * x[j] for i, j in np.argwhere(model.couplings))
    labels, pools = [], {}
    for a, lower, upper in model.rows:
        ids = np.flatnonzero(a)
        row = [x[i] for i in ids], a[ids], model.steps[ids], lower, upper
        if pooled and rng.random() < pooled and (penalties := _penalties(*row)):
            kind = max(penalties)
            pools[kind] = pools.get(kind, 0) + int(rng.choice([1, 1, 2, 5])) * penalties[kind]
            continue
        conditions = _conditions(*row, rng)
        labels.append([f"row{len(labels)}_{k}" for k in range(len(conditions))])
        for condition, label in zip(conditions, labels[-1], strict=True):
            H += Const(condition, label)
    for kind, total in pools.items():
        H += Const([total, total == 0, -0.1 * total == 0, total <= 0][rng.integers(4)], kind)
    return H, labels


def _variable(name, steps, rng):
    kind = 0 if rng is None else rng.integers(6)
    if kind == 1:
        return Integer(name, 1000, 1000 + steps) - 1000
    if steps > 1 or kind == 2:
        return Integer(name, 0, steps)
    return (Spin(name) + 1) / 2 if kind == 3 else Binary(name)


def _conditions(x, coef, steps, lower, upper, rng):
    total = sum(c * each for c, each in zip(coef.tolist(), x, strict=True))
    ends = [(sign, sign * end) for sign, end in ((-1, lower), (1, upper)) if np.isfinite(end)]
    plain = [total == upper] if lower == upper else [sign * total <= end for sign, end in ends]
    if rng is None:
        return plain
    factor = float(rng.choice([2, 7, 0.1, 1 / 3, 1e-6, 1e6]))
    spellings = [
        plain,
        [-sign * total >= -end for sign, end in ends],
        [factor * sign * total <= factor * end for sign, end in ends],
        [sign * total < end + 1 for sign, end in ends],
        [sign * total <= end + 0.5 for sign, end in ends],
    ]
    penalties = _penalties(x, coef, steps, lower, upper)
    if (square := penalties.get("square")) is not None:
        spellings += [[factor * total == factor * upper], [square], [factor * square]]
        spellings += [[square == 0]] * bool(len(x) > 4)  # a shorter one is a gate
    if (product := penalties.get("product")) is not None:
        spellings += [[product == 0], [product], [factor * product <= 0], [product != 1]]
    return spellings[rng.integers(len(spellings))]


def _penalties(x, coef, steps, lower, upper):
    found, patterns = {}, np.indices(steps + 1).reshape(len(x), -1).T
    if lower == upper:
        found["square"] = (sum(c * each for c, each in zip(coef.tolist(), x, strict=True)) - upper) ** 2
    forbidden = patterns[(patterns @ coef < lower) | (patterns @ coef > upper)]
    if len(forbidden) == 1 and len(x) <= 3 and (steps == 1).all():
        found["product"] = np.prod([v if bit else 1 - v for bit, v in zip(forbidden[0], x, strict=True)])
    return found


def stakes(model, needed=False):
    """For each label, what its elements' least violations cost, or else what they must cost more than."""
    compiled, found = model._compiled, {}
    problem, least = compiled.problem, compiled.program.enforcement.least
    weights = (compiled.weights.needed if needed else compiled.weights.value)[1 : len(least) + 1]
    for origin, stake in zip(problem.conditions.origin, (weights * least).tolist(), strict=True):
        found.setdefault(problem.origins[origin].label, []).append(stake)
    return found
