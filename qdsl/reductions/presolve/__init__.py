"""The presolve of ``Model.tighten``: cheap reductions, each in a file of its own, run to a fixed point."""

from qdsl.reductions.presolve.pipeline import presolve

__all__ = ["presolve"]
