"""PyQUBO's path to these."""

from qdsl.compat.pyqubo.logic import AndConst, NotConst, OrConst, XorConst

__all__ = ["AndConst", "NotConst", "OrConst", "XorConst"]
