"""Random small models, written out as Python so that a failure can be pasted into a test, and their audit."""

import itertools
import math
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

import numpy as np

import qdsl
from qdsl import QdslError, QdslWarning, SizeError
from qdsl.ir.program import Purpose
from qdsl.language.constraints import Const
from qdsl.language.graph import postorder
from qdsl.language.values import evaluate
from qdsl.language.variables import Variables
from qdsl.testing import check, exact

DATA = ("whole", "decimal", "float")
SLACKS = ("domain_wall", "one_hot", "unary", "binary")

# Real thresholds keep these routes beyond the reach of enumeration, so some models lower them.
COARSE = {
    "qdsl.lowerings.base.ACCURACY": 2.0**-2,
    "qdsl.lowerings.atoms.base.OFF_GRID_STEPS": 5,
}
AS_IF_LARGE = {
    "qdsl.ir.problem._SORT_LIMIT": 0,
    "qdsl.extraction.extract._MIN_PAIRWISE": 1,
    "qdsl.lowerings.degree_reduction._MAX_EXPANDED": 0,
    "qdsl.lowerings.atoms.few_bits._MAX_TERMS": 0,
    "qdsl.extraction.tabulate._MAX_ENUMERATED": 0,
    "qdsl.analysis.slopes._MAX_SQUARE": 0,
}


@dataclass
class Case:
    """``source`` defines H. Each step is a method of ``Model`` and its argument."""

    data: str
    source: str
    steps: list = field(default_factory=list)
    patches: dict = field(default_factory=dict)
    at_the_limit: bool = False  # whether to try the least weights that the guarantee accepts, too
    plain: bool = True  # no weight, cap or penalty of the user's own, any of which may forfeit exactness

    def __repr__(self):
        return f"{self.source}\n# then {self.steps}\n# with {self.patches}"


