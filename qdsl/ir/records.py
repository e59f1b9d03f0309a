"""Data classes for what is made hundreds of times in compiling even a small model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

_Record = TypeVar("_Record")


@dataclass_transform(eq_default=False, frozen_default=True)
def record(cls: type[_Record]) -> type[_Record]:
    """Frozen for the type checker alone. Freezing at run time would triple the cost of making one."""
    return dataclass(eq=False)(cls)


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As in Python 3.12, with no lock: 3.11's is slow, and all of a class's instances share it."""

        def __init__(self, find: Callable[[Any], Any]) -> None:
            self.find, self.name, self.__doc__ = find, find.__name__, find.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            return self if instance is None else instance.__dict__.setdefault(self.name, self.find(instance))
