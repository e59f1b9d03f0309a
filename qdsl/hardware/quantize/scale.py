"""The search for the largest scale at which the rounded objective and its penalties fit."""

from __future__ import annotations

import math

import numpy as np

from qdsl.errors import QdslError
from qdsl.hardware.quantize.exact import Candidate, ExactPenalties
from qdsl.hardware.quantize.objective import Objective
from qdsl.targets.qubo.coefficients import largest

MAX_ENERGY = 2.0**50  # scaled; float64 must tell apart energies that differ by 1

_CLOSE = 1.02  # the search stops once the scales that fit and fail are this near
_TRIES = 12
_LARGE = 200_000  # values to round; a larger model gets fewer tries
_MAX_GROWTH, _MAX_SHRINKING = 64, 1e-6  # of the scale, in one try


def largest_scale(objective: Objective, exact: ExactPenalties, seed: int | None) -> Candidate:
    """A scale that needs no rounding is better than any larger one. Without a seed it rounds to nearest."""
    room, limit = exact.room, exact.room.limit
    tries = _TRIES if sum(map(len, objective.values)) < _LARGE else _TRIES // 4

    def at(scale: float, whole: bool) -> Candidate:
        return exact.beside(objective.rounded(scale, seed, whole))

    def search(scale: float, found: Candidate, ceiling: float, unit: float | None) -> Candidate:
        """The peak grows about in step with the scale. With a ``unit``, scales count multiples of 1/unit."""
        best: Candidate | None = None
        low, high, base, whole = 0.0, math.inf, exact.least_peak / 2, unit is not None
        for tried in range(1, 1000):
            factor = (limit - base) / max(found.peak - base, 0.5)
            if found.peak <= limit:
                best, low = found, scale
                scale *= min(max(factor, 1 + (_CLOSE - 1) * 0.9 * 2 ** (tried // 3)), _MAX_GROWTH)
            else:
                high = scale
                scale *= max(min(factor, 0.99 if tried < _TRIES else 0.7), _MAX_SHRINKING)
            close = low >= ceiling or high <= max(low * _CLOSE, (low + 1) * whole)
            if best is not None and (close or tried >= tries):
                return best
            if not low < scale < high:
                scale = math.sqrt(low * high)
            if whole:
                scale = min(max(math.floor(scale), low + 1), high - 1)
            scale = min(scale, ceiling)
            found = at(scale / (unit or 1), whole)
        raise QdslError(f"no scale fits the model into {room.bits} bits")

    size, unit, ceiling = objective.size_hint(), objective.unit(), _ceiling(objective, room.reach)
    if not size:
        return at(min(1.0, ceiling), True)
    may_fit = unit is not None and largest(*objective.values) / unit <= 4 * room.reach and ceiling * unit >= 1
    if unit and may_fit and (first := at(1 / unit, True)).peak <= limit:
        return search(1.0, first, math.floor(ceiling * unit), unit)
    if seed is None and room.is_complete and not exact.chosen.any():  # as a machine scales it by itself
        scale = min(limit / size, ceiling)
        return search(scale, at(scale, False), scale, None)
    scale = min(max(limit - exact.least_peak - 1, limit / 2) / size, ceiling)
    return search(scale, at(scale, False), ceiling, None)


def _ceiling(objective: Objective, limit: float) -> float:
    """The largest useful scale. A penalty may cancel the objective, and then any scale would fit."""
    sizes = np.abs(np.concatenate(objective.values))
    reach = abs(objective.offset) + 4 * float(sizes.sum())
    finest = float(sizes.min(where=sizes > 0, initial=np.inf)) if sizes.any() else 0.0
    return min(MAX_ENERGY / reach if reach else np.inf, 4 * limit / finest if finest else np.inf)
