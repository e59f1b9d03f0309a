"""Random models of logic, look-ups and division, in source that NumPy can also run on plain numbers."""

import itertools
import re
from random import Random

import numpy as np
import pytest
from random_models import DATA, Case, Writer, audit, compile_case, run

from qdsl import QdslError
from qdsl.errors import silenced

# These do nothing to expressions. On numbers they stand for what NumPy lacks.
PREAMBLE = "bit = near = lambda e: e; implies = lambda a, b: a.implies(b)"
ON_NUMBERS = {
    "np": np,
    "bit": lambda e: np.asarray(e, dtype=bool),
    "near": lambda e: np.round(e, 9),
    "implies": lambda a, b: ~a | b,
    "Indicator": lambda c: 1 * c,
    "Lookup": lambda table, *index: np.asarray(table)[tuple(np.rint(each).astype(int) for each in index)],
    "AllDifferent": lambda e: np.bool_(len(set(e.tolist())) == len(e)),
}


class LogicWriter(Writer):
    def __init__(self, random, data):
        super().__init__(random, data)
        self.lines.append(PREAMBLE)

    def variables(self):
        size = self.pick([2, 3, 3])
        self.declare_array("q", (size,))
        self.bits = list(self.scalars)
        if self.chance(0.4):
            encoding = self.pick(["binary", "one_hot", "domain_wall"])
            self.lines.append(f"u = Integer('u', 0, 2, 2, {encoding!r})")
            self.add_scalars(["u[0]", "u[1]"], [0, 1, 2])
        for name in "ab"[: self.pick([1, 1, 2]) - ("u[0]" in self.grids)]:
            self.declare(name)
        self.wholes = [name for name, grid in self.grids.items() if all(type(v) is int for v in grid)]

    def compared(self, depth):
        left = self.number_of(depth - 1) if depth and self.chance(0.4) else self.expression(0)
        right = self.pick(self.scalars) if self.chance(0.3) else self.attained(left)
        return f"(near({left} - {right}) {self.pick(['<=', '>=', '==', '!=', '<', '>'])} 0)"

    def array_condition(self, depth):
        """One with an element for each of q."""
        size = len(self.bits)
        compared = f"(near(q*{[self.number() for _ in range(size)]} + {self.pick(self.scalars)}) >= 1)"
        if not depth or self.chance(0.4):
            return self.pick(["bit(q)", "bit(q[::-1])", "(~bit(q))", compared])
        left, right = self.array_condition(depth - 1), self.pick([self.array_condition, self.condition])
        return self.joined(left, right(depth - 1)) + "[::-1]" * self.chance(0.2)

    def joined(self, *operands):
        left, right = operands[:: self.pick([1, -1])]
        operator = self.pick(["|", "&", "|", "implies", "implies", "^", "==", "!="])
        return f"implies({left}, {right})" if operator == "implies" else f"({left} {operator} {right})"

    def condition(self, depth):
        inner = lambda: self.condition(self.random.randrange(depth))  # noqa: E731
        name = self.pick(self.scalars)
        leaves = [
            lambda: self.compared(depth),
            lambda: self.compared(depth),
            lambda: f"(~bit({self.pick(self.bits)}))",
            lambda: f"(~~bit({self.pick(self.bits)}))",
            lambda: f"np.isin(near({name}), near({[self.pick(self.grids[name]) for _ in range(2)]}))",
            lambda: (
                f"AllDifferent(np.stack([{', '.join(self.pick(self.wholes) for _ in range(3))}]) + [0, 0, 1])"
            ),
        ]
        nests = [
            lambda: self.joined(inner(), inner()),
            lambda: self.joined(inner(), inner()),
            lambda: self.joined(self.joined(inner(), inner()), inner()),
            lambda: f"(~{inner()})",
            lambda: f"{self.array_condition(depth - 1)}.{self.pick(['any', 'all'])}()",
            lambda: f"{self.array_condition(depth - 1)}[-1]",
        ]
        return self.pick(nests if depth and self.chance(0.85) else leaves)()

    def index(self):
        """A whole expression from 0, and how many values it may have."""
        names = [self.pick(self.wholes) for _ in range(self.pick([1, 1, 1, 2, 3]))]
        lowest, highest = (sum(end(self.grids[name]) for name in names) for end in (min, max))
        if self.chance(0.15):
            return f"(({' + '.join(names)}) % 3)", 3
        return f"({' + '.join(names)} - {lowest})", highest - lowest + 1

    def looked_up(self):
        indices, lengths = zip(*(self.index() for _ in range(self.pick([1, 1, 2]))), strict=True)
        table = self.array(*lengths)
        if len(lengths) == 1 and self.chance(0.3):
            table = f"np.stack([{', '.join(self.pick(self.scalars) for _ in range(lengths[0]))}])"
        return f"Lookup({table}, {', '.join(indices)})"

    def number_of(self, depth):
        inner = lambda: self.number_of(depth - 1) if depth and self.chance(0.4) else self.expression(0)  # noqa: E731
        name = self.pick(self.scalars)
        clear = self.pick([1, -1]) * (1 + max(map(abs, self.grids[name])))  # of 0
        whole = lambda: f"({self.pick([1, 1, 3, -2])}*{self.index()[0]} - {self.pick(self.wholes)})"  # noqa: E731
        return self.pick(
            [
                lambda: f"Indicator({self.condition(depth)})",
                lambda: f"Indicator({self.condition(depth)})",
                lambda: f"np.where({self.condition(depth)}, {inner()}, {inner()})",
                lambda: f"np.sign(near({inner()}))",
                lambda: f"np.count_nonzero({self.array_condition(depth)})",
                lambda: f"np.count_nonzero(near(q - {name}))",
                self.looked_up,
                self.looked_up,
                lambda: f"({whole()} {self.pick(['//', '%'])} {self.pick([2, 3, 4, 5, 1])})",
                lambda: f"({self.number()} / ({name} + {clear}))",
                lambda: f"abs({inner()} - {self.number()})",
                lambda: f"({inner()} + {self.number()}*{inner()})",
            ]
        )()

    def case(self):
        self.variables()
        terms = [f"{self.coefficient(True)}*{name}" for name in self.scalars]
        for _ in range(self.pick([0, 1, 1, 2])):
            term = self.number_of(self.pick([0, 0, 1, 1, 2]))
            terms.append(f"{self.coefficient(True)}*{term}{self.pick(['', '', '', '*q[0]', '**2'])}")
        for _ in range(self.pick([0, 1, 1, 2])):
            condition = self.pick([self.condition] * 3 + [self.array_condition])(self.pick([1, 1, 2, 3]))
            terms.append(self.const(f"(~~{condition})" if condition[:3] == "bit" else condition))
        source = "\n".join([*self.lines, f"H = {' + '.join(terms)}"])
        steps = [("bind", {name: value}) for name, value in self.bound.items() if source.count(name) > 2]
        if self.chance(0.15):
            name = self.pick(self.scalars)
            steps.insert(self.random.randrange(len(steps) + 1), ("fix", {name: self.pick(self.grids[name])}))
        # Without the forms for few bits, small models take the routes of large ones.
        patches = {
            "qdsl.lowerings.atoms.multilinear._MAX_BITS": 0,
            "qdsl.lowerings.conditions.tables._MAX_TERMS": 0,
        }
        case = Case(
            self.data, source, steps, patches if self.chance(0.5) else {}, self.chance(0.4), self.plain
        )
        case.grids = self.grids | {name: [value] for name, value in self.bound.items()}
        return case


