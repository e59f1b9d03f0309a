"""The seam between a compiled model and what it is written as.

A penalised target, such as the QUBO, reads the program and its weights. A constrained one, such as the CQM,
reads the problem through ``linearisation.py``. Each labels its variables so that ``decode`` can read them.
"""

from __future__ import annotations

from typing import Generic, TypeVar

from qdsl.errors import term_limit
from qdsl.language.graph import collection_paused
from qdsl.targets.qubo.compiled import Compiled

Written = TypeVar("Written")


class Target(Generic[Written]):
    def write(self, compiled: Compiled) -> Written:
        compiled.require_bound()
        with term_limit(compiled.max_terms), collection_paused():
            return self._write(compiled)

    def _write(self, compiled: Compiled) -> Written:
        raise NotImplementedError
