"""Walking expression graphs without recursion, which a long loop would overflow."""

from __future__ import annotations

import gc
import hashlib
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qdsl.ir.symbols import Code
from qdsl.language import monomials

if TYPE_CHECKING:
    from qdsl.language.expression import Expr


@contextmanager
def collection_paused() -> Iterator[None]:
    """For work that makes many small objects and no garbage: each collection would rescan the whole graph."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def postorder(
    root: Expr, operands: Callable[[Expr], Iterable[Expr]] | None = None, skip: Container[Expr] = ()
) -> list[Expr]:
    """Every node once, after its operands."""
    operands = operands or (lambda node: node._operands())
    order: list[Expr] = []
    seen = {root}
    stack = [(root, iter(operands(root)))]
    while stack:
        for operand in stack[-1][1]:
            if operand not in seen and operand not in skip:
                seen.add(operand)
                if not operand._is_leaf and (beneath := operands(operand)):
                    stack.append((operand, iter(beneath)))
                    break
                order.append(operand)
        else:
            order.append(stack.pop()[0])
    return order


def _as_shown(node: Expr) -> Iterable[Expr]:
    return (node.shown,) if hasattr(node, "shown") else node._operands()


def digest(root: Expr, known: dict[Expr, bytes], salt: int = 0) -> str:
    """A short hash of what an expression says, the same on every run."""
    for node in postorder(root, _as_shown, skip=known):
        if hasattr(node, "shown"):
            known[node] = known[node.shown]
            continue
        state = hashlib.blake2b(repr(node.shape).encode(), digest_size=16)
        for item in node._content():
            is_array = isinstance(item, np.ndarray)
            state.update(np.ascontiguousarray(item, dtype="<f8").data if is_array else ascii(item).encode())
        state.update(b"".join([known[operand] for operand in node._operands()]))
        known[node] = state.digest()
    return hashlib.blake2b(known[root] + bytes([salt]), digest_size=5).hexdigest()


class _Reference(NamedTuple):
    position: int


Record = tuple[type, dict[str, Any]]

# Slots, since 0.1.0 pickled them.
_RENAMED = {"index": "places", "values": "numbers", "distances": "_distances"}
_ADDED = {"code": Code.AUTO, "bits": 0, "t_bits": 0, "z_max": 0.0, "_pending": ()}


@cache
def _slots(kind: type) -> list[str]:
    names = [name for base in kind.__mro__ for name in getattr(base, "__slots__", ())]
    return [name for name in names if name not in ("__weakref__", "_cache")]


def copied(node: Expr) -> Any:
    """One node again, on the same operands."""
    kind: Any = type(node)
    copy = object.__new__(kind)
    for name in _slots(kind):
        setattr(copy, name, getattr(node, name))
    return copy


def records(root: Any) -> list[Record]:
    """The expressions and conditions of a graph as a flat list, for pickle. The root is last."""
    nodes, position = [root], {id(root): _Reference(-1)}

    def flat(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(flat, value))
        if id(value) not in position and hasattr(type(value), "_text"):
            nodes.append(value)
            position[id(value)] = _Reference(-len(nodes))
        return position.get(id(value), value)

    listed = []
    for node in nodes:  # which grows
        kind: Any = type(node)
        state = {name: getattr(node, name) for name in _slots(kind) if hasattr(node, name)}
        state |= getattr(node, "__dict__", {})
        if "_shared" in state:  # a sum owns only the start of its list
            state["_shared"] = state["_shared"][: state["_end"]]
        listed.append((kind, {name: flat(value) for name, value in state.items()}))
    return listed[::-1]


def _upgraded(kind: type, state: dict[str, Any]) -> dict[str, Any]:
    """A node's slots as they are today, from those that any release pickled."""
    slots = _slots(kind)
    state = {_RENAMED[name] if _RENAMED.get(name) in slots else name: value for name, value in state.items()}
    if "_shared" in slots and "_terms" in state:  # a sum with a tuple of factors for each term
        state["_shared"] = monomials.packed(state.pop("_coefs"), state.pop("_terms"))
        state["_end"] = 3 * state.pop("length")
    if "_first" in slots and "factors" in state:
        state["_first"], state["_rest"] = monomials.split(state.pop("factors"))
    if "_cast" in slots:
        state.setdefault("_cast", state["parameters"])
    return {name: value for name, value in _ADDED.items() if name in slots} | state


def rebuild(listed: list[Record]) -> Any:
    nodes: list[Any] = [object.__new__(kind) for kind, _ in listed]

    def linked(value: Any) -> Any:
        if isinstance(value, _Reference):
            return nodes[value.position]
        return type(value)(map(linked, value)) if type(value) in (list, tuple) else value

    for node, (kind, state) in zip(nodes, listed, strict=True):
        for name, value in _upgraded(kind, {name: linked(value) for name, value in state.items()}).items():
            setattr(node, name, value)
        if hasattr(kind, "_cache"):
            node._cache = None
    return nodes[-1]
