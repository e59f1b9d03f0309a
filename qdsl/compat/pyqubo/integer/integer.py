"""PyQUBO's path to these."""

from qdsl.compat.pyqubo.integers import Integer, IntegerWithPenalty

__all__ = ["Integer", "IntegerWithPenalty"]
