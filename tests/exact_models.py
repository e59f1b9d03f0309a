"""Random small models at every scale, as Python text, with their truth in fractions.

Nothing here imports qdsl. The text holds the float nearest to each exact number, as a user would type it.
"""

import math
import random
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from exact_terms import RELATIONS, Term, applied, grid_step, is_decimal, leaf, survives_typing, total

PREAMBLE = "import numpy as np\nfrom qdsl import *\n"
TEN = Fraction(10)
NUMBERS = {
    "whole": "1 1 1 2 2 3 4 5",
    "decimal": "0.1 0.2 0.3 0.7 0.5 0.25 1.1 1.5 1 2 0.6",
    "fraction": "1/3 2/3 1/3 1/6 5/6 1/7 3/7 4/3 1/9 1",
}
NUMBERS["cut off"], NUMBERS["float32"] = NUMBERS["fraction"], NUMBERS["decimal"]
OFFSETS = [1000, 2020, -5000, 10**6, 86_400_000, 1_700_000_000, 1_700_000_000, -(10**9), 10**11, 10**12]


class Ambiguous(Exception):
    """A number that its float would not determine, so that no compiler could know the truth."""


@dataclass(frozen=True, eq=False)
class Variable:
    """``default`` is its value where it has no bit."""

    label: str
    grid: list
    encoding: str
    term: Term
    default: Fraction


@dataclass(frozen=True)
class Row:
    """``residual <relation> 0``. ``slop`` is the error of a limit that the text computes in floats."""

    residual: Term
    relation: str
    slop: float = 0.0

    @property
    def holds(self):
        return RELATIONS[self.relation](self.residual.value, 0)


@dataclass(frozen=True)
class Case:
    """``source`` defines ``H`` and ``model``. The objective is the sum of ``parts``."""

    family: str
    source: str
    variables: list
    parts: list
    rows: list
    irrational: bool


