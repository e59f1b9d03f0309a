"""Variables' labels as JSON, so that a file gives back a tuple as a tuple and evaluates nothing."""

from __future__ import annotations

import json
from collections.abc import Hashable
from typing import Any

import numpy as np

from qdsl.errors import QdslError


def to_json(label: Hashable) -> Any:
    if isinstance(label, np.generic):
        label = label.item()
    # Exact types only: a subclass, such as an enum, would come back as something else.
    if label is None or type(label) in (str, int, bool) or (type(label) is float and np.isfinite(label)):
        return label
    if isinstance(label, tuple):  # a named tuple equals the plain one
        return list(map(to_json, label))
    if type(label) is frozenset:
        return {"frozenset": sorted(map(to_json, label), key=json.dumps)}
    if type(label) is bytes:
        return {"bytes": label.hex()}
    raise QdslError(
        f"the label {label!r:.80} cannot be stored in a file: use strings, finite numbers, bytes, "
        "or tuples or frozensets of them"
    )


def from_json(stored: Any) -> Hashable:
    """Raises ``ValueError`` for anything that ``to_json`` does not write."""
    match stored:
        case None | str() | int() | float():
            return stored
        case list():
            return tuple(map(from_json, stored))
        case {"frozenset": list(members)}:
            return frozenset(map(from_json, members))
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
    raise ValueError(f"{stored!r:.80} is not a label")
