"""Saving a model as it was lowered, so that any later release decodes the very bits that were exported."""

from __future__ import annotations

import os
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from qdsl.errors import QdslError, SizeError
from qdsl.formats import archive, records
from qdsl.formats.atomic import PathLike, replacing
from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Table
from qdsl.results.result import Result
from qdsl.targets.qubo.compiled import Compiled

FORMAT, VERSION = "qdsl model", 2
MAX_BYTES = 2**34


class _Refusal(QdslError):
    """A file that is sound, but not for this reader."""


def save(compiled: Compiled, path: PathLike) -> None:
    writer = records.Writer()
    roots = {"model": writer.value(compiled), "weights": writer.value(compiled.weights.value)}
    header = {"format": FORMAT, "version": VERSION, **roots, "records": writer.records}
    with replacing(path) as stream:
        archive.write(stream, header, writer.arrays)


def load(path: PathLike, max_bytes: int) -> Compiled:
    name = os.fspath(path)
    with open(path, "rb") as stream:
        try:
            source = archive.Archive(stream)
            if source.size <= max_bytes:
                return _read(source)
        except _Refusal as error:
            raise QdslError(f"{name} {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have several of their own
            raise QdslError(f"{name} is damaged, or was not written by Model.save: {error!s:.200}") from error
    raise SizeError(f"{name} unpacks to {source.size:,} bytes: pass a larger max_bytes to load()")


def _read(source: archive.Archive) -> Compiled:
    header = source.header()
    if header["format"] != FORMAT or type(header["version"]) is not int or header["version"] < 1:
        raise ValueError("its header names another format")
    if header["version"] > VERSION:
        raise _Refusal(
            f"has format version {header['version']}, and this qdsl reads up to {VERSION}: upgrade it"
        )
    reader = records.Reader(source.array, partial(_check, source.size))
    for record in header["records"]:
        reader.add(record)
    compiled = reader.value(header["model"])
    if not isinstance(compiled, Compiled):
        raise ValueError("it holds no model")
    for rows in reader.built:
        if isinstance(rows, Rows) and not _within(rows.ids, len(compiled.program.symbols)):
            raise ValueError("a polynomial mentions a symbol that the model lacks")
    saved = reader.value(header["weights"])
    if saved.shape != compiled.weights.value.shape:
        raise ValueError("it does not have a weight for each slot")
    if len(compiled.problem.unbound):
        return compiled
    # A later release may derive other weights, and the energies must stay those that were exported.
    if (differs := compiled.weights.value != saved).any():
        compiled = compiled.pinned(differs, saved)
    # Parts that do not fit each other fail here, and not at some later call.
    if np.isnan(Result(compiled, np.zeros((1, compiled.layout.size), dtype=np.int8))[0].energy):
        raise ValueError("a coefficient is NaN")
    return compiled


def _within(index: Array, count: int) -> bool:
    return index.dtype.kind in "iu" and (not index.size or bool(index.min() >= 0 and index.max() < count))


def _check(size: int, item: Any) -> None:
    """Refuse counts that the arrays do not bear out, before anything is allocated for them."""
    if isinstance(item, Rows):
        shapes = {item.row.shape, item.ids.shape[1:], item.coef.shape}
        if len(shapes) > 1 or item.count > size or not _within(item.row, item.count):
            raise ValueError("a polynomial's arrays do not fit each other")
    elif isinstance(item, Table):
        columns = (getattr(item, field.name) for field in fields(item))
        sizes = (
            each.count if isinstance(each, Rows) else len(each)
            for each in columns
            if not isinstance(each, str | dict)
        )
        if any(size != len(item) for size in sizes):
            raise ValueError("a table's columns differ in length")
    elif isinstance(item, Problem) and item.catalog.starts[-1] > len(item.symbols):
        raise ValueError("it declares more variables than it has symbols")
