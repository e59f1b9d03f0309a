"""Reading the arguments of ``Model.reweight``."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Shape
from qdsl.ir.program import Program
from qdsl.weights.keys import ADJUSTABLE, inner_keys


def keys_by_label(program: Program, keys: Iterable[Any]) -> dict[str, tuple[Any, Shape]]:
    """The key that sets each weight, and that weight's shape.

    The key is the weight's name or title, or else the longest pattern that fits it.
    """
    labels, inner, patterns, found = program.labels, inner_keys(program), [], {}
    by_title = {
        labels.titles.shown(labels.names[key.position]) + key.suffix: name for name, key in inner.items()
    }
    for key in keys:
        if (name := key if key in inner else by_title.get(key)) is not None:
            found[name] = key
        elif (
            isinstance(key, str) and key.endswith("*") and not (key in labels or key in labels.titles.labels)
        ):
            patterns.append(key)
        elif labels.kinds[labels.position(key)] in ("constraint", "atom", "encoding"):
            found[labels.names[labels.position(key)]] = key
        else:
            raise QdslError(f"{key!r} has no weight: only those that print(model) shows with one do")
    found = _matches(program, patterns, inner) | found if patterns else found
    return {
        name: (key, inner[name].shape if name in inner else labels.shapes[labels.position(name)])
        for name, key in found.items()
    }


def _matches(program: Program, patterns: list[str], inner: Collection[str]) -> dict[str, str]:
    """A pattern reaches the ``inner`` weights only if it fits no other, so that they stay enough."""
    labels, slots = program.labels, program.slots
    found: dict[str, str] = {}
    positions = np.unique(labels.of_origin[slots.origin[np.isin(slots.purpose, ADJUSTABLE)]])
    weighted = [labels.names[position] for position in positions.tolist()]
    for pattern in sorted(patterns, key=len):
        outer, others = (
            [name for name in names if name.startswith(pattern[:-1])] for names in (weighted, inner)
        )
        if not (outer or others):
            names = [*weighted, *inner]
            raise QdslError(f"{pattern!r} matches no label that has a weight; those are {names!r:.200}")
        found |= dict.fromkeys(outer or others, pattern)
    return found


def checked_factor(factor: Any) -> float:
    if isinstance(factor, bool) or not (isinstance(factor, numbers.Real) and 0 < float(factor) < math.inf):
        raise QdslError(f"factor must be a positive number, not {factor!r:.80}")
    return float(factor)
