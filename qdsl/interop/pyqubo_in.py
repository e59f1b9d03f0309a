"""PyQUBO's expressions and models as expressions.

PyQUBO shows an expression's numbers only to six decimals, so they are read from its compiled QUBO.
"""

from __future__ import annotations

import math
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from qdsl.errors import QdslError
from qdsl.interop.polynomials import polynomial_form
from qdsl.interop.pyqubo_constraints import constraints_in
from qdsl.language.coefficients import vector
from qdsl.language.expression import Expr, as_expr
from qdsl.language.variables import Binary, Placeholder, Spin
from qdsl.typing import Wrapper

if TYPE_CHECKING:
    from pyqubo import Base, Model

Terms = dict[tuple[str, ...], float]

_UNFED = re.compile(r"the value of (.*) is not provided in feed_dict\.", re.DOTALL)
_DECLARED = re.compile(r"(Binary|Spin)\('(.*?)'\)", re.DOTALL)
_STRENGTH = "\0strength"
_LARGE = 2.0**200  # a placeholder's share of a coefficient then leaves no digit of the rest
_CANCELLED = 1e6  # of the largest coefficient: far more than cancelling loses, and far less than _LARGE
_AFFINE = 1e-11  # the share of a coefficient by which PyQUBO's rounding may move it off a line
_ROUNDING = 1e-14  # the same, of the largest coefficient, where terms cancel


def from_pyqubo(
    source: Base | Model | Wrapper,
    feed_dict: Mapping[str, float] | None = None,
    *,
    spins: Collection[str] = (),
) -> Expr:
    """A PyQUBO expression or compiled model as an expression, whose variables keep their labels.

    An expression's constraints become ``Const`` terms with their labels and weights, where they can be read
    exactly, and otherwise plain terms. Placeholders that are not in ``feed_dict`` stay placeholders. A
    compiled model has only plain terms, and has forgotten which variables were spins: name them in ``spins``.

    >>> import pyqubo
    >>> from qdsl import Binary, ReLU
    >>> a, b = pyqubo.Binary("a"), pyqubo.Binary("b")
    >>> H = from_pyqubo(-2 * a - 3 * b) + 5 * ReLU(Binary("a") + Binary("b") - 1)
    >>> H.compile().solve(seed=0).best.objective
    -3.0
    """
    if hasattr(source, "_hamiltonian"):  # from qdsl.compat.pyqubo
        if feed_dict or spins:
            raise QdslError(
                "this is already a qdsl expression: leave out feed_dict and spins, and bind() later"
            )
        return as_expr(source._hamiltonian())
    pyqubo = sys.modules.get("pyqubo")  # if it is not loaded, the source is not one of its objects
    if pyqubo is None or not isinstance(source, pyqubo.Base | pyqubo.Model):
        raise QdslError(f"from_pyqubo takes a PyQUBO expression or model, not {type(source).__name__}")
    is_model = isinstance(source, pyqubo.Model)
    model: Model = source if is_model else source.compile(pyqubo.Placeholder(_STRENGTH))
    reader = _Reader(model, {**(feed_dict or {}), _STRENGTH: 0.0})
    labels, spins = list(model.variables), set(spins)
    if unknown := spins.difference(labels):
        raise QdslError(f"spins names {min(unknown)!r}, which is not a variable of the model")
    text = "" if is_model else pyqubo.Base.__repr__(source)
    kinds = _kinds(text, labels)
    spins |= {label for label, kind in kinds.items() if kind == "Spin"}
    factors = {label: frozenset([label]) for label in labels}
    for label, (left, right) in ({} if is_model else reader.products(kinds)).items():
        factors[label] = factors[left] | factors[right]

    labels = [label for label in labels if label in factors[label]]
    bits = {label: 0.5 * Spin(label) + 0.5 if label in spins else Binary(label) for label in labels}
    leaves = {("Binary", label): bit for label, bit in bits.items()}
    leaves |= {("Spin", label): Spin(label) if label in spins else 2 * bit - 1 for label, bit in bits.items()}
    constraints = constraints_in(text, model, leaves, {**(feed_dict or {}), _STRENGTH: 0.0})

    x, position = vector(list(bits.values())), {label: i for i, label in enumerate(labels)}
    total = as_expr(0)
    parts: dict[str | None, Terms] = {each.placeholder: {} for each in constraints}
    for name, terms in (parts | {None: reader.constant} | reader.slopes()).items():
        penalties = [each.number * each.penalty for each in constraints if each.placeholder == name]
        form = polynomial_form(x, position, _objective(terms, factors, penalties))
        total = total + (form if name is None else Placeholder(name) * form)
    return sum((each.const() for each in constraints), total)