class Writer:
    """Draws only with ``randrange``, where 0 is the simplest choice, so that Hypothesis can shrink."""

    def __init__(self, random, data):
        self.random, self.data = random, data
        self.lines, self.scalars, self.labels = [], [], []
        self.grids, self.bound = {}, {}
        self.plain, self.own = True, self.chance(0.35)
        self.with_placeholders = self.chance(0.25)

    def pick(self, options):
        return options[self.random.randrange(len(options))]

    def chance(self, share):
        return self.random.randrange(100) >= 100 * (1 - share)

    def users_own(self, share):
        chosen = self.own and self.chance(share)
        self.plain &= not chosen
        return chosen

    def number(self):
        whole = self.pick([1, -1, 2, -2, 1, -1, 3, -3])
        if self.data == "whole" or self.chance(0.25):
            return whole
        if self.data == "decimal":
            return round(whole * self.pick([0.1, 0.5, 0.3, 0.2, 0.25, 1.1]), 6)
        return whole * math.sqrt(self.random.randrange(2, 1000) / 541)

    def price(self):
        return self.number() * self.pick([1, 1, 1, 2, 5, 17])

    def array(self, *shape):
        return f"np.array({np.reshape([self.price() for _ in range(math.prod(shape))], shape).tolist()})"

    # Variables

    def declare(self, name):
        kind = self.pick(["Binary", "Binary", "Spin", "Integer", "Integer", "Real"])
        lower, steps = self.pick([0, -1, -2, 1]), self.pick([2, 3, 1, 4])
        if kind in ("Binary", "Spin"):
            options, grid = "", [0, 1] if kind == "Binary" else [-1, 1]
        elif kind == "Integer":
            encoding = self.pick(["binary", "unary", "one_hot", "domain_wall", "bounded"])
            cap = f", max_coefficient={self.pick([1, 2])}" * (encoding == "bounded")
            options = f", {lower}, {lower + steps}, encoding={encoding!r}{cap}"
            grid = list(range(lower, lower + steps + 1))
        else:
            step = abs(self.number())
            options = f", {lower * step}, {(lower + steps) * step}, steps={steps}"
            options += f", encoding={self.pick(SLACKS)!r}" * self.chance(0.4)
            grid = [(lower + k) * step for k in range(steps + 1)]
        self.lines.append(f"{name} = {kind}({name!r}{options})")
        self.add_scalars([name], grid)

    def add_scalars(self, names, grid):
        self.scalars += names
        self.grids |= dict.fromkeys(names, grid)

    def declare_array(self, name, shape, kind="Binary"):
        self.lines.append(f"{name} = {kind}({name!r}, shape={shape})")
        names = [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(shape)]
        self.add_scalars(names, [0, 1] if kind == "Binary" else [-1, 1])

    def placeholder(self, positive=False, bounded=True):
        name, value = f"p{len(self.bound)}", self.pick([self.number(), self.number(), 1, 0, 0.5])
        value = abs(value) * self.pick([1, 10]) if positive else value
        lower = value - self.pick([0.5, 1, 2, 0, 0.25])
        upper = value + self.pick([1, 0.5, 2, 0.25])
        if not bounded and self.chance(0.5):
            lower, upper = self.pick([None, min(0, value)]), None
        self.lines.append(f"{name} = Placeholder({name!r}, lower={lower}, upper={upper})")
        self.bound[name] = value
        return name

    def coefficient(self, outermost=False):
        if self.with_placeholders and self.chance(0.2):
            reuse = self.bound and self.chance(0.2)
            return self.pick(list(self.bound)) if reuse else self.placeholder(bounded=not outermost)
        return f"({self.price() if outermost else self.number()})"

    # Expressions

    def affine(self):
        terms = [f"{self.coefficient()}*{self.pick(self.scalars)}" for _ in range(self.pick([1, 2, 2, 3]))]
        return f"({' + '.join(terms + [self.coefficient()] * self.chance(0.6))})"

    def product(self):
        return "*".join(self.pick(self.scalars) for _ in range(self.pick([2, 2, 3, 3, 4, 5, 6])))

    def expression(self, depth):
        if not depth:
            return self.pick([self.affine, self.affine, lambda: self.pick(self.scalars)])()
        inner = lambda: self.expression(self.random.randrange(depth))  # noqa: E731
        return self.pick(
            [
                lambda: self.atom(inner),
                lambda: self.atom(inner),
                lambda: self.atom(inner),
                lambda: f"({self.product()} + {self.coefficient()}*{inner()})",
                lambda: f"({self.atom(inner)} + {self.coefficient()}*{inner()})",
                lambda: f"({self.pick(self.scalars)}*{self.atom(inner)})",
                lambda: f"({inner()}*{inner()})",
                lambda: f"({inner()}**2)",
                self.product,
            ]
        )()

    def atom(self, inner):
        label = f"f{len(self.labels)}"
        self.labels.append(label)
        options = f"label={label!r}"
        if self.users_own(0.4) or (self.data == "float" and self.chance(0.5)):
            options += f", bits={self.pick([2, 1, 3])}"
        if self.users_own(0.25):
            options += f", weight={self.pick([1, 0.1, 0.5, 3, 40])}"
        if self.chance(0.15):
            options += ", method='wolfe'"
        if self.chance(0.15) and "bits=1" not in options:
            options += f", encoding={self.pick(SLACKS)!r}"
        return self.pick(
            [
                lambda: f"Abs({inner()}, {options})",
                lambda: f"ReLU({inner()}, {options})",
                lambda: f"ReLU({inner()}, {self.number()}, {self.number()}, {options})",
                lambda: f"Max({inner()}, {inner()}, {options})",
                lambda: f"Min({inner()}, {self.pick([inner, self.number])()}, {options})",
                lambda: f"Piecewise({inner()}, {self.points()}, {options})",
                lambda: f"Huber({inner()}, {abs(self.number())}, {options})",
                lambda: f"QLoss({inner()}, {-abs(self.number()) * self.pick([1, 0])}, {options})",
                lambda: f"Function({inner()}, {self.function()}, {options})",
            ]
        )()

    def points(self):
        xs = sorted({0, *(self.number() for _ in range(self.pick([2, 3])))})
        return f"{xs}, {[self.number() for _ in xs]}"

    def function(self):
        tolerance = self.pick([1e-6, 0.3, 1.0])
        self.plain &= tolerance < 0.1
        return f"{self.pick(['np.square', 'lambda m: abs(m % 2 - 1)', 'np.cos', 'np.tanh'])}, {tolerance}"

    # Constraints

    def const(self, condition):
        label = f"c{len(self.labels)}"
        self.labels.append(label)
        if not self.users_own(0.4):
            return f"Const({condition}, {label!r})"
        weight = self.pick([1, 0.3, 2, 5, 20, 100, 1000])
        if self.with_placeholders and self.chance(0.5):
            weight = self.placeholder(positive=True, bounded=False)
        return self.pick(
            [f"Const({condition}, {label!r}, {weight})", f"{weight}*Const({condition}, {label!r})"]
        )

    def constraint(self):
        left = self.expression(self.pick([0, 0, 1, 1, 2]))
        if self.users_own(0.3):
            forms = [f"{left}**2", f"Abs({left})", f"ReLU({left})", left, self.product()]
            label, weight = f"c{len(self.labels)}", self.pick([1, 10, 100, 1000])
            self.labels.append(label)
            return f"Const({self.pick(forms)}, {label!r}, {weight})"
        relation = self.pick(["<=", ">=", "==", "<=", ">=", "==", "<", ">", "!="])
        others = [self.coefficient, lambda: self.pick(self.scalars)]
        right = self.pick(others)() if self.chance(0.25) else self.attained(left)
        return self.const(f"{left} {relation} {right}")

    def attained(self, expression):
        """A value that the expression takes, so that a condition on it is met with nothing to spare."""
        point = {name: self.pick(grid) for name, grid in self.grids.items()} | self.bound
        node = run("\n".join([*self.lines, f"node = {expression}"]))["node"]
        return evaluate(node, reader(point), lambda _: 0)[node].tolist()

    def dense(self, name, size):
        """A dense quadratic form, in one of its spellings."""
        flat = f"{name}.reshape({size})"
        return self.pick(
            [
                lambda: f"{self.array(size)} @ {flat}",
                lambda: f"{self.coefficient(True)}*({flat} @ {self.array(size, size)} @ {flat})",
                lambda: f"{self.array(size)} @ {flat} + {flat} @ {self.array(size, size)} @ {flat}",
                lambda: f"(({self.array(2, size)} @ {flat} - {self.number()})**2).sum()",
            ]
        )()

    def one_hot(self):
        rows, columns = self.pick([(2, 2), (2, 3), (3, 2), (1, 3)])
        self.declare_array("q", (rows, columns))
        distances = self.array(rows, rows)
        distances = self.pick([distances, f"abs({distances})"])
        distance = f"{self.coefficient(True)}*Distance({distances}, q, 'precomputed')"
        scale = self.number()
        condition = self.pick(["OneHot(q)", "OneHot(q)", f"{scale}*q.sum(axis=1) == {scale}"])
        return [self.pick([distance, self.dense("q", rows * columns)]), self.const(condition)]

    def permutation(self):
        side = self.pick([2, 2, 2, 2, 3])
        self.declare_array("q", (side, side))
        pairs = [f"({self.array(side, side)} * (q @ {self.array(side, side)} @ q.T)).sum()"]
        pairs.append(f"Distance({self.array(side, side)}, q, 'precomputed')")
        objective = self.pick([*pairs, self.dense("q", side**2), self.dense("q", side**2)])
        return [objective, self.const("OneHot(q)"), self.const("OneHot(q, axis=0)")]

    def knapsack(self):
        size = self.pick([3, 4, 5])
        self.declare_array("q", (size,), self.pick(["Binary", "Binary", "Spin"]))
        terms = [self.dense("q", size)]
        for _ in range(self.pick([1, 1, 2])):
            sizes = [abs(self.number()) * self.pick([1, 1, 2, 7, -1]) for _ in range(size)]
            limit = sum(each for each in sizes if self.chance(0.5)) + self.pick([0, 0, abs(self.number())])
            extra = f" + {self.pick(self.scalars)}" * self.chance(0.3)
            terms.append(self.const(f"q @ {sizes}{extra} {self.pick(['<=', '<=', '>=', '<'])} {limit}"))
        return terms

    def counts(self):
        """Constraints on separate rows, which the objective may still couple."""
        shape = self.pick([(2, 2), (2, 3), (1, 4)])
        self.declare_array("q", shape, self.pick(["Binary", "Spin"]))
        sizes = [self.pick([1, 1, 1, -1, -1, 2]) for _ in range(shape[1])]
        left = self.pick([f"q @ {sizes}", f"q @ {sizes}", "q[:, 0]*q[:, 1] + q[:, -1]", f"Abs(q @ {sizes})"])
        left = f"{self.number()}*({left})"
        relation = self.pick(["==", "==", "==", "!=", ">="])
        return [self.dense("q", math.prod(shape)), self.const(f"{left} {relation} {self.attained(left)}")]

    def arrays(self):
        """Atoms and conditions whose elements each take their own route."""
        lower, steps = ([self.pick(options) for _ in range(2)] for options in ([0, -1, -2, 1], [1, 2, 3, 0]))
        encoding = self.pick(["binary", "binary", "unary", "one_hot", "domain_wall"])
        self.lines.append(f"q = Integer('q', {lower}, {np.add(lower, steps).tolist()}, 2, {encoding!r})")
        for i in range(2):
            self.add_scalars([f"q[{i}]"], list(range(lower[i], lower[i] + steps[i] + 1)))

        def inner():
            matrix, shift = ([[self.number() for _ in "ij"] for _ in "ij"], [self.number() for _ in "ij"])
            return self.pick(["q", f"(q + {shift})", f"(np.array({matrix}) @ q + {shift})", "q*q[::-1]"])

        terms = [self.pick([f"{self.array(2)} @ {self.atom(inner)}", f"{self.number()}*{inner()}.max()"])]
        left = self.pick([inner, inner, lambda: self.atom(inner)])()
        condition = f"{left} {self.pick(['<=', '>=', '==', '!=', '<'])} np.array({self.attained(left)})"
        return terms + [self.const(condition)] * self.chance(0.6)

    def spins(self):
        self.declare_array("q", (6,), self.pick(["Spin", "Binary"]))
        subsets = ([f"q[{i}]" for i in range(6) if self.chance(0.7)] for _ in range(self.pick([1, 2, 3])))
        return ["*".join([self.coefficient(True), *subset]) for subset in subsets]

    def levels(self):
        """Atoms of one or two one-hot or domain-wall numbers, wherever they may stand."""
        step = self.pick([1, abs(self.number())])
        for name in "uw":
            lower, steps = self.pick([0, -1, -2, 1]), self.pick([3, 2, 4, 5 if name == "u" else 1])
            encoding = self.pick(["domain_wall", "domain_wall", "one_hot"])
            ends = f"{lower * step}, {(lower + steps) * step}"
            self.lines.append(f"{name} = Real({name!r}, {ends}, steps={steps}, encoding={encoding!r})")
            self.add_scalars([name], [(lower + k) * step for k in range(steps + 1)])

        def one():
            shifted = f"({self.number()}*u + {self.number()})"
            return self.pick(
                [lambda: "u", lambda: shifted, lambda: shifted, lambda: self.atom(one), lambda: "u*u"]
            )()

        def two():
            return self.pick(["(u - w)", f"(u + w - {self.number()})", f"({one()} + {self.number()}*w)"])

        terms = [
            f"{self.coefficient(True)}*{self.atom(self.pick([one, two]))}" for _ in range(self.pick([1, 2]))
        ]
        terms += [f"{self.coefficient(True)}*{self.pick(['u', 'w', f'{one()}**2', f'w*{self.atom(one)}'])}"]
        left = f"{self.atom(one)} + {self.pick(['0', 'w'])}"
        condition = f"{left} {self.pick(['<=', '>=', '==', '!='])} {self.attained(left)}"
        return terms + [self.const(condition)] * self.chance(0.4)

    def extrema(self):
        """The greatest or the least of several bits, or of things much like them."""
        kind = self.pick(["Binary", "Binary", "Spin"])
        self.declare_array("q", (5,), kind)
        scale, pick = self.pick([1, 1, self.number()]), self.pick(["Max", "Min"])
        leaves = [
            f"{scale}*"
            + self.pick([f"q[{i}]"] * 6 + [f"(1 - q[{i}])", f"(-q[{i}])", f"q[{i}]*q[0]", "0", "1"])
            for i in range(self.pick([3, 4, 5]))
        ]
        inner = f"{self.pick([pick, pick, 'Max'])}({scale}*q[4], {', '.join(leaves[:2])})"
        self.lines.append(f"inner = {inner}")
        whole = self.pick([f"{pick}(inner, {', '.join(leaves[2:])})", f"({scale}*q).{pick.lower()}()"])
        terms = [self.dense("q", 5), f"{self.coefficient(True)}*{whole}{self.pick(['', '', '*q[1]'])}"]
        terms += [f"{self.number()}*inner"] * self.chance(0.3)
        left = f"{whole} + {self.pick(['0', 'q[2]'])}"
        condition = f"{left} {self.pick(['<=', '>=', '=='])} {self.attained(left)}"
        return terms + [self.const(condition)] * self.chance(0.4)

    def case(self):
        structures = [self.one_hot, self.permutation, self.knapsack, self.counts, self.arrays, self.spins]
        structures += [self.levels, self.levels, self.extrema]
        structure = self.pick([None] * 7 + structures)
        for name in "abc"[: self.pick([0, 0, 0, 1] if structure else [1, 2, 2, 3])]:
            self.declare(name)
        terms = structure() if structure else []
        for _ in range(self.pick([0, 0, 1] if structure else [1, 1, 2])):
            terms.append(f"{self.coefficient(True)}*{self.expression(self.pick([1, 0, 1, 2, 2, 3]))}")
        terms += [self.constraint() for _ in range(self.pick([0, 0, 0, 1] if structure else [0, 1, 1, 2]))]
        source = "\n".join([*self.lines, f"H = 0*{self.scalars[0]} + {' + '.join(terms)}"])

        steps = [("bind", {name: value}) for name, value in self.bound.items() if source.count(name) > 2]
        mentioned = [name for name in self.scalars if name[0] in "qu" or f"*{name} " in source]
        for name in dict.fromkeys(self.pick(mentioned) for _ in range(self.pick([0, 0, 0, 0, 1, 2]))):
            steps.insert(self.random.randrange(len(steps) + 1), ("fix", {name: self.pick(self.grids[name])}))
        if self.labels and self.users_own(0.4):
            weight = {self.pick(self.labels): self.pick([1, 0.2, 4, 30, 500, 0])}
            steps.insert(self.random.randrange(len(steps) + 1), ("reweight", weight))
        patches = COARSE if self.data == "float" and self.chance(0.8) else {}
        patches = patches | (AS_IF_LARGE if self.chance(0.3) else {})
        return Case(self.data, source, steps, patches, self.chance(0.4), self.plain)


