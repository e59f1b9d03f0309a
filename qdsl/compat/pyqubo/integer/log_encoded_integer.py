"""PyQUBO's path to this."""

from qdsl.compat.pyqubo.integers import LogEncInteger

__all__ = ["LogEncInteger"]
