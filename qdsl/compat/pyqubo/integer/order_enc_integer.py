"""PyQUBO's path to this."""

from qdsl.compat.pyqubo.integers import OrderEncInteger

__all__ = ["OrderEncInteger"]
