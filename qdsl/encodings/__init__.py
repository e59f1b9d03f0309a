"""Ways to write a grid index 0…steps in bits. Each is linear: index = weights · bits."""

from qdsl.encodings.base import Encoding
from qdsl.encodings.binary import Binary, Bounded, Split
from qdsl.encodings.unary import DomainWall, OneHot, Unary
from qdsl.ir.symbols import Code

ENCODINGS: dict[int, type[Encoding]] = {
    Code.BIT: Binary,
    Code.BINARY: Binary,
    Code.BOUNDED: Bounded,
    Code.SPLIT: Split,
    Code.UNARY: Unary,
    Code.DOMAIN_WALL: DomainWall,
    Code.ONE_HOT: OneHot,
}

__all__ = ["ENCODINGS", "Encoding"]
