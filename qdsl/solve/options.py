"""What the user asks of any solver."""

from __future__ import annotations

import math
import numbers
import time
from dataclasses import dataclass
from typing import Any

from qdsl.errors import QdslError
from qdsl.hardware.machines import Machine, checked_bits
from qdsl.language.variables import positive_integer

# These keywords of solve are ours, unless the sampler takes them.
LOOP = ("calls", "max_bits", "precision", "refine")
CHOICE = ("distinct", "exclude")

MAX_STORED = 2**31  # bits of all the samples together


@dataclass(frozen=True)
class Options:
    seed: int | None
    num_reads: int | None
    time_limit: float | None
    sweeps: int | None
    executor: Any
    width: int | None = None  # to which a sampler's QUBO is rounded as it stands

    @staticmethod
    def checked(seed: Any, num_reads: Any, time_limit: Any, sweeps: Any, executor: Any, size: int) -> Options:
        """As Python's own numbers, which neither overflow nor surprise a sampler."""
        if seed is not None:
            if not isinstance(seed, numbers.Integral) or seed < 0:
                raise QdslError(f"seed must be a whole number of at least 0, not {seed!r}")
            seed = int(seed)
        if num_reads is not None:
            num_reads = positive_integer(num_reads, "num_reads")
            if num_reads * max(size, 100) > MAX_STORED:
                raise QdslError(f"{num_reads:,} reads of {size:,} bits are too many to hold: lower num_reads")
        if time_limit is not None:
            if not (isinstance(time_limit, numbers.Real) and 0 < float(time_limit) < math.inf):
                raise QdslError(f"time_limit must be a positive number of seconds, not {time_limit!r}")
            time_limit = float(time_limit)
        if sweeps is not None and sweeps != 0:
            sweeps = positive_integer(sweeps, "sweeps")
        return Options(seed, num_reads, time_limit, sweeps, executor)

    def left(self, started: float) -> float | None:
        """Of ``time_limit``: at least a tenth, since an earlier step may have used all of it."""
        return self.time_limit and max(started + self.time_limit - time.time(), self.time_limit / 10)


@dataclass(frozen=True)
class Loop:
    """What the user asks of a sampler's calls."""

    calls: int
    max_bits: int | None
    precision: int | None
    refine: bool

    @staticmethod
    def checked(calls: Any = 1, max_bits: Any = None, precision: Any = None, refine: Any = False) -> Loop:
        if refine not in (True, False):
            raise QdslError(f"refine is True or False, not {refine!r:.80}")
        if isinstance(precision, str | Machine):
            raise QdslError("precision is a number of bits: to fit a machine, solve model.quantize(machine)")
        return Loop(
            positive_integer(calls, "calls"),
            None if max_bits is None else positive_integer(max_bits, "max_bits"),
            None if precision is None else checked_bits(precision, "precision"),
            bool(refine),
        )