def draw_case(random, data):
    return Writer(random, data).case()


def run(source):
    scope = {"np": np, **{name: getattr(qdsl, name) for name in qdsl.__all__}}
    exec(source, scope)
    return scope


def compile_case(case, scope):
    model = scope["H"].compile()
    for method, values in case.steps:
        if method == "fix":
            values = {eval(name, scope): value for name, value in values.items()}
        model = model.bind(**values) if method == "bind" else getattr(model, method)(values)
    return model


def audit(case):
    """One of "exact", "bounded", "unproven", "too large" and "refused". Any fault raises."""
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", QdslWarning)
        for target, value in case.patches.items():
            stack.enter_context(mock.patch(target, value))
        scope = None
        try:
            scope = run(case.source)
            model = compile_case(case, scope)
            check(scope["H"], model, max_bits=20)
            if case.at_the_limit:
                check_least_weights(scope["H"], model)
        except SizeError:
            return "too large"
        except QdslError as error:
            if scope and ("can never hold" in str(error) or "no grid point" in str(error)):
                held = dict(itertools.chain.from_iterable(values.items() for _, values in case.steps))
                assert not satisfiable(scope["H"], held), f"a model with a solution is refused: {error}"
            return "refused"
        agree(model)
        return "exact" if model.guarantee.exact else "bounded" if model.guarantee.proven else "unproven"


