"""The forms of atoms. To add one, write its file and list it here."""

from qdsl.lowerings.atoms.base import AtomLowering
from qdsl.lowerings.atoms.maximum import Maximum
from qdsl.lowerings.atoms.penalised import Midpoint, Pinned, Value, Wolfe
from qdsl.lowerings.atoms.smooth import CappedSquare, HuberDual
from qdsl.lowerings.atoms.split import Split
from qdsl.lowerings.atoms.square import Square
from qdsl.lowerings.atoms.two_bits import TwoBits

LOWERINGS: list[AtomLowering] = [
    Square(),
    TwoBits(),
    HuberDual(),
    CappedSquare(),
    Wolfe(),
    Split(),
    Midpoint(),
    Maximum(),
    Value(),
    Pinned(),
]
