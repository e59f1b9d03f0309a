"""qbsolv's text format, with the labels and the offset in comments."""

from __future__ import annotations

import json
import math
import os
import re
from array import array
from collections.abc import Hashable

import numpy as np

from qdsl.errors import QdslError
from qdsl.formats import labels
from qdsl.formats.atomic import PathLike, replacing
from qdsl.ir.arrays import Array, first_true
from qdsl.language.coefficients import qubo_form, vector
from qdsl.language.expression import Expr
from qdsl.language.variables import Binary
from qdsl.targets.qubo.compiled import Compiled

_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_COUNT = r"([0-9]{1,18})"
_ENTRY = re.compile(rf"{_COUNT}\s+{_COUNT}\s+({_NUMBER})")
_HEADER = re.compile(rf"p\s+qubo\s+\S+\s+{_COUNT}\s+{_COUNT}\s+{_COUNT}", re.IGNORECASE)
_OURS = re.compile(r"c\s+qdsl:\s*(.*)")
_OFFSET = re.compile(rf"offset\s+({_NUMBER})")
_LABEL = re.compile(rf"label\s+{_COUNT}\s+(.*)")

_MAX_UNUSED_NODES = 10_000_000
_CHUNK = 100_000


def write_qubo(compiled: Compiled, path: PathLike) -> None:
    linear, upper, offset = compiled.coefficients(spin=False)
    head = [f"c qdsl: offset {float(offset)!r}\n"]
    head += [
        f"c qdsl: label {node} {json.dumps(labels.to_json(label))}\n"
        for node, label in enumerate(compiled.layout.labels)
    ]
    head.append(f"p qubo 0 {len(linear)} {len(linear)} {upper.nnz}\n")
    head += [f"{node} {node} {bias!r}\n" for node, bias in enumerate(linear.tolist())]
    columns = (*upper.tocoo(copy=False).coords, upper.data)
    with replacing(path) as stream:
        stream.write("".join(head).encode())
        for start in range(0, upper.nnz, _CHUNK):
            entries = zip(*(column[start : start + _CHUNK].tolist() for column in columns), strict=True)
            stream.write("".join([f"{i} {j} {bias!r}\n" for i, j, bias in entries]).encode())
        stream.write(b"c qdsl: end\n")


def read_qubo(path: PathLike, name: str | None = None) -> Expr:
    """The QUBO in a file of qbsolv's format, as an expression in ``x[0]``, ``x[1]``, ….

    A file from ``Model.write_qubo`` gives its own labels and offset back. With ``name``, the variables are
    ``name[0]``, ``name[1]``, … for any file. The format holds no sense: to maximise, negate the expression.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pair.qubo")
    ...     _ = path.write_text("p qubo 0 2 1 1\\n0 0 -1\\n0 1 2.5\\n")
    ...     read_qubo(path).compile().to_qubo()
    ({('x[0]', 'x[0]'): -1.0, ('x[1]', 'x[1]'): 0.0, ('x[0]', 'x[1]'): 2.5}, 0.0)
    """
    reader = _Reader(os.fspath(path))
    with open(path, encoding="utf-8-sig", errors="replace") as stream:
        for line in stream:
            reader.read(line.strip())
    return reader.expression(name)