def check_least_weights(H, model):
    """A derived weight has a margin that could hide a faulty proof, so try the least that it allows."""
    slots, labels, weights = (
        model._compiled.program.slots,
        model._compiled.program.labels,
        model._compiled.weights,
    )
    least = {}
    for slot in np.flatnonzero(weights.hard & np.isin(slots.purpose, (Purpose.CONDITION, Purpose.ONE_HOT))):
        position, element = labels.of_origin[slots.origin[slot]], slots.element[slot]
        values = least.setdefault(labels.names[position], np.ones(labels.shapes[position]))
        values.flat[labels.element(slots.origin[slot], element)] = 1.001 * weights.needed[slot] + 0.001
    if least:
        check(H, model.reweight(least), max_bits=20)


def reader(point):
    return lambda declaration: np.array([point[label] for label in declaration.labels()], float)


def satisfiable(H, held):
    """Whether each constraint, taken alone, holds somewhere. The compiler has no part in the answer."""
    declared = {node.declaration for node in postorder(H) if isinstance(node, Variables)}
    grids = {
        label: [held[label]] if label in held else np.linspace(lower, upper, steps + 1)
        for each in declared
        for label, lower, upper, steps in np.broadcast(each.labels(), each.lower, each.upper, each.steps)
    }
    unmet = {node for node in postorder(H) if isinstance(node, Const)}
    for point in itertools.product(*grids.values()):
        known = exact.evaluate(postorder(H), reader(dict(zip(grids, point, strict=True))))
        unmet = {const for const in unmet if not exact.holds(const, known[const.residual])[0]}
    return not unmet


def agree(model):
    """Every way to read the QUBO gives the same energies."""
    bits = np.random.default_rng(0).integers(2, size=(6, model.num_variables), dtype=np.int8)
    expected, column = model._compiled.energies(bits), {bit: at for at, bit in enumerate(model.variables)}
    assert len(column) == model.num_variables, "two bits share a label"
    for vartype, x in (("BINARY", bits.astype(float)), ("SPIN", 2.0 * bits - 1)):
        linear, upper, offset = model.to_arrays(vartype)
        terms = list(model.terms(vartype))
        noise = 1e-12 * (sum(abs(term[2]) for term in terms) + abs(offset) + 1)
        energies = offset + x @ linear + ((x @ upper) * x).sum(axis=1)
        assert np.abs(energies - expected).max() <= noise, f"to_arrays in {vartype} gives other energies"
        total = np.full(len(x), offset)
        for u, v, coefficient, _ in terms:
            total += coefficient * x[:, column[u]] * (x[:, column[v]] if u != v else 1)
        assert np.abs(total - expected).max() <= noise, f"the terms in {vartype} add up to other energies"
    assert model.guarantee.reasons
