"""Spin substitution, x = (s + 1)/2."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.targets.qubo.binary_expansion import Expansion


def as_spin(spin: Any) -> Any:
    """A bit in terms of its spin."""
    return (spin + 1) / 2


def substitute_spins(expansion: Expansion) -> Expansion:
    """Composed with the expansion, not applied to the QUBO, so that a user's own spins come out exact."""
    at_zero, slope = as_spin(0), as_spin(1) - as_spin(0)
    constant = expansion.constant + expansion.matrix @ np.full(expansion.matrix.shape[1], at_zero)
    return Expansion(expansion.matrix * slope, constant, expansion.is_view, spin=True)
