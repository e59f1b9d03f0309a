"""Reading the arguments of ``Model.reweight``."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.program import Program
from qdsl.weights.derive import ADJUSTABLE


def keys_by_label(program: Program, keys: Iterable[Any]) -> dict[str, Any]:
    """The key that sets each label's weight: the label itself, or else the longest pattern that fits it."""
    labels, slots = program.labels, program.slots
    names, patterns, found = set(labels.names), [], {}
    for key in keys:
        if (
            isinstance(key, str)
            and key.endswith("*")
            and key not in names
            and key not in labels.titles.labels
        ):
            patterns.append(key)
        elif labels.kinds[labels.position(key)] in ("constraint", "atom", "encoding"):
            found[labels.names[labels.position(key)]] = key
        else:
            raise QdslError(f"{key!r} has no weight: only constraints, atoms and encodings do")
    if not patterns:
        return found
    positions = np.unique(labels.of_origin[slots.origin[np.isin(slots.purpose, ADJUSTABLE)]])
    weighted = [labels.names[position] for position in positions.tolist()]
    for pattern in sorted(patterns, key=len, reverse=True):
        if not (matches := [name for name in weighted if name.startswith(pattern[:-1])]):
            raise QdslError(f"{pattern!r} matches no label that has a weight; those are {weighted!r:.200}")
        found = dict.fromkeys(matches, pattern) | found
    return found


def checked_factor(factor: Any) -> float:
    if isinstance(factor, bool) or not (isinstance(factor, numbers.Real) and 0 < float(factor) < math.inf):
        raise QdslError(f"factor must be a positive number, not {factor!r:.80}")
    return float(factor)
