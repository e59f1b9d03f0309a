"""Comparing QUBOs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any


def assert_qubo_equal(qubo1: Mapping[Any, float], qubo2: Mapping[Any, float]) -> None:
    """Raise ``AssertionError`` unless both have the same terms, in either order of each pair.

    >>> assert_qubo_equal({("a", "b"): 1.0}, {("b", "a"): 1.0})
    """
    first, second = _unordered(qubo1), _unordered(qubo2)
    for pair in {**first, **second}:
        mine, theirs = first.get(pair), second.get(pair)
        if mine is None or theirs is None or not math.isclose(mine, theirs):
            raise AssertionError(
                f"the term in {sorted(pair, key=repr)} is {mine} in one and {theirs} in the other"
            )


def _unordered(qubo: Mapping[Any, float]) -> dict[frozenset[Any], float]:
    terms: dict[frozenset[Any], float] = {}
    for pair, bias in qubo.items():
        terms[frozenset(pair)] = terms.get(frozenset(pair), 0.0) + bias
    return terms
