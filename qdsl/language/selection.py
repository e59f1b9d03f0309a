"""Picking and moving elements, by position or by label, which expressions and conditions share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from qdsl.errors import QdslAttributeError, QdslError, QdslIndexError, QdslKeyError
from qdsl.ir.arrays import Array, Shape, positions
from qdsl.ir.axes import (
    PLAIN,
    LabelledShape,
    Unlabelled,
    has_labels,
    is_declared,
    labelled,
    labels_in,
    listed,
    quoted,
    rearranged,
)
from qdsl.language import text, tracing
from qdsl.language.alignment import fitted, squared_up
from qdsl.language.data import shape_error
from qdsl.language.frames import is_from_data, is_pandas

if TYPE_CHECKING:
    from pandas import Index

_Kind = TypeVar("_Kind")


class Selection(Generic[_Kind]):
    __slots__ = ()

    shape: Shape

    def _moved(self, move: Callable[[Any], Any], written: str, shape: Shape | None = None) -> _Kind:
        """The elements that ``move`` picks from an array of their positions, with ``shape``'s labels."""
        raise NotImplementedError

    def _rearranged(
        self, move: Callable[[Any], Any], written: str, trace: tracing.Trace = tracing.followed
    ) -> _Kind:
        """The same, with the labels that ``trace`` finds."""
        if type(self.shape) is tuple:
            return self._moved(move, written)
        try:
            places = np.asarray(move(positions(self.shape)))
        except (IndexError, ValueError) as error:
            raise shape_error(self, error) from None
        return self._moved(move, written, trace(self.shape, places) if places.ndim else None)

    def _moved_by(self, function: Any, args: Sequence[Any], options: dict[str, Any], written: str) -> _Kind:
        """One of NumPy's functions that only move or pick."""
        options = options | ({"axis": axis_number(self, options["axis"])} if "axis" in options else {})

        def move(positions: Array) -> Any:
            return function(positions, *args, **options)

        source = self
        if function is np.diagonal and is_declared(self.shape):
            given = dict(zip(("offset", "axis1", "axis2"), args, strict=False)) | options
            source = squared_up(self, given.get("axis1", 0), given.get("axis2", 1))
        return source._rearranged(move, written, tracing.rule_for(function, move))

    def _fitted(self, places: Array, shape: Shape, written: str = "{}") -> _Kind:
        """The elements at some flat positions."""
        return self._moved(lambda at: at.flat[places], written, shape)

    def _relabelled(self, shape: Shape) -> _Kind:
        """The same elements under other labels."""
        return self if shape is self.shape or not shape else self._moved(np.asarray, "{}", shape)  # type: ignore[return-value]

    def _indexed(self, key: Any) -> _Kind:
        written = f"{{}}[{text.key(key)}]"
        if type(self.shape) is tuple:
            return self._moved(lambda positions: positions[key], written)
        parts = self._with_masks_met(key if isinstance(key, tuple) else (key,))
        if is_declared(self.shape):
            written = f"{{}}[{text.key(parts)}]"
        return self._rearranged(lambda positions: positions[parts], written, tracing.indexed(parts))

    def _with_masks_met(self, parts: Sequence[Any]) -> tuple[Any, ...]:
        if not any(map(is_pandas, parts)) or sum(
            map(len, taken := tracing.axes_taken(len(self.shape), parts))
        ) > len(self.shape):
            return tuple(parts)
        return tuple(
            fitted(part, rearranged(self.shape, axes), "the mask", lambda mask, _: np.asarray(mask))
            if is_pandas(part) and np.asarray(part).dtype == np.bool_
            else part
            for part, axes in zip(parts, taken, strict=True)
        )

    @property
    def T(self) -> _Kind:
        """With the axes reversed.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).T[2, 0]
        q[0][2]
        """
        return self._rearranged(np.transpose, "{}.T", tracing.permuted(np.transpose))

    # Labels

    def _labels(self, axis: int, name: str) -> Index:
        axes = labels_in(self.shape)[axis : axis + 1]
        if not (is_declared(self.shape) and axes and has_labels(axes[0])):
            raise QdslAttributeError(f"{self} has no {name}: labels come from a variable's {name}=")
        return axes[0].copy()

    @property
    def index(self) -> Index:
        """The labels of the first axis.

        >>> from qdsl import Binary
        >>> (2 * Binary("x", index=["a", "b"])).index.tolist()
        ['a', 'b']
        """
        return self._labels(0, "index")

    @property
    def columns(self) -> Index:
        """The labels of the second axis.

        >>> from qdsl import Binary
        >>> Binary("x", index=["a", "b"], columns=[7, 9]).columns.tolist()
        [7, 9]
        """
        return self._labels(1, "columns")

    @property
    def loc(self) -> Locator[_Kind]:
        """Selects by label, as in pandas.

        >>> from qdsl import Binary
        >>> Binary("works", index=["north", "south"], columns=["day", "night"]).loc["north", "night"]
        works[north][night]
        """
        return Locator(self, "loc")

    @property
    def iloc(self) -> Locator[_Kind]:
        """Selects by position, as in pandas, where two lists pick a block. ``[...]`` follows NumPy.

        >>> from qdsl import Binary
        >>> Binary("x", index=["a", "b", "c"]).iloc[1:].index.tolist()
        ['b', 'c']
        """
        return Locator(self, "iloc")

    at, iat = loc, iloc

    def xs(self, key: Hashable, axis: int | str = 0, level: Hashable = None) -> _Kind:
        """The elements with this label in one level of a MultiIndex, as in pandas.

        >>> from qdsl import Binary
        >>> Binary("flow", index=[("a", "b"), ("a", "c"), ("b", "c")]).xs("c", level=1).sum()
        flow[a][c] + flow[b][c]
        """
        along = axis_number(self, axis)
        shown = (
            f"xs({quoted(key)}{f', axis={axis!r}' * bool(along)}{f', level={level!r}' * (level is not None)})"
        )
        return self._by_pandas(lambda places: places.xs(key, along, level), shown)

    def to_numpy(self) -> _Kind:
        """The same elements without labels, so that they meet others by position. Also ``.values``.

        >>> from qdsl import Binary
        >>> x = Binary("x", index=["mon", "tue", "wed"])
        >>> (x[1:] + x[:-1].values).index.tolist()
        ['tue', 'wed']
        """
        return self if type(self.shape) is tuple else self._moved(np.asarray, "{}.values")  # type: ignore[return-value]

    @property
    def values(self) -> _Kind:
        """``to_numpy()``."""
        return self.to_numpy()

    def _at_labels(self, key: Any) -> _Kind | None:
        """A quick way to one element, where there is one."""
        return None

    def _by_pandas(self, pick: Callable[[Any], Any], shown: str) -> _Kind:
        return self._fitted(*places_by(self, pick, shown), "{}." + shown.replace("{}", "{ }"))


