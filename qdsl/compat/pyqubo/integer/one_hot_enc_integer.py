"""PyQUBO's path to this."""

from qdsl.compat.pyqubo.integers import OneHotEncInteger

__all__ = ["OneHotEncInteger"]
