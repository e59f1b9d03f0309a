"""Reading a float as the number that it stands for: 0.1 as a tenth, and 0.3333333333 as a third."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

import numpy as np

from qdsl.ir.arrays import Array, any_by, are_whole, is_whole
from qdsl.ir.grids import denominators
from qdsl.ir.rows import ROUNDING, Rows

_MAX_DENOMINATOR = 1000
_MAX_DIGITS = 15  # float64 keeps so many, and spreadsheets print them
_SURE_DIGITS = 12  # one float in a thousand has so few by chance
_CUT_AFTER = 9  # places, or more
_CANCELLING = 4  # a sum this many times smaller than its terms has lost digits
_EPSILON = 2.0**-52


@lru_cache(maxsize=4096)
def decimal(value: float) -> tuple[Fraction, float]:
    """The decimal that a float stands for; and how far off that may be, unless it is too short for chance."""
    if value.is_integer() and abs(value) < 2.0**44:
        return Fraction(value), 0.0
    short, ulps = f"{value:.{_SURE_DIGITS - 1}e}", 2 * _EPSILON * abs(value)
    if abs(float(short) - value) <= ulps:
        return Fraction(short), 0.0
    full = f"{value:.{_MAX_DIGITS - 1}e}"
    if float(full) != value:
        return Fraction(value), ROUNDING * abs(value)
    # With no rounding to forgive, one digit to spare is enough, and halves and quarters need none.
    spare = float(f"{value:.{_MAX_DIGITS - 2}e}") == value
    sure = spare or (Fraction(full) == value and abs(value) < 2.0**44)
    return Fraction(full), 0.0 if sure else ulps


def summed_exactly(rows: Rows) -> tuple[Rows, Rows]:
    """Like monomials added as the decimals that they stand for; and how far each sum may be off."""
    terms, starts = rows.grouped()
    if not len(starts):
        return terms, terms
    stops = np.append(starts[1:], len(terms.coef))
    sums, size = np.add.reduceat(terms.coef, starts), np.add.reduceat(np.abs(terms.coef), starts)
    exact = (size < 2.0**53) & np.logical_and.reduceat(is_whole(terms.coef), starts)
    uncertainty = np.zeros(len(starts))
    lossy = (size > _CANCELLING * np.abs(sums)) | (is_whole(sums) & (stops - starts > 1))
    for group in np.flatnonzero(lossy & ~exact & np.isfinite(size)):
        sums[group], uncertainty[group] = _sum(tuple(terms.coef[starts[group] : stops[group]].tolist()))
    merged = Rows(rows.count, terms.row[starts], terms.ids[:, starts], sums)
    return merged.only(sums != 0).packed(), replace(merged, coef=uncertainty).only(uncertainty > 0)


@lru_cache(maxsize=4096)
def _sum(values: tuple[float, ...]) -> tuple[float, float]:
    # Equal floats stand for one number, so they cancel whatever it is.
    counts = Counter(value for value in values if value > 0)
    counts.subtract(-value for value in values if value < 0)
    total = sum(count * decimal(value)[0] for value, count in counts.items())
    uncertainty = sum(abs(count) * decimal(value)[1] for value, count in counts.items())
    rounded = float(total)
    # A sum that came out whole will be taken as exact.
    return rounded, uncertainty + (float(abs(total - Fraction(rounded))) if rounded.is_integer() else 0.0)


def last_digits(values: Array) -> Array:
    """The place of each short decimal's last digit, such as 0.01; NaN for other values, and ∞ for 0."""
    size, place = np.abs(values).ravel(), np.full(values.size, np.nan)
    place[is_whole(size) & (size < 2.0**53)] = 1.0
    place[size == 0] = np.inf
    at = np.flatnonzero(size)
    first = np.floor(np.log10(size[at]))
    for digits in range(_SURE_DIGITS, 0, -1):
        ends = _ends_within(size[at], digits - 1 - first)
        at, first = at[ends], first[ends]
        place[at] = np.fmax(place[at], 10.0 ** (first + 1 - digits))
    return place.reshape(values.shape)


