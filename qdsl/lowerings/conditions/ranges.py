"""An upper and a lower limit on one sum share a penalty, whose slack spans only the range between them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from qdsl.ir.arrays import Array, any_by, run_starts, sum_by
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.lowerings.base import width
from qdsl.lowerings.conditions.base import Whole, add_slack, is_free, penalise, penalise_two_zeros


def merge_ranges(draft: Draft, whole: Whole, short: Whole, bits_apart: Callable[[], Array]) -> Array:
    """Lower the pairs that this saves bits for, and return their conditions.

    ``short`` is each row as it would be lowered alone. Both conditions get the whole penalty, so a violation
    pays both weights, and neither buys less than it would apart.
    """
    if len(whole) < 2 or short.lower.min() >= -1:
        return whole.index[:0]
    upper, lower, room = _opposite(whole.take(is_free(draft, whole.index)))
    if not len(room):
        return upper.index
    apart = bits_apart()
    saves = width(room // 2) < apart[upper.index] + apart[lower.index]
    upper, lower, room = upper.take(saves), lower.take(saves), room[saves]

    # The slack takes 0…room − 1 in gaps of at most 2: powers of two, and then what is left.
    n, steps = draft.symbols.from_index(upper.n), np.floor(2.0 ** (width(room // 2) - 1) - 1).clip(0)
    rest = (room - 1 - 2 * steps).clip(0)
    r = n + add_slack(draft, "rest", upper, -n - (2 * steps + 1), np.sign(rest), sign=True, worth=rest)
    r += add_slack(draft, "slack", upper, -r - 0.5, steps, worth=2.0)

    step = np.zeros(len(apart))
    step[short.index] = short.step
    wide, tight = np.flatnonzero(room), np.flatnonzero(room == 0)
    for index in (upper.index, lower.index):
        gain = draft.program.enforcement.least[index] = step[index] ** 2
        penalise(draft, index[tight], n.take(tight), gain[tight])
        penalise_two_zeros(draft, index[wide], r.take(wide), 2 * gain[wide])
    merged, enforcement = np.append(upper.index, lower.index), draft.program.enforcement
    enforcement.merged[merged], enforcement.restated[merged], enforcement.grouped[merged] = True, False, False
    return merged


def _opposite(whole: Whole) -> tuple[Whole, Whole, Array]:
    """The tightest n <= 0 and −n − room <= 0 for each sum that has both. A hash finds them."""
    terms = whole.n.varying
    # Whole hashes add up exactly in any order, so that opposite rows get opposite keys.
    hashes = np.rint(2.0**24 * np.sin(np.sqrt(np.arange(2.0, terms.degree + 2)) @ terms.ids**1.5))
    key = sum_by(terms.row, hashes * np.fmod(terms.coef, 1021), len(whole))
    order = np.lexsort((-whole.n.constants(), key, np.abs(key)))
    tightest = order[run_starts(key[order])]
    at = np.flatnonzero(key[tightest[:-1]] == -key[tightest[1:]])
    first, second = np.sort([tightest[at], tightest[at + 1]], axis=0)
    total: Rows = (whole.n.take(first) + whole.n.take(second)).merged()
    room = -total.constants()
    found = np.flatnonzero(~any_by(total.row[~total.is_constant], total.count) & (room >= 0))
    found = found[np.argsort(first[found])]
    return whole.take(first[found]), whole.take(second[found]), room[found]
