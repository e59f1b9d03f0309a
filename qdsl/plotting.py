"""What every picture shares."""

from __future__ import annotations

from typing import Any

from qdsl.errors import require


def axes(ax: Any, size: tuple[float, float], columns: int = 1) -> Any:
    """The user's own, or those of a new figure."""
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(1, columns, figsize=size, layout="constrained")[1]
