"""The types that a saved model's schema is written in. Each turns a value into JSON, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError
from qdsl.formats import labels
from qdsl.formats.archive import Reader, Writer
from qdsl.ir.arrays import Array

_INLINE = 64  # a longer array is quicker to read as a member of the zip


class TooNew(QdslError):
    """A file that is sound, but has something that only a later release knows."""


class Type(NamedTuple):
    """``name`` is the one in docs/format.md. ``parts`` are the types, or the names, that it is made of."""

    name: str
    write: Callable[[Any, Writer], Any]
    read: Callable[[Any, Reader], Any]
    parts: Mapping[str, Any] = {}


def expect(stored: Any, *kinds: type) -> Any:
    if type(stored) not in kinds:
        raise ValueError(f"{stored!r:.60} is no {kinds[0].__name__}")
    return stored


def known(name: Any, names: Any, what: str) -> Any:
    if expect(name, str) not in names:
        raise TooNew(f"uses the {what} {name!r:.60}, which this qdsl lacks: upgrade it")
    return name


def within(index: Array, count: int) -> bool:
    return not index.size or bool(index.min() >= 0 and index.max() < count)


def _scalar(name: str, kind: type) -> Type:
    return Type(name, lambda item, _: kind(item), lambda stored, _: expect(stored, kind))


def _array(name: str, dtype: type, kinds: str) -> Type:
    def write(array: Array, archive: Writer) -> Any:
        array = array.astype(dtype, copy=False)
        listed = array.size <= _INLINE and 0 not in array.shape[:-1]
        if listed and (dtype is not float or np.isfinite(array).all()):
            return array.tolist()
        return {"member": archive.add(array)}

    def read(stored: Any, archive: Reader) -> Array:
        array = archive.array(stored["member"]) if type(stored) is dict else np.asarray(stored)
        if not array.ndim or (array.size and array.dtype.kind not in kinds):
            raise ValueError(f"{stored!r:.60} is no array of {name}")
        return array.astype(dtype, copy=False)

    return Type(name, write, read)


INTEGER, BOOLEAN, TEXT = _scalar("integer", int), _scalar("boolean", bool), _scalar("text", str)
NUMBER = Type(
    "number",
    lambda item, _: float(item) if math.isfinite(item) else str(float(item)),
    lambda stored, _: float(stored if stored in ("inf", "-inf") else expect(stored, float, int)),
)
LABEL = Type("label", lambda item, _: labels.to_json(item), lambda stored, _: labels.from_json(stored))
INTEGERS, NUMBERS = _array("integers", np.int64, "i"), _array("numbers", float, "if")
BOOLEANS, TEXTS = _array("booleans", bool, "b"), _array("texts", str, "U")


def list_of(each: Type) -> Type:
    return Type(
        f"list of {each.name}",
        lambda items, archive: [each.write(item, archive) for item in items],
        lambda stored, archive: tuple([each.read(item, archive) for item in expect(stored, list)]),
        {"": each},
    )


def map_of(each: Type) -> Type:
    return Type(
        f"map of {each.name}",
        lambda items, archive: {key: each.write(item, archive) for key, item in items.items()},
        lambda stored, archive: {key: each.read(item, archive) for key, item in stored.items()},
    )


def some_of(name: str, **fields: Type) -> Type:
    """A dictionary with any of these keys."""
    return Type(
        name,
        lambda items, archive: {key: fields[key].write(item, archive) for key, item in items.items()},
        lambda stored, archive: {key: fields[key].read(item, archive) for key, item in stored.items()},
        {key: (key, each) for key, each in fields.items()},
    )


def optional(each: Type) -> Type:
    return Type(
        f"{each.name} or null",
        lambda item, archive: None if item is None else each.write(item, archive),
        lambda stored, archive: None if stored is None else each.read(stored, archive),
        {"": each},
    )


def one_or_each(one: Type, each: Type) -> Type:
    """A scalar that stands for every element, or an array."""
    return Type(
        f"{one.name} or {each.name}",
        lambda item, archive: (each if getattr(item, "ndim", 0) else one).write(item, archive),
        lambda stored, archive: (one if type(stored) in (float, int, str) else each).read(stored, archive),
    )


def integer_or(each: Type) -> Type:
    return Type(
        f"integer or {each.name}",
        lambda item, archive: (each if isinstance(item, tuple) else INTEGER).write(item, archive),
        lambda stored, archive: (each if type(stored) is dict else INTEGER).read(stored, archive),
        {"": each},
    )


def converted(each: Type, write: Callable[[Any], Any], read: Callable[[Any], Any]) -> Type:
    """Stored as ``each`` is, for a value that has another form in memory."""
    return each._replace(
        write=lambda item, archive: each.write(write(item), archive),
        read=lambda stored, archive: read(each.read(stored, archive)),
    )


def choice(name: str, **members: Any) -> Type:
    names = {member: key for key, member in members.items()}
    return Type(name, lambda item, _: names[item], lambda it, _: members[known(it, members, name)], members)


def column_of(each: Type) -> Type:
    """An array of an enumeration, as positions in a list of names that the file holds."""
    names = sorted(each.parts, key=each.parts.__getitem__)

    def write(array: Array, archive: Writer) -> Any:
        return {"names": names[: array.max(initial=-1) + 1], "index": INTEGERS.write(array, archive)}

    def read(stored: Any, archive: Reader) -> Array:
        index, listed = INTEGERS.read(stored["index"], archive), stored["names"]
        if not within(index, len(listed)):
            raise ValueError(f"a column of {each.name} points past its names")
        return np.asarray(np.array([each.read(name, archive) for name in listed], dtype=np.int8)[index])

    return Type(f"column of {each.name}", write, read, {"": each})


def record(name: str, build: Callable[..., Any], /, **fields: Type | tuple[str, Type]) -> Type:
    """A JSON object. A field that the class calls something else is given as ``(attribute, type)``."""
    parts = {key: (key, each) if isinstance(each, Type) else each for key, each in fields.items()}
    writers = [(key, attrgetter(attribute), each.write) for key, (attribute, each) in parts.items()]
    readers = [(key, attribute, each.read) for key, (attribute, each) in parts.items()]

    def read(stored: Any, archive: Reader) -> Any:
        if expect(stored, dict).keys() != parts.keys():
            raise ValueError(f"its {name} lacks or has too many of {sorted(stored.keys() ^ parts.keys())}")
        item = build(**{attribute: read(stored[key], archive) for key, attribute, read in readers})
        archive.built.append(item)
        return item

    return Type(name, lambda it, to: {key: write(get(it), to) for key, get, write in writers}, read, parts)


def one_of(name: str, records: Mapping[type, Type]) -> Type:
    """An object whose one key is the name of the record that it holds."""
    by_name = {each.name: each for each in records.values()}

    def write(item: Any, archive: Writer) -> Any:
        if type(item) not in records:
            raise QdslError(f"the model holds a {type(item).__name__}, which a file cannot store: pickle it")
        return {records[type(item)].name: records[type(item)].write(item, archive)}

    def read(stored: Any, archive: Reader) -> Any:
        ((key, fields),) = stored.items()
        return by_name[known(key, by_name, name)].read(fields, archive)

    return Type(name, write, read, by_name)
