"""Random small models with the structure that presolve looks for, and its audit by enumeration."""

import math
import random
from fractions import Fraction

import numpy as np

from qdsl import QdslError
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps
from qdsl.reductions.centring import centre
from qdsl.reductions.presolve import presolve

FACTORS = ["1", "1", "1", "0.1", "3", "1e7", "1e-9", "(1/3)", "2**0.5"]
KINDS = ["linear", "linear", "pair", "curved", "parallel", "conflicts", "conflicts", "group", "costs"]


class Writer:
    """Most conditions hold at a hidden point, so that most models are feasible."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.lines, self.bits, self.numbers, self.point = (
            ["import numpy as np", "from qdsl import *"],
            [],
            [],
            {},
        )
        size, share = 1, self.pick([0, 0, 0.3, 0.7])
        while size < 150:
            size *= self.declare(f"v{len(self.point)}", self.random.random() < share)

    def declare(self, name, is_number):
        """The name stands for the grid index."""
        steps = self.random.randint(2, 12) if is_number else 1
        start, step = Fraction(self.pick([0, 0, -2, -5, 3, 1_700_000_000])), self.pick(["0.1", "0.25", "1/7"])
        if not is_number:
            text = self.pick([f"Binary({name!r})"] * 3 + [f"(Spin({name!r}) + 1) / 2"])
        elif self.random.random() < 0.7 or start > 10:
            code = self.pick(["binary", "binary", "binary", "unary", "one_hot", "domain_wall"])
            text = f"Integer({name!r}, {start}, {start + steps}, encoding={code!r}) - {start}"
        else:
            lower, upper = (float(each * Fraction(step)) for each in (start, start + steps))
            text = f"Real({name!r}, {lower}, {upper}, steps={steps}) * {1 / Fraction(step)} - {start}"
        self.lines.append(f"{name} = {text}")
        (self.numbers if is_number else self.bits).append(name)
        self.point[name] = self.random.randint(0, steps)
        return steps + 1

    def some(self, least, most, names=None):
        names = names or list(self.point)
        return self.random.sample(names, min(len(names), self.random.randint(least, most)))

    def linear(self, least=1, most=4, sizes=(1, 1, 1, 2, 3, 5, 20)):
        return " + ".join(
            f"{self.pick(sizes) * self.pick([1, -1])}*{each}" for each in self.some(least, most)
        )

    def curved(self):
        a, b = self.linear(1, 2), self.linear(1, 1)
        shapes = ["abs({a} - 2)", "ReLU({a} + 1)", "Max({a}, {b})", "Min({a}, {b} + 3)", "({a} - 3)**2"]
        shapes += ["({a})*({b} + 1)", "ReLU(abs({a}) - 2)", "({b})*abs({a} + 1)", "-abs(({a})/2 - 1)"]
        return self.pick(shapes).format(a=a, b=b)

    def value(self, text):
        return eval(text, {"Max": max, "Min": min, "ReLU": lambda m: max(m, 0)}, self.point)

    def compared(self, left, relations=("<=", "<=", "<=", ">=", ">=", "==", "<", "!=")):
        relation, gap = self.pick(relations), self.pick([0, 0, 0, 0.5, 1, 2, 4])
        gap = {"<=": gap, ">=": -gap, "==": 0, "<": gap + 1, "!=": self.pick([-1, 1, 0.5])}[relation]
        return left, relation, self.value(left) + gap - 3 * (self.random.random() < 0.02)

    def conditions(self):
        kind = self.pick(KINDS)
        if kind == "pair":
            return [self.compared(self.linear(2, 2, (1, 1, 2, 3)), ["=="])]
        if kind == "curved":
            return [self.compared(self.curved() + f" + {self.linear(1, 1)}" * self.pick([0, 1]))]
        if kind == "parallel":
            left = self.linear(2, 4)
            return [self.compared(f"{self.pick([1, 2, -1, -3])}*({left})") for _ in range(self.pick([2, 3]))]
        if kind == "linear" or len(self.bits) < 3:
            return [self.compared(self.linear())]
        names = self.some(3, 5, self.bits)
        literals = [f"(1 - {each})" if self.point[each] != (each == names[0]) else each for each in names]
        if kind == "costs":
            ones = [each for each in names if self.point[each]]
            members = [each for each in names if each not in ones[1:]]
            costs = " + ".join(f"{self.random.randint(-4, 6)}*{each}" for each in self.some(2, 5, members))
            return [(" + ".join(members), "==", 1), self.compared(f"{costs} + {self.linear(1, 2)}")]
        if kind == "group":
            return [
                (" + ".join(literals), self.pick(["==", "<=", ">="]), 1),
                (" + ".join(literals[:2]), "<=", 1),
            ]
        pairs = [f"{a} + {b}" for at, a in enumerate(literals) for b in literals[:at]]
        return [(f"np.stack([{', '.join(self.some(2, 9, pairs))}])", "<=", 1)]

    def source(self):
        parts = [self.linear(2, 8), *(self.curved() for _ in range(self.pick([0, 0, 1])))]
        for _ in range(self.pick([0, 0, 2, 8, 12])):
            parts.append(
                f"{self.pick([-5, -2, -1, 1, 3, 0.7])}*" + "*".join(self.some(2, self.pick([2, 2, 3])))
            )
        terms = [f"{self.pick(FACTORS)}*({' + '.join(parts)})"]
        for _ in range(self.pick([0, 1, 1, 2, 2, 3])):
            for left, relation, right in self.conditions():
                factor, weight = self.pick(FACTORS), ", weight=1e4" * (self.random.random() < 0.1)
                terms.append(f"Const({factor}*({left}) {relation} {factor}*{right}, 'c{len(terms)}'{weight})")
        return "\n".join([*self.lines, f"H = {' + '.join(terms)}", "model = H.compile()"])


def enumerated(problem, points=None):
    """Grid points, with each one's residuals, broken conditions and objective."""
    sizes = problem.symbols.steps + 1
    ids = np.flatnonzero(sizes > 1)
    if points is None:
        points = np.zeros((math.prod(sizes.tolist()), len(sizes)), dtype=np.int64)
        points[:, ids] = np.indices(sizes[ids]).reshape(len(ids), len(points)).T
    values = problem.values_at(ids, points.T[ids])
    return (
        points,
        problem.conditions.rows.evaluate(values),
        problem.broken(values),
        problem.evaluate_objective(values),
    )


