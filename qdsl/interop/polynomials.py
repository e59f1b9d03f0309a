"""A polynomial's terms as an expression, built as arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from qdsl.language.expression import Expr, as_expr


def polynomial_form(x: Expr, position: Mapping[Any, int], terms: Mapping[frozenset[Any], float]) -> Expr:
    """It mentions every element of ``x``, so one with no term is still a variable of the model."""
    by_degree: dict[int, dict[frozenset[Hashable], float]] = defaultdict(dict)
    by_degree[1] = {frozenset([label]): 0.0 for label in position}
    for term, bias in terms.items():
        by_degree[len(term)][term] = bias
    total = as_expr(sum(by_degree.pop(0, {}).values()))
    for alike in filter(None, by_degree.values()):
        factors = np.array([sorted(position[label] for label in term) for term in alike])
        total = total + x[factors].prod(axis=1) @ np.array(list(alike.values()))
    return total