def draw_logic(seed):
    return LogicWriter(Random(seed), DATA[seed % 5 % 3]).case()


def compiled(case):
    """None if it is refused."""
    try:
        with silenced():
            return compile_case(case, run(case.source))
    except QdslError:
        return None


def on_numbers(case):
    """Each assignment with its objective and broken labels, by NumPy alone."""
    grids = case.grids | {name: [v] for _, values in case.steps for name, v in values.items()}
    formula = compile(re.sub(r"(?s).*\nH = ", "", case.source), "H", "eval")
    for values in itertools.product(*grids.values()):
        point, broken = dict(zip(grids, values, strict=True)), set()
        for name in "qu":
            if own := [point.pop(each) for each in grids if each.startswith(f"{name}[")]:
                point[name] = np.array(own)

        def const(holds, label, weight=None, broken=broken):
            broken.update([label] * (not np.all(holds)))
            return 0

        yield point, eval(formula, ON_NUMBERS | point | {"Const": const}), broken


def agree_with_numpy(case, model):
    """Returns the optimum, or None if nothing is feasible."""
    held = {name for _, values in case.steps for name in values} | {
        name for name in case.grids if name[0] == "p"
    }
    optimum = None
    for point, objective, broken in on_numbers(case):
        flat = {f"{name}[{k}]": v for name in "qu" for k, v in enumerate(point.get(name, ()))}
        values = {name: v for name, v in (point | flat).items() if name not in held and name not in "qu"}
        solution = model.decode(model.encode(values), "BINARY")[0]
        assert solution.objective == pytest.approx(objective, abs=1e-8), (point, case)
        assert set(solution.broken) == broken, (point, case)
        if not broken and (optimum is None or objective < optimum):
            optimum = objective
    return optimum


def outcome(case):
    """That of ``audit``, once NumPy agrees too."""
    if (model := compiled(case)) is not None:
        with silenced():
            agree_with_numpy(case, model)
    return audit(case)