def with_fractions_restored(rows: Rows) -> Rows:
    """With each small fraction that was cut off after nine or more places in full again."""
    if are_whole(rows.coef) or not len(at := np.flatnonzero(~_ends_within(rows.coef, _CUT_AFTER - 3))):
        return rows
    size = np.abs(rows.coef[at])
    most = np.minimum(_MAX_DIGITS - np.ceil(np.log10(size)), 20)
    cut = _ends_within(size, most) & (size > 0.5 / _MAX_DENOMINATOR)
    at, size = at[cut], size[cut]
    p, q = _fraction(size, 10.0**-_CUT_AFTER, chance=1e-6)
    endless = (10**9 % np.maximum(q, 1) > 0) & ~_ends_within(size, _CUT_AFTER - 1)
    places = _CUT_AFTER + sum(~_ends_within(size[endless], each) for each in range(_CUT_AFTER, 20))
    # The fraction may have been multiplied by its numerator after it was cut.
    endless[endless] = np.abs(size * q - p)[endless] <= (q * p)[endless] * 10.0**-places
    # Beside one, a multiple that ends, or a fraction whose ninth place is 0, is as much cut off.
    beside = any_by(rows.row[at[endless]], rows.count)[rows.row[at]] & ~endless
    reach = 10.0**-_CUT_AFTER * np.maximum(3 * size[beside], 1)
    p[beside], q[beside] = _fraction(size[beside], reach, chance=1e-3)
    found = endless | (beside & (q > 0))
    coef = rows.coef.copy()
    coef[at[found]] = np.copysign(p[found] / q[found], coef[at[found]])
    return replace(rows, coef=coef)


def _fraction(values: Array, tolerance: Array | float, chance: float) -> tuple[Array, Array]:
    """The small fraction p/q near each value; q is 0 where there is none."""
    q = denominators(values, tolerance, _MAX_DENOMINATOR)
    p = np.rint(values * q)
    # The larger p and q are, the nearer it must be not to be a coincidence.
    return p, np.where((p * q <= 1e5) | (np.abs(values * q - p) * q <= chance), q, 0)


def _ends_within(values: Array, places: Array | int) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = values * 10.0**places
        return np.asarray(~(np.abs(scaled - np.rint(scaled)) > 2 * _EPSILON * np.abs(scaled)))


def widened(values: Array) -> Array:
    """Narrow floats as float64. If they are short decimals or simple fractions, they stay those."""
    flat = values.ravel()
    for part in (flat[:64], flat):  # measured data show themselves at once, and are kept as they are
        read = _short(part)
        if np.isnan(read).mean() > 0.1:
            return values.astype(float)
    return np.where(np.isnan(read), flat, read).reshape(values.shape)


def _short(values: Array) -> Array:
    """NaN where a narrow float is neither a short decimal nor a simple fraction."""
    kind, wide = np.finfo(values.dtype), values.astype(float)
    size, near = np.abs(wide), 2 * float(kind.eps) * np.abs(wide)
    exponent = np.floor(np.log10(np.where(size > 0, size, 1.0)))

    def rounded(digits: int) -> Array:
        places = digits - 1 - exponent
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        return np.asarray(np.rint(wide * up / down) * down / up)

    q = denominators(size, near, int(float(kind.eps) ** -0.25))
    few, fraction = rounded(kind.precision - 2), np.rint(wide * q) / np.maximum(q, 1)
    choices = [(is_whole(wide), wide), (np.abs(few - wide) <= near, few)]
    choices.append(((q > 0) & (size < 100), fraction))
    for digits in range(kind.precision - 1, kind.precision + 2):
        choices.append((rounded(digits).astype(values.dtype) == values, rounded(digits)))
    return np.select([found for found, _ in choices], [value for _, value in choices], np.nan)