def _objective(
    terms: Terms, factors: Mapping[str, frozenset[str]], penalties: list[Expr]
) -> dict[frozenset[str], float]:
    """The QUBO with its product bits multiplied out, less the penalties."""
    found: dict[frozenset[str], float] = defaultdict(float)
    for key, bias in terms.items():
        found[frozenset().union(*map(factors.__getitem__, key))] += bias
    for term, bias in vector(penalties).sum().compile().to_polynomial().items() if penalties else ():
        found[term] = 0.0 if math.isclose(found[term], bias, rel_tol=_ROUNDING) else found[term] - bias
    return {term: bias for term, bias in found.items() if bias}


def _kinds(text: str, labels: list[str]) -> dict[str, str]:
    """Each label that was declared, as "Binary" or "Spin". One used as both is a bit, like a Binary."""
    declared = set(_DECLARED.findall(text))
    # PyQUBO does not escape quotes, so the pattern can cut such a label short.
    quoted = [(kind, label) for label in labels if "'" in label for kind in ("Binary", "Spin")]
    declared |= {(kind, label) for kind, label in quoted if f"{kind}('{label}')" in text}
    return {label: kind for kind in ("Spin", "Binary") for label in labels if (kind, label) in declared}


class _Reader:
    """A model's QUBO with its open placeholders at 0, and its slope along each of them."""

    def __init__(self, model: Model, feed: dict[str, float]) -> None:
        self.model, self.feed = model, feed
        self.open: list[str] = []
        while True:
            try:
                self.constant = self._at({})
                return
            except ValueError as error:
                unfed = _UNFED.fullmatch(str(error))
                if unfed is None or unfed[1] in feed:
                    raise
                self.open.append(unfed[1])
                feed[unfed[1]] = 0.0

    def _at(self, values: Mapping[str, float]) -> Terms:
        qubo, offset = self.model.to_qubo(feed_dict={**self.feed, **values})
        return {**qubo, (): offset}

    def _slope(self, name: str) -> Terms:
        moved = self._at({name: _LARGE})
        changes = {key: bias - self.constant.get(key, 0.0) for key, bias in moved.items()}
        # Where the placeholder's terms cancel, they may take digits of the rest with them.
        noise = _CANCELLED * max(map(abs, self.constant.values()))
        return {key: change / _LARGE for key, change in changes.items() if not abs(change) <= noise}

    def slopes(self) -> dict[str, Terms]:
        slopes = {name: self._slope(name) for name in self.open}
        if not slopes:
            return slopes
        trial = dict(zip(slopes, (1 + np.random.default_rng(0).random(len(slopes))).tolist(), strict=True))
        parts = [(-1.0, self._at(trial)), (1.0, self.constant), *((trial[n], slopes[n]) for n in slopes)]
        gap: Terms = {}
        size: Terms = {}
        for factor, terms in parts:
            for key, bias in terms.items():
                gap[key] = gap.get(key, 0.0) + factor * bias
                size[key] = size.get(key, 0.0) + abs(factor * bias)
        noise = _ROUNDING * max(size.values())
        if not (np.isfinite(noise) and all(abs(gap[key]) <= _AFFINE * size[key] + noise for key in gap)):
            raise QdslError(
                f"the placeholders {self.open!r:.200} multiply each other or themselves, which from_pyqubo "
                "cannot read back: give such ones a value in feed_dict"
            )
        return slopes

    def products(self, declared: Collection[str]) -> dict[str, tuple[str, str]]:
        """The factors of each bit that PyQUBO's degree reduction added, in the order that it did."""
        labels = self.model.variables
        if not any(" * " in label for label in labels):
            return {}
        penalties, known, found = self._slope(_STRENGTH), set(labels), {}

        def is_factor(side: str, label: str) -> bool:
            return side in known and penalties.get((side, label), 0) + penalties.get((label, side), 0) != 0

        for label in labels:
            if penalties.get((label, label), 0.0) > 0:
                cuts = (match.start() for match in re.finditer(r"(?= \* )", label))
                pairs = [(label[:cut], label[cut + 3 :]) for cut in cuts]
                pairs = [pair for pair in pairs if all(is_factor(side, label) for side in pair)]
                if label in declared or len(pairs) != 1:
                    raise QdslError(f"PyQUBO gave the label {label!r} two meanings: keep ' * ' out of labels")
                found[label] = pairs[0]
        return found
