"""The container of a saved model: a zip of one JSON header and numbered ``.npy`` arrays."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Sequence
from typing import Any, BinaryIO

from numpy.lib import format as npy

from qdsl.ir.arrays import Array

HEADER = "model.json"

_MAX_INFLATION = 1032  # the most that deflate can achieve


def write(stream: BinaryIO, header: dict[str, Any], arrays: Sequence[Array]) -> None:
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(HEADER, "w", force_zip64=True) as member:
            member.write(json.dumps(header, allow_nan=False, separators=(",", ":")).encode())
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


class Archive:
    """Opening one reads only the zip's directory. ``size`` is what its members hold, unpacked."""

    def __init__(self, stream: BinaryIO) -> None:
        length = stream.seek(0, 2)
        self._zip = zipfile.ZipFile(stream)
        members = self._zip.infolist()
        self.size = sum(member.file_size for member in members)
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("a member is neither stored nor deflated")
        if self.size > _MAX_INFLATION * length:
            raise ValueError(f"its members claim {self.size:,} bytes, which {length:,} cannot hold")

    def header(self) -> Any:
        with self._zip.open(HEADER) as member:
            return json.loads(member.read(self._zip.getinfo(HEADER).file_size).decode("utf-8-sig"))

    def array(self, number: int) -> Array:
        info = self._zip.getinfo(f"{number}.npy")
        with self._zip.open(info) as member:
            npy.read_magic(member)
            shape, _, dtype = npy.read_array_header_1_0(member)
            if dtype.kind not in "biufU" or not dtype.itemsize:
                raise ValueError(f"{info.filename} holds {dtype}, and not numbers or text")
            if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
                raise ValueError(f"{info.filename} does not hold the shape {shape} that it claims")
            member.seek(0)
            array = npy.read_array(member, allow_pickle=False)
        return array.astype(dtype.newbyteorder("="), copy=False)