class Locator(Generic[_Kind]):
    """What ``.loc`` and ``.iloc`` give."""

    def __init__(self, owner: Selection[_Kind], name: str) -> None:
        self._owner, self._name = owner, name

    def __getitem__(self, key: object) -> _Kind:
        owner, parts = self._owner, key if isinstance(key, tuple) else (key,)
        if self._name == "loc" and (element := owner._at_labels(key)) is not None:
            return element
        if any(is_pandas(part) and part.ndim == 2 for part in parts):
            raise QdslError(
                f".{self._name} takes a key for each axis: for a mask over a table, write x[mask]"
            )
        if any(isinstance(part, Selection) for part in parts):
            raise QdslError(
                f".{self._name} takes known keys: to pick by a variable, write Lookup({owner}, index)"
            )
        shown = f"{self._name}[{', '.join(map(_key_text, parts))}]"
        if any(map(is_pandas, parts)):  # pandas would pass over a mask's extra labels
            parts = owner._with_masks_met(parts) if len(parts) <= len(owner.shape) else parts
            key = parts if isinstance(key, tuple) else parts[0]
        return owner._by_pandas(lambda places: getattr(places, self._name)[key], shown)

    def __setitem__(self, key: object, value: object) -> None:
        raise QdslError(
            f"{self._owner} cannot be changed: add Const(x.loc[key] == value) to H, or use model.fix"
        )


def places_by(owner: Selection[Any], pick: Callable[[Any], Any], shown: str) -> tuple[Array, Shape]:
    """What pandas makes of a table of the flat positions, and the shape of that."""
    shape = owner.shape
    if not isinstance(shape, LabelledShape) or not shape.declared or len(shape) > 2:
        fault = "more than two axes" if is_declared(shape) else "no labels: declare its variables with index="
        raise QdslAttributeError(f"{owner}.{shown} is not defined, as it has {fault}, or index it with [...]")
    try:
        found = pick(shape.places)
    except KeyError as error:
        known = " and ".join(listed(axis[:7].tolist()) for axis in shape.axes if has_labels(axis))
        raise QdslKeyError(f"{owner}.{shown} finds no label {error!s:.200}: it has {known}") from None
    except QdslError:
        raise
    except Exception as error:  # pandas has several of its own
        kind = QdslIndexError if isinstance(error, IndexError) else QdslError
        raise kind(f"{owner}.{shown} fails on the shape {shape}: {error}") from None
    if not is_pandas(found):
        return np.asarray(found), ()
    axes = [axis.name if isinstance(axis.name, Unlabelled) else axis for axis in found.axes]
    kept = [own for own in shape.axes if is_from_data(own)]  # pandas gave copies, which would not say so
    axes = [next((own for own in kept if has_labels(axis) and own.identical(axis)), axis) for axis in axes]
    return found.to_numpy(), labelled(found.shape, axes, True)


def axis_number(owner: Selection[Any], axis: Any) -> Any:
    """The number of an axis that is given as in pandas, or by its own name. Anything else stays."""
    if isinstance(axis, tuple | list):
        return tuple(axis_number(owner, each) for each in axis)
    if not isinstance(axis, str):
        return axis
    names = [[] if each is PLAIN else list(getattr(each, "names", [])) for each in labels_in(owner.shape)]
    if len(found := [at for at, each in enumerate(names) if each == [axis]]) == 1:
        return found[0]
    if not found and (number := {"index": 0, "rows": 0, "columns": 1}.get(axis, len(names))) < len(names):
        return number
    if found:
        raise QdslError(f"two axes of {owner} are named {axis!r}: give the number of one")
    for levels in names:
        if axis in levels:
            others = [name for name in levels if name != axis]
            raise QdslError(
                f"{axis!r} is one level of an axis of {owner}: write .groupby(level={others}).sum()"
            )
    known = [name for each in names for name in each if name is not None] + ["index", "columns"][: len(names)]
    raise QdslError(f"{owner} has no axis {axis!r}: it has {known}")


def _key_text(key: Any) -> str:
    if isinstance(key, slice):
        ends = ":".join("" if end is None else quoted(end) for end in (key.start, key.stop))
        return ends if key.step is None else f"{ends}:{key.step}"
    if callable(key) or getattr(key, "ndim", 0) > 0:
        return text.CUT
    return listed(key) if isinstance(key, list) else quoted(key)
