"""The constraints of a PyQUBO expression, read from its ``repr``.

That shows six decimals and no conditions, so each is checked against PyQUBO's own values at some samples.
"""

from __future__ import annotations

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError, QdslWarning
from qdsl.language import batches, graph
from qdsl.language.coefficients import vector
from qdsl.language.constraints import ImportedConst
from qdsl.language.expression import Expr, as_expr
from qdsl.language.variables import Placeholder

if TYPE_CHECKING:
    from pyqubo import Model

_TOKEN = re.compile(
    r"(?P<leaf>Binary|Spin|Placeholder)\('(?P<name>.*?)'\)|(?P<number>-?\d+\.\d+)"
    r"|(?P<open>Constraint|SubH|WithPenalty|)\(|(?P<close>, '(?P<label>.*?)'\)|\))|(?P<sign> [+*] |, )",
    re.DOTALL,
)
_DENSITIES = np.concatenate([[0, 1], np.linspace(0.05, 0.95, 14)])  # of the ones in each sample
_SAME = 1e-12


class Weighted(NamedTuple):
    """The term ``number · placeholder · penalty`` of H."""

    label: str
    penalty: Expr
    number: float
    placeholder: str | None

    def const(self) -> Expr:
        weight = self.number if self.placeholder is None else self.number * Placeholder(self.placeholder)
        return ImportedConst(self.penalty, self.label, weight=weight)


class _Node(NamedTuple):
    kind: str  # a class's name, "number", " + " or " * "
    name: str
    children: list[_Node]
    span: slice  # of the text


def constraints_in(
    text: str, model: Model, leaves: Mapping[tuple[str, str], Expr], feed: Mapping[str, float]
) -> list[Weighted]:
    """Those that a ``Const`` states exactly. ``leaves`` has each variable by its kind and label."""
    if "Constraint(" not in text or not (nodes := _parsed(text)):
        return []
    spellings = {(each.name, text[each.span]) for each in nodes if each.kind == "Constraint"}
    rivals = Counter(label for label, _ in spellings)  # PyQUBO reports only one of each label
    found: dict[tuple[str, str | None], Weighted] = {}
    for node, number, placeholder in _terms(nodes, feed):
        key = node.name, placeholder
        if key in found:
            found[key] = found[key]._replace(number=found[key].number + number)
        elif (
            node.name and rivals[node.name] == 1 and (penalty := _built(node, text, leaves, feed)) is not None
        ):
            found[key] = Weighted(node.name, penalty, number, placeholder)
    # PyQUBO aborts the process if a placeholder has no value.
    whole_feed = {each.name: 0.0 for each in nodes if each.kind == "Placeholder"} | dict(feed)
    return _compiling(_agreeing([each for each in found.values() if each.number > 0], model, whole_feed))


def _parsed(text: str) -> list[_Node]:
    """Every node, the root last, or none if a label holds quotes that cut it short."""
    nodes: list[_Node] = []
    stack: list[list[Any]] = [["", [], 0]]  # the kind, children and start of each open bracket
    end = 0
    for token in _TOKEN.finditer(text):
        if token.start() != end or (token["close"] and len(stack) == 1):
            return []
        end = token.end()
        if token["open"] is not None:
            stack.append([token["open"], [], token.start()])
        elif token["sign"]:
            stack[-1][0] = stack[-1][0] or token["sign"]
        else:
            kind, children, start = stack.pop() if token["close"] else (token["leaf"], [], token.start())
            name = token["name"] or token["label"] or token["number"] or ""
            nodes.append(_Node(kind or (" + " if children else "number"), name, children, slice(start, end)))
            stack[-1][1].append(nodes[-1])
    return nodes if end == len(text) and len(stack) == 1 and len(stack[0][1]) == 1 else []


def _terms(nodes: list[_Node], feed: Mapping[str, float]) -> Iterator[tuple[_Node, float, str | None]]:
    """Each constraint that is a term of H, with the number and any one placeholder that multiply it."""
    roots = [nodes[-1], *(each.children[1] for each in nodes if each.kind == "WithPenalty")]
    pending: list[tuple[_Node, float, str | None]] = [(root, 1.0, None) for root in reversed(roots)]
    while pending:
        node, number, placeholder = pending.pop()
        if node.kind == "Constraint":
            yield node, number, placeholder
        elif node.kind == " * ":
            factors, rest = [node], []
            while factors:
                if (factor := factors.pop()).kind == " * ":
                    factors += factor.children
                elif (value := _value(factor, feed)) is not None:
                    number *= value
                elif factor.kind == "Placeholder" and placeholder is None:
                    placeholder = factor.name
                else:
                    rest.append(factor)
            pending += [(rest[0], number, placeholder)] if len(rest) == 1 else []
        else:
            summed = node.children if node.kind == " + " else node.children[:1]
            pending += [(child, number, placeholder) for child in reversed(summed)]


def _value(node: _Node, feed: Mapping[str, float]) -> float | None:
    if node.kind == "Placeholder":
        return feed.get(node.name)
    return float(node.name) if node.kind == "number" else None


def _built(
    root: _Node, text: str, leaves: Mapping[tuple[str, str], Expr], feed: Mapping[str, float]
) -> Expr | None:
    """None if it holds a placeholder that was not fed."""
    order = [root]
    built: dict[int, Expr] = {}
    value: Expr | float | None
    for node in order:  # which grows
        order += node.children[:1] if node.kind == "WithPenalty" else node.children
    for node in reversed(order):
        parts = [built[id(child)] for child in node.children if id(child) in built]
        if node.kind == " * ":
            is_square = len(parts) == 2 and len({text[child.span] for child in node.children}) == 1
            value = parts[0] ** 2 if is_square else math.prod(parts[1:], start=parts[0])
        elif parts:
            value = sum(parts[1:], parts[0])
        elif (value := leaves.get((node.kind, node.name), _value(node, feed))) is None:
            return None
        built[id(node)] = as_expr(value)
    return built[id(root)]


def _agreeing(found: list[Weighted], model: Model, feed: Mapping[str, float]) -> list[Weighted]:
    """Those that have PyQUBO's values, and hold just where those are 0."""
    if not found:
        return []
    labels = list(model.variables)
    bits = (np.random.default_rng(0).random((len(labels), len(_DENSITIES))) < _DENSITIES).astype(int)
    rows, penalties = dict(zip(labels, bits, strict=True)), vector([each.penalty for each in found])
    ours = batches.evaluate(
        graph.postorder(penalties),
        lambda each: (each.lower + (each.upper - each.lower) * rows[each.name])[:, None],
        lambda const: 1.0,
    )[penalties]
    theirs = [
        model.decode_sample(dict(zip(labels, sample, strict=True)), "BINARY", feed).constraints(False)
        for sample in bits.T.tolist()
    ]
    verdicts = np.array([[each.get(one.label, (False, np.nan)) for one in found] for each in theirs])
    holds, values = verdicts[..., 0], verdicts[..., 1]
    agrees = (np.abs(ours - values) <= _SAME * np.abs(values).max(axis=0)) & (holds == (values == 0))
    return [each for each, kept in zip(found, agrees.all(axis=0), strict=True) if kept]


def _compiling(found: list[Weighted]) -> list[Weighted]:
    """Without those that ``compile`` objects to, such as one that can never hold. PyQUBO takes any."""
    try:
        with warnings.catch_warnings(action="error", category=QdslWarning):
            sum((each.const() for each in found), as_expr(0)).compile()
    except (QdslError, QdslWarning):
        half = len(found) // 2
        return _compiling(found[:half]) + _compiling(found[half:]) if half else []
    return found
