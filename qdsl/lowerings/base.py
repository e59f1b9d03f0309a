"""What every lowering is, and how the cheapest is chosen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.program import Draft
from qdsl.ir.symbols import Code, Table

ACCURACY = 2.0**-10  # of a row's range, where its coefficients must be rounded to a grid

Batch = TypeVar("Batch", bound=Table)
Chosen = TypeVar("Chosen", bound="Lowering[Any]")


class Lowering(Generic[Batch]):
    """One way to write a batch of elements as terms."""

    def applies(self, draft: Draft, batch: Batch) -> Array | bool:
        """Where it is sound, and is what the user asked for."""
        return True

    def bits(self, draft: Draft, batch: Batch) -> Array | int:
        """The auxiliary bits that it would add. It is asked only where another lowering applies too."""
        return 0

    def emit(self, draft: Draft, batch: Batch) -> Any:
        """Add its auxiliaries, the rules for their best values, its terms, and what their weights need."""
        raise NotImplementedError


def cheapest(lowerings: Sequence[Chosen], draft: Draft, batch: Batch) -> Iterator[tuple[Chosen, Batch]]:
    """Each lowering with the elements that it writes in the fewest bits. The earlier one wins a tie."""
    count = len(batch)
    masks = np.empty((len(lowerings), count), dtype=bool)
    for mask, lowering in zip(masks, lowerings, strict=True):
        mask[:] = lowering.applies(draft, batch)
    if count and np.count_nonzero(masks) == count == np.count_nonzero(
        masks[only := int(masks.argmax()) // count]
    ):
        yield lowerings[only], batch
        return
    offers, least = masks.sum(axis=0), np.full(count, np.inf)
    assert offers.all(), "no lowering applies to an element"
    choice = masks.argmax(axis=0)
    for position, lowering in enumerate(lowerings if (offers > 1).any() else ()):
        if len(index := np.flatnonzero(masks[position] & (offers > 1) & (least > 0))):
            bits = lowering.bits(draft, batch.take(index))
            choice[index[bits < least[index]]] = position
            least[index] = np.minimum(least[index], bits)
    for position in np.flatnonzero(np.bincount(choice)).tolist():
        yield lowerings[position], batch.take(choice == position)


def width(steps: Array, code: Any = Code.BINARY) -> Array:
    """The bits of slacks with so many steps."""
    return np.where(is_binary(code), np.frexp(steps)[1], steps + ((code == Code.ONE_HOT) & (steps > 0)))


def most_steps(bits: Array, code: Array) -> Array:
    """The steps of slacks with so many bits. A cap of 0 is none."""
    return np.where(
        bits > 0,
        np.where(is_binary(code), 2.0 ** np.minimum(bits, 52) - 1, bits - (code == Code.ONE_HOT)),
        np.inf,
    )


def is_binary(code: Any) -> Any:
    return (code == Code.BINARY) | (code == Code.AUTO)