def audit(problem, keep):
    """The steps that did something to a centred problem. A false claim raises."""
    points, _, broken, objective = enumerated(problem)
    feasible, given = ~broken.any(axis=0), problem.conditions.given
    try:
        reduced, record = presolve(problem, keep, given, math.inf)
    except QdslError:
        assert not feasible.any(), "a feasible model is refused"
        return {"infeasible"}
    affine, allowed = Affine.of(reduced.maps, len(problem.symbols)), 1e-12 * np.abs(objective).max()
    own, residuals, own_broken, own_objective = enumerated(centre(reduced.problem).problem)
    assert reduced.keeps >= keep
    assert (affine.back(own) == reduced.back(own)).all() and (affine.forward(affine.back(own)) == own).all()
    assert (affine.forward(points) == reduced.forward(points)).all()
    assert ((affine.back(own) >= 0) & (affine.back(own) <= problem.symbols.steps)).all()

    _, written, were_broken, was = enumerated(problem, affine.back(own))
    assert (own_broken.any(axis=0) == were_broken.any(axis=0)).all(), "feasibility differs"
    assert np.abs(own_objective - was).max() <= allowed + reduced.error, "an objective differs"
    assert (own_broken == were_broken)[given].all(), "a given weight has lost its condition"
    size = (
        np.abs(written)
        - 1e-9 * np.abs(written).max(axis=1, keepdims=True)
        - problem.conditions.tolerance[:, None]
    )
    cheaper = own_broken & (np.abs(residuals) < size)
    assert not cheaper[given].any(), "a violation costs less"

    moved, _, moved_broken, moved_objective = enumerated(problem, affine.back(affine.forward(points)))
    assert not moved_broken[:, feasible].any(), "forward breaks a condition"
    assert (moved_objective <= objective + allowed)[feasible].all(), "forward makes a point worse"
    assert keep < Keeps.FEASIBLE or (moved == points)[feasible].all(), "a feasible point is lost"
    return {name for name, _ in record}
