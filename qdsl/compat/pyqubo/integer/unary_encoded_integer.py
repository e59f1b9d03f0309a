"""PyQUBO's path to this."""

from qdsl.compat.pyqubo.integers import UnaryEncInteger

__all__ = ["UnaryEncInteger"]
