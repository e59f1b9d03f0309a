"""A copy of a user's callable with its own copy of the data that it reads."""

from __future__ import annotations

import copy
from contextlib import suppress
from types import CellType, CodeType, FunctionType
from typing import Any


def snapshot(item: Any, memo: dict[int, Any]) -> Any:
    """As ``copy.deepcopy``, which would share a function. What cannot be copied is kept."""
    if isinstance(item, FunctionType):
        return memo[id(item)] if id(item) in memo else _function(item, memo)
    try:
        return item if type(item) is object else copy.deepcopy(item, memo)  # a sentinel is its identity
    except Exception:
        return item


def _function(original: FunctionType, memo: dict[int, Any]) -> FunctionType:
    scope, cells = dict(original.__globals__), original.__closure__ or ()
    closure = tuple(CellType() for _ in cells)
    new = memo[id(original)] = FunctionType(original.__code__, scope, original.__name__, closure=closure)
    new.__defaults__ = tuple(snapshot(each, memo) for each in original.__defaults__ or ())
    new.__kwdefaults__ = {
        name: snapshot(each, memo) for name, each in (original.__kwdefaults__ or {}).items()
    }
    new.__dict__ = {name: snapshot(each, memo) for name, each in vars(original).items()}
    for mine, theirs in zip(closure, cells, strict=True):
        with suppress(ValueError):  # the name has no value yet
            mine.cell_contents = snapshot(theirs.cell_contents, memo)
    for name in _names(original.__code__) & scope.keys():
        is_imported = isinstance(scope[name], FunctionType) and scope[name].__module__ != original.__module__
        scope[name] = scope[name] if is_imported else snapshot(scope[name], memo)
    return new


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
