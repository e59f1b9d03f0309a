"""The container of a saved model: a zip of one JSON document and the ``.npy`` arrays that it names."""

from __future__ import annotations

import hashlib
import json
import math
import zipfile
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from qdsl.errors import SizeError
from qdsl.ir.arrays import Array

DOCUMENT = "model.json"

_MAX_INFLATION = 1032  # the most that deflate can achieve


class Writer:
    """Collects arrays. Equal ones are stored once."""

    def __init__(self) -> None:
        self._members: dict[Any, tuple[str, Array]] = {}

    def add(self, array: Array) -> str:
        """The name of its member."""
        if array.dtype.kind == "i" and array.min(initial=0) >= 0:
            array = array.astype(np.min_scalar_type(array.max(initial=0)))
        array = np.ascontiguousarray(array)
        key = array.dtype, array.shape, hashlib.sha256(array.data).digest()
        return self._members.setdefault(key, (f"{len(self._members)}.npy", array))[0]

    def write(self, stream: BinaryIO, document: dict[str, Any]) -> None:
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(DOCUMENT, "w", force_zip64=True) as member:
                member.write(json.dumps(document, allow_nan=False, separators=(",", ":")).encode())
            for name, array in self._members.values():
                with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as member:
                    npy.write_array(member, array, (1, 0), allow_pickle=False)


class Reader:
    """Opening one reads only the zip's directory. ``size`` is what its members take up, unpacked."""

    def __init__(self, stream: BinaryIO, max_bytes: int) -> None:
        length = stream.seek(0, 2)
        self._zip, self._max_bytes, self.size = zipfile.ZipFile(stream), max_bytes, 0
        self._arrays: dict[Any, Array] = {}
        self.built: list[Any] = []  # the objects made from the document so far
        members = self._zip.infolist()
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("a member is neither stored nor deflated")
        if (size := sum(member.file_size for member in members)) > _MAX_INFLATION * length:
            raise ValueError(f"its members claim {size:,} bytes, which {length:,} cannot hold")
        self._reserve(size)

    def _reserve(self, size: int) -> None:
        self.size += size
        if self.size > self._max_bytes:
            raise SizeError(f"unpacks to {self.size:,} bytes or more: pass a larger max_bytes to load()")

    def document(self) -> Any:
        with self._zip.open(DOCUMENT) as member:
            return json.loads(member.read(self._zip.getinfo(DOCUMENT).file_size).decode("utf-8-sig"))

    def array(self, name: str) -> Array:
        """Unsigned integers, which the writer narrowed, come back as int64."""
        if name not in self._arrays:
            with self._zip.open(info := self._zip.getinfo(name)) as member:
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
                if dtype.kind not in "biufU" or not dtype.itemsize:
                    raise ValueError(f"{name} holds {dtype}, and not numbers or text")
                if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
                    raise ValueError(f"{name} does not hold the shape {shape} that it claims")
                wide = np.dtype(np.int64) if dtype.kind == "u" else dtype.newbyteorder("=")
                self._reserve(math.prod(shape) * (wide.itemsize - dtype.itemsize))
                member.seek(0)
                self._arrays[name] = npy.read_array(member, allow_pickle=False).astype(wide, copy=False)
        return self._arrays[name]
