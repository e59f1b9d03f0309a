"""Variables' labels as JSON, so that a file gives back a tuple as a tuple and evaluates nothing."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from qdsl.errors import QdslError


def _moment(label: datetime) -> str:
    zone = getattr(label.tzinfo, "key", None)
    return label.isoformat() + (f"[{zone}]" if zone else "")


def _from_moment(parse: Callable[[str], datetime], text: str) -> datetime:
    stamp, _, zone = text.removesuffix("]").partition("[")
    with suppress(ZoneInfoNotFoundError):  # the offset alone names the same instant
        return parse(stamp).astimezone(ZoneInfo(zone)) if zone else parse(stamp)
    return parse(stamp)


def _ticks(label: Any) -> list[Any]:
    unit, multiple = np.datetime_data(label.dtype)
    return [int(label.astype(np.int64)), unit if multiple == 1 else f"{multiple}{unit}"]


def needed_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError("has a pandas index, time or interval among its labels: install pandas") from None
    return pandas


# By the name of the type, so that pandas is imported only for a label of its own.
_TAGGED: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Hashable]]] = {
    "frozenset": (lambda it: sorted(map(to_json, it), key=json.dumps), lambda it: frozenset(_members(it))),
    "bytes": (bytes.hex, bytes.fromhex),
    "date": (date.isoformat, date.fromisoformat),
    "time": (time.isoformat, time.fromisoformat),
    "datetime": (_moment, lambda it: _from_moment(datetime.fromisoformat, it)),
    "timedelta": (lambda it: [it.days, it.seconds, it.microseconds], lambda it: timedelta(*it)),
    "datetime64": (_ticks, lambda it: np.datetime64(*_members(it))),
    "timedelta64": (_ticks, lambda it: np.timedelta64(*_members(it))),
    "Timestamp": (_moment, lambda it: _from_moment(needed_pandas().Timestamp, it)),
    "Timedelta": (
        lambda it: _ticks(it.asm8),
        lambda it: needed_pandas().Timedelta(np.timedelta64(*_members(it))),
    ),
    "Period": (lambda it: [str(it), it.freqstr], lambda it: needed_pandas().Period(*_members(it))),
    "Interval": (
        lambda it: to_json((it.left, it.right, it.closed)),
        lambda it: needed_pandas().Interval(*_members(it)),
    ),
}


def to_json(label: Hashable) -> Any:
    # Exact types only: a subclass, such as an enum, would come back as something else.
    if label is None or type(label) in (str, int, bool) or (type(label) is float and np.isfinite(label)):
        return label
    if isinstance(label, tuple):  # a named tuple equals the plain one
        return list(map(to_json, label))
    if (tag := type(label).__name__) in _TAGGED:
        with suppress(ValueError, TypeError, AttributeError):
            back = from_json(stored := {tag: _TAGGED[tag][0](label)})
            if back == label and hash(back) == hash(label):
                return stored
    elif isinstance(label, np.generic) and not isinstance(item := label.item(), np.generic):
        return to_json(item)
    raise QdslError(
        f"the label {label!r:.80} cannot be stored in a file so that it comes back equal: use strings, "
        "finite numbers, bytes, dates, times or durations, or tuples or frozensets of them"
    )


def _members(stored: Any) -> tuple[Any, ...]:
    if type(stored) is not list:
        raise TypeError
    return tuple(map(from_json, stored))


def from_json(stored: Any) -> Hashable:
    """Raises ``ValueError`` for what is not a label."""
    if stored is None or type(stored) in (str, int, bool, float):
        return cast(Hashable, stored)
    with suppress(ValueError, TypeError, AttributeError, KeyError, OverflowError, OSError):
        if type(stored) is list:
            return _members(stored)
        ((tag, value),) = stored.items()
        label: Hashable = _TAGGED[tag][1](value)
        hash(label)  # a duration with no unit has none
        if label == label:  # NaT equals nothing
            return label
    raise ValueError(f"{stored!r:.80} is not a label")
