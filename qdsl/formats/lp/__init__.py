"""LP and MPS files. ``parsing`` has HiGHS read one into a ``LinearModel``, and ``writing`` writes one.

``reading`` makes it an expression: it finds ``bounds``, does ``substitution``, and tries ``grids`` against an
``incumbent``.
"""

from qdsl.formats.lp.reading import read_lp, read_mps

__all__ = ["read_lp", "read_mps"]