class Writer:
    """Each family is a method that declares variables, and adds to the objective and the conditions."""

    def __init__(self, source, on_levels=False):
        self.on_levels = on_levels  # whether numbers are one-hot or domain walls
        self.random, self.pick = source, source.choice
        self.lines, self.variables, self.parts, self.rows, self.consts = [], [], [], [], []
        self.witness = []  # an assignment that most conditions allow
        self.data = self.pick(["whole", "decimal", "decimal"])
        self.vector, self.bound, self.places = None, {}, 0

    def chance(self, share):
        return self.random.random() < share

    def some(self, most=3):
        return self.random.sample(self.variables, min(len(self.variables), self.random.randint(1, most)))

    # Numbers

    def positive(self):
        if self.data == "irrational":
            return Fraction(self.random.uniform(0.3, 3))
        return Fraction(self.pick(NUMBERS[self.data].split()))

    def number(self):
        return self.positive() * self.pick([1, -1])

    def factor(self):
        return TEN ** self.random.randint(-12, 12) * self.pick([1, 1, 1, 2, 3, Fraction(5, 2)])

    def typed(self, number):
        if self.data != "irrational" and not survives_typing(number):
            raise Ambiguous
        if self.places and not is_decimal(number):
            if abs(number) < Fraction(1, 10):
                raise Ambiguous
            cut = self.pick([round, math.trunc])(number * 10**self.places)
            return repr(cut / 10**self.places)
        return repr(int(number) if number.denominator == 1 and abs(number) < 10**15 else float(number))

    def is_single(self, numbers):
        return self.data == "float32" and all(Fraction(f"{float(n):.3g}") == n for n in numbers)

    def constant(self, number):
        text = self.typed(number := Fraction(number))
        if self.is_single([number]) and self.chance(0.5):
            return leaf(f"np.float32({text})", number)
        return leaf(f"({text})" if number < 0 else text, number)

    def array(self, numbers):
        text = f"[{', '.join(map(self.typed, numbers))}]"
        return f"np.float32({text})" if self.is_single(numbers) else f"np.array({text})"

    def placeholder(self, number):
        name, (lower, upper) = (
            f"p{len(self.bound)}",
            sorted([0, 2 * math.ceil(abs(number)) * np.sign(number)]),
        )
        self.lines.append(f"{name} = Placeholder({name!r}, lower={lower}, upper={upper})")
        self.bound[name] = self.typed(number)
        return leaf(name, number)

    # Variables

    def add_variable(self, label, grid, encoding="binary"):
        grid = list(map(Fraction, grid))
        values = np.array(grid, dtype=object).reshape(-1, *[1] * len(self.variables))
        self.variables.append(Variable(label, grid, encoding, leaf(label, values), grid[0]))
        self.witness.insert(0, self.random.randrange(len(grid)))
        return self.variables[-1]

    def scalar(self, kinds=("Binary", "Spin", "Integer", "Integer", "Real"), offset=0, most=4):
        name, kind, encoding = "abcdefgh"[len(self.variables)], self.pick(kinds), "binary"
        lower, steps = offset + self.pick([0, 0, 0, -1, -2, 1]), self.random.randint(2, most)
        if kind in ("Binary", "Spin"):
            options, grid = "", [0, 1] if kind == "Binary" else [-1, 1]
        elif kind == "Integer":
            options, grid = f", {lower}, {lower + steps}", range(lower, lower + steps + 1)
            if steps <= 4 and self.chance(0.4):
                encoding = self.pick(["unary", "one_hot", "domain_wall", "bounded"])
                options += f", encoding={encoding!r}" + ", max_coefficient=2" * (encoding == "bounded")
        else:
            step = Fraction(self.pick(["0.1", "0.5", "0.25", "0.05", "0.3", "1.5"]))
            grid = [offset + (lower - offset + k) * step for k in range(steps + 1)]
            options = f", {self.typed(grid[0])}, {self.typed(grid[-1])}, steps={steps}"
        if self.on_levels and kind in ("Integer", "Real") and encoding == "binary":
            encoding = self.pick(["domain_wall", "domain_wall", "one_hot"])
            options += f", encoding={encoding!r}"
        self.lines.append(f"{name} = {kind}({name!r}{options})")
        return self.add_variable(name, grid, encoding)

    def bits(self, count, kind="Binary"):
        self.lines.append(f"x = {kind}('x', shape={count})")
        self.vector = [self.add_variable(f"x[{i}]", [-(kind == "Spin"), 1]) for i in range(count)]

    def near_zero(self):
        if self.chance(0.4):
            self.bits(self.pick([3, 4, 5]), self.pick(["Binary", "Binary", "Spin"]))
        else:
            for _ in range(self.pick([2, 2, 3])):
                self.scalar()

    def far_from_zero(self, count, most):
        offset = self.pick(OFFSETS)
        for _ in range(count):
            self.scalar(
                ["Integer", "Integer", "Real"], offset if self.chance(0.8) else self.pick(OFFSETS), most
            )

    def at_witness(self, term):
        index = self.witness[-term.value.ndim :]
        return term.value[tuple(min(at, n - 1) for at, n in zip(index, term.value.shape, strict=True))]

    # Expressions

    def shifted(self, variable):
        """Less a number in or near its range."""
        point = self.pick(variable.grid) + self.pick([0, 0, 0, 1, Fraction(1, 2) * (self.data != "whole")])
        base = variable.grid[0]
        if abs(base) > 100 and self.chance(0.4):
            parts = [variable.term, self.constant(-base), self.constant(base - point)]
            return total(parts).spelled(
                f"({variable.label} - {self.typed(base)} - {self.typed(point - base)})"
            )
        return variable.term - self.constant(point)

    def small(self, variable):
        return self.shifted(variable) if abs(variable.grid[0]) > 100 else variable.term

    def times(self, number, term):
        if self.data != "cut off" and number and self.chance(0.03):
            return self.placeholder(number) * term
        if number.numerator == 1 and 1 < number.denominator < 1000 and self.chance(0.3):
            return (leaf("", number) * term).spelled(f"{term.text}/{number.denominator}")
        return self.constant(number) * term if self.chance(0.8) else term * self.constant(number)

    def dot(self, numbers, terms):
        """In one of its spellings."""
        whole_vector = self.vector and [t.text for t in terms] == [v.label for v in self.vector]
        if self.chance(0.2 if whole_vector else 0.75):
            return total([self.times(number, term) for number, term in zip(numbers, terms, strict=True)])
        x = "x" if whole_vector else f"np.stack([{', '.join(term.text for term in terms)}])"
        spelling = self.pick(
            [
                "({x} @ {w})",
                "({w} @ {x})",
                "({w} * {x}).sum()",
                "np.dot({w}, {x})",
                "np.einsum('i,i', {x}, {w})",
                "sum(w*v for w, v in zip({w}, {x}))",
            ]
        )
        value = total([leaf("", number) * term for number, term in zip(numbers, terms, strict=True)])
        return value.spelled(spelling.format(x=x, w=self.array(numbers)))

    def linear(self, factor=1, variables=None, raw=False):
        variables = variables or (self.vector if self.vector and self.chance(0.6) else self.some())
        terms = [each.term if raw else self.small(each) for each in variables]
        return self.dot([factor * self.number() for _ in terms], terms)

    def affine(self, raw=False):
        """A sum that changes sign."""
        linear = self.linear(variables=self.some(2), raw=raw)
        return linear - self.constant(self.pick(list(linear.value.flat)) + self.pick([0, 0, self.number()]))

    def product(self):
        factors = [self.pick([self.shifted, self.shifted, self.small])(self.pick(self.variables))]
        factors.append(self.pick([self.affine, lambda: self.shifted(self.pick(self.variables))])())
        factors += [self.shifted(self.pick(self.variables))] * self.chance(0.25)
        return math.prod(factors[1:], start=factors[0])

    def atom(self, inner):
        m, kind = inner(), self.pick(["ReLU", "ReLU", "Abs", "Abs", "Max", "Min", "Square", "other"])
        method = ", method='wolfe'" * self.chance(0.1)
        if kind == "ReLU":
            return applied(f"ReLU({m.text}{method})", lambda v: max(v, Fraction(0)), [m])
        if kind == "Abs":
            return applied(self.pick([f"Abs({m.text}{method})", f"abs({m.text})"]), abs, [m])
        if kind == "Square":
            return (m**2).spelled(self.pick([f"np.square({m.text})", f"({m.text})**2"]))
        if kind in ("Max", "Min"):
            other = inner() if self.chance(0.6) else self.constant(self.pick(list(m.value.flat)))
            name = self.pick([kind, f"np.{kind.lower()}imum"])
            return applied(f"{name}({m.text}, {other.text})", max if kind == "Max" else min, [m, other])
        return self.pick([self.hinge, self.huber, self.piecewise, self.clip])(m)

    def hinge(self, m):
        slope, threshold = self.constant(self.number()), self.constant(self.pick(list(m.value.flat)))
        kink = applied("", lambda v: max(v, Fraction(0)), [m - threshold])
        return (slope * kink).spelled(f"ReLU({m.text}, {slope.text}, {threshold.text})")

    def huber(self, m):
        delta = self.positive()

        def loss(v):
            return v * v / 2 if abs(v) <= delta else delta * (abs(v) - delta / 2)

        return applied(f"Huber({m.text}, {self.typed(delta)})", loss, [m], delta)

    def piecewise(self, m):
        knot = self.pick(list(m.value.flat))
        xs, ys = [knot - 1, knot, knot + 2], [self.number() for _ in range(3)]
        left, right = ys[1] - ys[0], (ys[2] - ys[1]) / 2

        def line(v, knot):
            return ys[1] + (v - knot) * (left if v < knot else right)

        text = f"Piecewise({m.text}, {self.array(xs)}, {self.array(ys)})"
        return applied(text, line, [m, leaf("", knot)], 2 * sum(map(abs, ys)))

    def clip(self, m):
        lower, upper = map(self.constant, sorted(self.random.choices(list(m.value.flat), k=2)))
        text = f"np.clip({m.text}, {lower.text}, {upper.text})"
        return applied(text, lambda v, a, b: min(max(v, a), b), [m, lower, upper])

    # The objective and the conditions

    def minimise(self, term, factor=1):
        self.parts.append(self.times(factor * self.number(), term))

    def prices(self, factor=1, raw=False):
        self.parts.append(self.linear(factor, self.variables, raw))

    def require(self, text, *rows):
        self.rows += rows
        self.consts.append(f"Const({text}, 'c{len(self.consts)}')")

    def compare(self, left, relation, right, slop=0.0):
        mirrored = relation.translate(str.maketrans("<>", "><"))
        spellings = [f"{left.text} {relation} {right.text}", f"{right.text} {mirrored} {left.text}"]
        spellings.append(f"{left.text} - {right.text} {relation} 0")
        self.require(self.random.choices(spellings, [4, 1, 1])[0], Row(left - right, relation, slop))

    def relation(self):
        return self.pick(
            ["<=", "<=", "<=", ">=", ">=", "==", "=="] + ["<", ">", "!="] * (self.data != "irrational")
        )

    def limit(self, left, relation):
        """On a value that ``left`` takes, half a step from one, or a hair from one."""
        here, values = self.at_witness(left), sorted(set(left.value.flat))
        if relation in ("==", "!="):
            return here if relation == "==" else self.pick([v for v in values if v != here] or values)
        side = 1 if "<" in relation else -1
        target = self.pick([v for v in values if side * (v - here) >= 0][::side][:4])
        if self.data == "irrational":
            step, hair = (values[-1] - values[0]) / 10, TEN ** -self.random.randint(3, 12)
        else:
            step, hair = grid_step(v - here for v in values), TEN ** -self.random.randint(1, 6)
        gap = step * self.pick([0, 0, 0, Fraction(1, 2), Fraction(1, 2), 0 if self.places else hair])
        return target + gap * (side if target == here else self.pick([side, -side, -side]))

    def bound_above_or_below(self, left):
        relation = self.relation()
        limit = self.limit(left, relation)
        if self.chance(0.2):  # with a constant on each side
            extra = self.pick([Fraction(1, 2), 1, self.number()]) * TEN ** round(
                math.log10(np.ptp(left.value) or 1)
            )
            left, limit = left + self.constant(extra), limit + extra
        self.compare(left, relation, self.constant(limit))

    def computed_limit(self):
        """As in ``x @ w == w @ x0``."""
        numbers = [self.positive() if self.data == "float32" else self.number() for _ in self.vector]
        left = self.dot(numbers, [each.term for each in self.vector])
        point = [int(self.at_witness(each.term)) for each in self.vector]
        text, limit = f"({self.array(numbers)} @ np.int8({point}))", self.at_witness(left)
        slop = 0.0 if self.data == "float32" else float(abs(Fraction(eval(text)) - limit))
        self.compare(left, self.pick(["==", "<=", ">="]), leaf(text, limit), slop)

    def linear_rows(self, counts=(1, 1, 2), **options):
        for _ in range(self.pick(counts)):
            self.bound_above_or_below(self.linear(**options))

    # Families

    def ordinary(self):
        self.data = self.pick(["whole", "whole", "decimal", "decimal", "fraction"])
        self.near_zero()
        self.prices()
        if self.chance(0.5):
            self.minimise(self.pick([self.product, lambda: self.affine() ** 2])())
        self.linear_rows([0, 1, 1, 2])
        if self.chance(0.2):
            self.bound_above_or_below(self.product())

    def offsets(self):
        self.far_from_zero(count := self.pick([1, 2, 2]), 7 if count == 1 else 5)
        if self.chance(0.4):
            self.scalar(["Binary"])
        self.prices(raw=self.chance(0.6))
        if count == 2 and self.chance(0.5):
            gap = self.variables[0].term - self.variables[1].term
            self.bound_above_or_below(self.pick([gap, self.constant(self.number()) * gap]))
        else:
            self.linear_rows(raw=self.chance(0.7))

    def factors(self):
        self.near_zero()
        factor = self.factor() if self.chance(0.7) else 1
        self.prices(factor)
        if self.chance(0.4):
            self.minimise(self.product(), factor if self.chance(0.6) else self.factor())
        for _ in range(self.pick([1, 1, 2])):
            factor = TEN ** self.pick([-300, -170, -100, 100, 200]) if self.chance(0.05) else self.factor()
            inside = self.chance(0.6)
            self.bound_above_or_below(
                self.linear(factor) if inside else self.constant(factor) * self.linear()
            )

    def big_m(self):
        self.data = self.pick(["whole", "decimal", "decimal", "decimal", "irrational"])
        for _ in range(count := self.pick([1, 1, 2])):
            self.scalar(["Integer", "Real"], most=7 if count == 1 else 4)
        amounts, switch = list(self.variables), self.scalar(["Binary"]).term
        self.prices()
        self.parts.append(self.constant(self.pick([1, 5, 50, -5])) * switch)
        for _ in range(self.pick([1, 1, 2])):
            left = self.linear(TEN ** -self.pick([0, 0, 0, 1, 3]), amounts)
            big = self.pick([1, 1, 5, Fraction(5, 2)]) * TEN ** self.random.randint(3, 12)
            relation = self.pick(["<=", "<=", ">="])
            big *= 1 if relation == "<=" else -1
            form = self.pick(["opens", "opens", "closes", "limit"])
            right = self.times(big, self.constant(1) - switch if form == "closes" else switch)
            if form != "opens":
                right = self.constant(self.limit(left, relation)) + right
            self.compare(left, relation, right)

    def money(self):
        self.bits(self.pick([3, 4, 5]))
        terms = [each.term for each in self.vector]

        def amounts():
            unit, cent = 10 ** self.random.randint(0, 11), Fraction(self.pick(["0.01", "0.25", "0.05"]))
            return [self.pick([0, 1, 2, 3, 4, 6]) * unit + self.random.randint(1, 4) * cent for _ in terms]

        if self.chance(0.5):
            self.prices()
        else:
            self.parts.append(self.dot([-each for each in amounts()], terms))
        self.bound_above_or_below(self.dot(amounts(), terms))

    def powers(self):
        count = self.pick([1, 1, 2])
        if self.chance(0.8):
            self.far_from_zero(count, 7 if count == 1 else 3)
        else:
            for _ in range(count):
                self.scalar(["Integer", "Real"], most=7 if count == 1 else 3)
        for _ in range(self.pick([1, 1, 2])):
            base = self.pick([lambda: self.shifted(self.pick(self.variables)), lambda: self.affine(raw=True)])
            self.minimise(self.product() if self.chance(0.3) else base() ** self.random.randint(2, 6))
        if self.chance(0.5):
            self.prices(raw=self.chance(0.5))
        if self.chance(0.3):
            square = self.shifted(self.pick(self.variables)) ** self.pick([2, 2, 3])
            self.bound_above_or_below(self.pick([square, self.variables[0].term]))

    def atoms(self):
        place = self.pick(["near", "near", "far", "far", "scaled"])
        if place == "far":
            self.far_from_zero(self.pick([1, 2]), 4)
        else:
            self.near_zero()
        factor = self.factor() if place == "scaled" else None

        def inner():
            if self.chance(0.1):
                return self.atom(self.affine)
            return self.constant(factor) * self.affine() if factor else self.affine(raw=self.chance(0.5))

        self.prices(self.pick([1, factor or 1]))
        if self.chance(0.55):
            self.minimise(self.atom(inner))
            self.linear_rows([0, 0, 1])
        else:
            self.bound_above_or_below(self.atom(inner))

    def cut_off(self):
        self.data = "cut off"
        self.near_zero()
        self.prices()
        self.places = self.random.randint(9, 14)
        self.linear_rows()

    def float32(self):
        self.data = "decimal"  # an objective takes a float32 at its own value
        self.bits(self.pick([2, 3, 4]))
        self.prices()
        if self.chance(0.2):
            self.minimise(self.atom(self.affine))
        self.data = "float32"
        if self.chance(0.3):
            self.computed_limit()
        else:
            self.linear_rows(factor=TEN ** self.pick([0, 0, 0, -6, -2, 3]))

    def irrational(self):
        self.data = "irrational"
        self.near_zero()
        self.prices(self.pick([1, 1, self.factor()]))
        if self.chance(0.3):
            self.minimise(
                self.pick([self.product, lambda: self.affine() ** 2, lambda: self.atom(self.affine)])()
            )
        if self.vector and self.chance(0.5):
            self.computed_limit()
        else:
            self.linear_rows([0, 1, 1], factor=self.pick([1, 1, self.factor()]))

    def matrices(self):
        """A dense quadratic form, under rows that each have their own scale."""
        count, offset = self.pick([(4, 0), (4, 0), (5, 0), (2, self.pick(OFFSETS)), (3, self.pick(OFFSETS))])
        if offset:
            self.lines.append(f"x = Integer('x', {offset}, {offset + 3}, shape={count})")
            self.vector = [self.add_variable(f"x[{i}]", range(offset, offset + 4)) for i in range(count)]
        else:
            self.bits(count)
        terms, factor = [each.term for each in self.vector], self.pick([1, self.factor()])

        def matrix(scales, terms):
            rows = [[scale * self.number() for _ in terms] for scale in scales]
            sums = [total([leaf("", n) * term for n, term in zip(row, terms, strict=True)]) for row in rows]
            return f"np.array([{', '.join(map(self.array, rows))}])", sums

        y, centred = f"(x - {offset})" if offset else "x", [term - self.constant(offset) for term in terms]
        Q, sums = matrix([factor] * count, centred)
        form = self.pick(["{y} @ {Q} @ {y}", "({Q} * np.outer({y}, {y})).sum()", "(({Q} @ {y})**2).sum()"])
        pairs = zip(sums if "**" in form else centred, sums, strict=True)
        self.parts.append(total([a * b for a, b in pairs]).spelled(form.format(y=y, Q=Q)))
        if not offset and self.chance(0.3):
            self.require("OneHot(x)", Row(total(terms) - leaf("1", Fraction(1)), "=="))
        elif not offset and self.chance(0.3):
            self.computed_limit()
        else:
            (A, sums), relation = (
                matrix([self.pick([1, self.factor()]) for _ in "ab"], terms),
                self.relation(),
            )
            limits = [self.limit(each, relation) for each in sums]
            rows = [Row(each - leaf("", b), relation) for each, b in zip(sums, limits, strict=True)]
            self.require(f"{A} @ x {relation} {self.array(limits)}", *rows)

    def steps(self, H):
        """What is done to the compiled model."""
        bound = ", ".join(f"{name}={value}" for name, value in self.bound.items() if name in H)
        steps = [f".bind({bound})"] * bool(bound)
        if self.chance(0.08) and len(self.variables) > 1:
            held = self.pick(self.variables)
            value = self.at_witness(held.term)
            steps.append(f".fix({{{held.label}: {self.typed(value)}}})")
            self.rows.append(Row(held.term - leaf("", value), "=="))
            self.variables[self.variables.index(held)] = replace(held, default=value)
        if self.consts and self.chance(0.08):
            steps.append(
                f".reweight({{'c0': {self.typed(self.pick([self.factor(), 20 * self.positive()]))}}})"
            )
        return "".join(self.random.sample(steps, len(steps)))

    def case(self, family):
        getattr(self, family)()
        H = " + ".join([part.text for part in self.parts] + self.consts)
        steps = self.steps(H)
        source = "\n".join([PREAMBLE, *self.lines, f"H = {H}", f"model = H.compile(){steps}"])
        return Case(family, source, self.variables, self.parts, self.rows, self.data == "irrational")


FAMILIES = (
    "ordinary",
    "offsets",
    "factors",
    "big_m",
    "money",
    "powers",
    "atoms",
    "cut_off",
    "float32",
    "irrational",
    "matrices",
)


def family_of(seed):
    return FAMILIES[seed % len(FAMILIES)]


def draw(seed):
    source, family = random.Random(seed), family_of(seed)
    while True:
        try:
            return Writer(source, family == "atoms" and seed % 2 == 0).case(family)
        except Ambiguous:
            continue