class _Reader:
    def __init__(self, path: str) -> None:
        self.path, self.line = path, 0
        self.header_line = self.nodes = self.diagonals = self.couplers = 0
        self.lines, self.rows, self.columns, self.biases = array("q"), array("q"), array("q"), array("d")
        self.offset: float | None = None
        self.labels: dict[int, tuple[Hashable, int]] = {}
        self.ended = False

    def fault(self, message: str, line: int | None = None) -> QdslError:
        return QdslError(f"{self.path}, line {line or self.line or 1}: {message}")

    def read(self, text: str) -> None:
        self.line += 1
        if entry := _ENTRY.fullmatch(text):
            self._entry(int(entry[1]), int(entry[2]), entry[3])
        elif ours := _OURS.fullmatch(text):
            self._note(ours[1])
        elif header := _HEADER.fullmatch(text):
            if self.header_line:
                raise self.fault(f"a second header; the first is on line {self.header_line}")
            self.header_line = self.line
            self.nodes, self.diagonals, self.couplers = map(int, header.groups())
        elif text and text[0] not in "cC#":
            form = "i j value" if self.header_line else "p qubo 0 nodes diagonals couplers"
            raise self.fault(f"expected '{form}' or a comment that starts with c, not {text[:60]!r}")

    def _finite(self, number: str) -> float:
        if not math.isfinite(value := float(number)):
            raise self.fault(f"{number:.60} overflows float64")
        return value

    def _entry(self, i: int, j: int, number: str) -> None:
        if not self.header_line:
            raise self.fault("an entry comes before the header 'p qubo 0 nodes diagonals couplers'")
        if i > j:
            i, j = j, i
        if j >= self.nodes:
            raise self.fault(f"there is no node {j}: the header declares {self.nodes}, numbered from 0")
        self.lines.append(self.line)
        self.rows.append(i)
        self.columns.append(j)
        self.biases.append(self._finite(number))

    def _note(self, text: str) -> None:
        if text == "end":
            self.ended = True
        elif offset := _OFFSET.fullmatch(text):
            if self.offset is not None:
                raise self.fault("a second offset")
            self.offset = self._finite(offset[1])
        elif label := _LABEL.fullmatch(text):
            if int(label[1]) in self.labels:
                raise self.fault(f"a second label for node {label[1]}")
            try:
                self.labels[int(label[1])] = labels.from_json(json.loads(label[2])), self.line
            except (ValueError, RecursionError):
                raise self.fault(f"{label[2][:60]!r} is not a label in JSON") from None
            except ImportError as error:
                raise self.fault(f"it {error}") from None
        else:
            raise self.fault(f"expected an offset, a label or 'end' after 'c qdsl:', not {text[:60]!r}")

    def expression(self, name: str | None) -> Expr:
        if not self.header_line:
            raise self.fault("the file ends without the header 'p qubo 0 nodes diagonals couplers'")
        rows, columns = np.asarray(self.rows), np.asarray(self.columns)
        self._check_entries(rows, columns, np.asarray(self.lines))
        x = self._labelled() if self.labels and name is None else Binary(name or "x", self.nodes)
        return qubo_form(x, rows, columns, np.asarray(self.biases), self.offset or 0.0)

    def _check_entries(self, rows: Array, columns: Array, lines: Array) -> None:
        order = np.lexsort((columns, rows))
        if (at := first_true((np.diff(rows[order]) == 0) & (np.diff(columns[order]) == 0))) is not None:
            first, second = order[at : at + 2]
            pair = f"{rows[first]} {columns[first]}"
            raise self.fault(f"the pair {pair} is already on line {lines[first]}", lines[second])
        self._check_count("diagonal entries", self.diagonals, lines[rows == columns])
        self._check_count("couplers", self.couplers, lines[rows != columns])
        # A cut inside the last number leaves the counts right.
        if self.offset is not None and not self.ended:
            raise self.fault("the file ends without its closing line 'c qdsl: end'")
        if self.nodes > 2 * len(lines) + _MAX_UNUSED_NODES:
            raise self.fault(
                f"{self.nodes:,} nodes are declared for {len(lines):,} entries", self.header_line
            )

    def _check_count(self, kind: str, declared: int, lines: Array) -> None:
        promise = f"the header on line {self.header_line} declares {declared:,}"
        if len(lines) > declared:
            raise self.fault(f"too many {kind}: {promise}", lines[declared])
        if len(lines) < declared:
            raise self.fault(f"the file ends after {len(lines):,} {kind}, and {promise}")

    def _labelled(self) -> Expr:
        seen: dict[Hashable, int] = {}
        for node, (label, line) in self.labels.items():
            if node >= self.nodes:
                raise self.fault(f"there is no node {node} to label: the header declares {self.nodes}", line)
            if label is None or (isinstance(label, str) and not label):
                raise self.fault(f"{label!r} cannot be a label", line)
            if seen.setdefault(label, line) != line:
                raise self.fault(f"the label {label!r:.60} is already on line {seen[label]}", line)
        if len(seen) < self.nodes:
            missing = next(node for node in range(self.nodes) if node not in self.labels)
            raise self.fault(f"node {missing} has no label, though others do", self.header_line)
        return vector([Binary(self.labels[node][0]) for node in range(self.nodes)])
