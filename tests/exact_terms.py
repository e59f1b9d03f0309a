"""Expressions as Python text, each with its exact value at every assignment. Nothing here imports qdsl."""

import math
import operator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import reduce

import numpy as np

RELATIONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Term:
    """The arrays have an axis for each variable, and broadcast."""

    text: str
    value: np.ndarray  # of Fractions
    size: np.ndarray  # of the terms that are present, before they cancel
    noise: np.ndarray  # how many epsilons float64 may lose, computing it as it is written

    @property
    def magnitude(self):
        return np.abs(self.value.astype(float))

    @property
    def is_whole(self):
        return all(each.denominator == 1 for each in self.value.flat)

    def spelled(self, text):
        return replace(self, text=text)

    def __add__(self, other):
        return total([self, other])

    def __neg__(self):
        return Term(f"(-{self.text})", -self.value, self.size, self.noise)

    def __sub__(self, other):
        return total([self, -other]).spelled(f"({self.text} - {other.text})")

    def __mul__(self, other):
        mine, theirs = self.magnitude, other.magnitude
        noise = self.noise * theirs + other.noise * mine + 2.0**-52 * self.noise * other.noise + mine * theirs
        size = np.maximum(self.size * theirs, other.size * mine)
        return Term(f"{self.text}*{other.text}", self.value * other.value, size, noise)

    def __pow__(self, power):
        return reduce(operator.mul, [self] * power).spelled(f"({self.text})**{power}")


def leaf(text, values):
    value = np.array(values, dtype=object, ndmin=1)
    size = np.abs(value.astype(float))
    return Term(text, value, size, size * any(each.denominator > 1 for each in value.flat))


def total(terms):
    """A sum, which float64 may take in any order."""
    noise = sum(term.noise for term in terms)
    if not all(term.is_whole and term.size.max() < 2**50 for term in terms):
        noise = noise + sum(term.magnitude for term in terms)
    value = reduce(operator.add, (term.value for term in terms))
    return Term(f"({' + '.join(term.text for term in terms)})", value, sum(t.size for t in terms), noise)


def applied(text, function, terms, slope=1):
    """A function of the terms' values, which is no steeper than ``slope``."""
    value = np.frompyfunc(function, len(terms), 1)(*(term.value for term in terms))
    own, slope = np.abs(value.astype(float)), float(slope)
    size, noise = sum(term.size for term in terms), sum(term.noise + term.magnitude for term in terms)
    return Term(text, value, np.maximum(own, slope * size), own + slope * noise)


def grid_step(values):
    """The largest number of which all are multiples."""
    values = set(values)
    return Fraction(math.gcd(*(v.numerator for v in values)), math.lcm(*(v.denominator for v in values)))


def is_decimal(number):
    return Fraction(Decimal(f"{float(number):.15g}")) == number


def survives_typing(number):
    """Whether the nearest float can stand for no other short decimal or simple fraction."""
    if not is_decimal(number):
        return number.denominator <= 1000 and abs(number) < 10**4
    places = -Decimal(f"{float(number):.15g}").as_tuple().exponent
    return places < 9 or abs(number - number.limit_denominator(1000)) >= Fraction(1, 10**places)
